"""Radios through SoapySDR."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import byref, c_double, c_int, c_longlong, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....signals.errors import InputError
from ....signals.stream import Event, Gap
from ....signals.tuner import Band
from .base import POLL_S, SourceError
from .soapy_library import BOOL, CORRUPTION, ENDED_ABRUPTLY, NUMBERS, OVERFLOW, RX, TIMEOUT, free_list, library, markup
from .url import SourceUrl

READ_SAMPLES = 1 << 17
GATHER_S = 0.005  # drivers with small buffers are read several times per event
BUFFER_S = 0.02  # the RTL driver's own buffer holds a burst back for 0.5 s at 250 kS/s
USB_BLOCK_BYTES, RING_BYTES = 16384, 4 << 20
_OURS = {"name", "rate", "freq", "gain", "antenna", "channel", "ppm"}
# No driver lists the keys that it reads when it opens. These ones read only those that pick a device.
_PLAIN_DRIVERS = {"rtlsdr", "airspy", "airspyhf", "hackrf", "sdrplay"}
_PICKERS = {"driver", "serial", "label", "index", "product", "manufacturer", "tuner", "device", "hackrf", "mode"}
_COMMON_SETTINGS = {"biastee", "bias_tee", "direct_samp", "offset_tune", "bufflen"}


@dataclass(frozen=True)
class Options:
    gain_db: float | None
    antenna: str | None
    channel: int
    ppm: float
    driver: dict[str, str]

    @staticmethod
    def read(url: SourceUrl) -> "Options":
        library()
        if "driver" not in url.options:
            raise InputError("name the driver, as in soapy://?driver=rtlsdr; `emitterwatch doctor` lists devices")
        gain_db = None if url.options.get("gain", "auto") == "auto" else url.number("gain", 0, -100, 200)
        channel, ppm = int(url.number("channel", 0, 0, 255)), url.number("ppm", 0, -1000, 1000)
        driver = {key: value for key, value in url.options.items() if key not in _OURS}
        return Options(gain_db, url.options.get("antenna"), channel, ppm, driver)


def _spelt(url: SourceUrl, key: str, setting: Any) -> str:
    """An option as its driver wants it. Drivers take what they cannot read, even `1` for `true`, as off."""
    if setting.type == BOOL:
        return "true" if url.flag(key) else "false"
    if setting.type in NUMBERS:
        limits = (setting.range.low, setting.range.high) if setting.range.low < setting.range.high else (-1e12, 1e12)
        return f"{url.number(key, 0, *limits):.15g}"
    choices = [choice.decode(errors="replace") for choice in setting.choices[: setting.count]]
    if choices and url.options[key] not in choices:
        raise InputError(f"{key} must be one of {', '.join(choices)}")
    return url.options[key]


class SoapySource:
    """A driver accepts settings that it lacks, and rounds or echoes the rest, so go by what it lists and reads back.

    Timestamps are ignored: Debian's RTL driver counts them twice as fast, so every buffer would look like a gap.
    """

    silence_limit_s = 3.0  # an unplugged dongle times out for ever and reports no error

    def __init__(self, url: SourceUrl, wanted: Band) -> None:
        self._url, self._options = url, (options := Options.read(url))
        self._library, self._stream, self._channel = library(), None, (RX, options.channel)
        self.details: dict[str, Any] = {"channel": options.channel}
        self._device = self._library.SoapySDRDevice_makeStrArgs(markup(options.driver))
        if not self._device:
            raise SourceError(f"cannot open the radio: {self._last_error()}")
        try:
            with ExitStack() as self._lent:  # a failing radio is reopened for days on end, so nothing may leak
                self._configure(url.hints.band.filled_from(wanted))
        except (SourceError, InputError):
            self.close()
            raise

    def _last_error(self) -> str:
        return self._url.redact(self._library.SoapySDRDevice_lastError().decode(errors="replace"))

    def _call(self, function: str, *arguments: Any) -> Any:
        return getattr(self._library, f"SoapySDRDevice_{function}")(self._device, *arguments)

    def _set(self, function: str, *values: Any) -> None:
        if self._call(function, *self._channel, *values):
            raise InputError(f"the radio refused {function}({values[0]!r}): {self._last_error()}")

    def _listed(self, function: str, *arguments: Any) -> list[Any]:
        items = self._call(function, *arguments, byref(length := c_size_t()))
        self._lent.callback(free_list, items, length)
        return items[: length.value]

    def _configure(self, asked: Band) -> None:
        options, channel = self._options, self._channel
        if asked.rate_hz is None or asked.centre_hz is None:
            raise InputError("give the radio's settings as rate= and freq=")
        if options.channel >= self._call("getNumChannels", RX):
            raise InputError(f"the radio has no receive channel {options.channel}")
        settings = {setting.key.decode(): setting for setting in self._listed("getSettingInfo")}
        stream_settings = {setting.key.decode(): setting for setting in self._listed("getStreamArgsInfo", *channel)}
        stages = [stage.decode() for stage in self._listed("listGains", *channel)]
        for key in sorted(options.driver.keys() - {*settings, *stream_settings, *stages, *_PICKERS}):
            if options.driver["driver"] in _PLAIN_DRIVERS or key in _COMMON_SETTINGS:
                offered = ", ".join([*sorted(_OURS), *settings, *stages, *stream_settings])
                raise InputError(f"the radio has no setting {key!r}; it takes {offered}")
        for key in filter(settings.__contains__, options.driver):  # before tuning, which direct sampling changes
            self._write(key, _spelt(self._url, key, settings[key]))
        self._tune(asked.rate_hz, asked.centre_hz)
        self._set_gains(stages)
        if options.antenna:
            self._set("setAntenna", options.antenna.encode())
        antenna = self.details["antenna"] = (self._call("getAntenna", *channel) or b"").decode(errors="replace")
        if options.antenna and antenna != options.antenna:
            raise InputError(f"the radio has no antenna {options.antenna!r}; it stays on {antenna!r}")
        self._start(stream_settings)

    def _write(self, key: str, value: str) -> None:
        if self._call("writeSetting", key.encode(), value.encode()):
            raise InputError(f"the radio refused its setting {key}: {self._last_error()}")
        kept = (self._call("readSetting", key.encode()) or b"").decode(errors="replace")
        self.details[key] = self._url.redact(kept)
        if kept and kept != value and not re.fullmatch(rf"{re.escape(value)}\.?0*", kept):  # some cannot be read
            raise InputError(f"the radio did not take its setting {key}, which stays at {self.details[key]!r}")

    def _tune(self, rate_hz: float, centre_hz: float) -> None:
        rates, bands = (self._listed(f"get{what}Range", *self._channel) for what in ("SampleRate", "Frequency"))
        # Only the top is held to: dongles with direct sampling or an upconverter go below the range that they list.
        for spans, value, unit in ((rates, rate_hz, "S/s"), (bands, centre_hz, "Hz")):
            if value > (most := max((span.high for span in spans), default=value)):
                raise InputError(f"the radio reaches {most:,.0f} {unit}, not {value:,.0f}")
        usable = [max(span.low, rate_hz) for span in rates if span.high >= rate_hz]
        self._set("setSampleRate", min(usable, default=rate_hz))
        self._set("setFrequency", centre_hz, None)
        self.band = Band(self._call("getSampleRate", *self._channel), self._call("getFrequency", *self._channel))
        if ppm := self._options.ppm:  # last, since setFrequency clears it and getFrequency adds it as hertz
            self._set("setFrequencyCorrection", ppm)
            kept = self.details["ppm"] = self._call("getFrequencyCorrection", *self._channel)
            if not kept or abs(kept - ppm) >= 1:
                raise InputError(f"the radio cannot correct its frequency by {ppm:g} ppm; leave out ppm=")

    def _set_gains(self, stages: list[str]) -> None:
        gain_db, named = self._options.gain_db, [stage for stage in stages if stage in self._options.driver]
        if gain_db is not None and "IFGR" in stages:
            raise InputError("an SDRplay's gains are reductions, so gain= would work backwards; give IFGR= and RFGR=")
        self._call("setGainMode", *self._channel, gain_db is None and not named)
        if gain_db is not None:
            self._set("setGain", gain_db)
        for stage in named:
            span = self._call("getGainElementRange", *self._channel, stage.encode())
            self._set("setGainElement", stage.encode(), self._url.number(stage, 0, span.low, span.high))
            self.details[stage] = self._call("getGainElement", *self._channel, stage.encode())
        self.details["gain_db"] = self._call("getGain", *self._channel)

    def _start(self, settings: dict[str, Any]) -> None:
        full_scale = c_double()
        native = self._call("getNativeStreamFormat", *self._channel, byref(full_scale)) or b""
        self.quantum = 1 / full_scale.value if native in (b"CS8", b"CU8") and full_scale.value > 1 else 0.0
        given = {key: _spelt(self._url, key, settings[key]) for key in self._options.driver if key in settings}
        if settings.keys() >= {"bufflen", "buffers"}:
            blocks = max(1, round(2 * self.band.known_rate_hz * BUFFER_S / USB_BLOCK_BYTES))
            if (size := int(self._url.number("bufflen", blocks * USB_BLOCK_BYTES, 512, RING_BYTES // 2))) % 512:
                raise InputError("bufflen must be a multiple of 512 bytes")
            given = {"bufflen": str(size), "buffers": str(RING_BYTES // size)} | given
        self.details |= {key: self._url.redact(value) for key, value in given.items()}
        arguments = byref(self._library.SoapySDRKwargs_fromString(markup(given)))
        self._lent.callback(self._library.SoapySDRKwargs_clear, arguments)
        self._stream = self._call("setupStream", RX, b"CF32", byref(c_size_t(self._options.channel)), 1, arguments)
        if not self._stream or self._call("activateStream", self._stream, 0, 0, 0):
            raise SourceError(f"the radio does not stream: {self._last_error()}")

    def read(self) -> Iterator[Event]:
        buffer = np.empty(READ_SAMPLES, np.complex64)
        filled, until = 0, time.monotonic() + GATHER_S
        while True:
            flags, target = c_int(), c_void_p(buffer.ctypes.data + 8 * filled)
            arguments = (byref(target), READ_SAMPLES - filled, byref(flags), byref(c_longlong()), int(POLL_S * 1e6))
            count = self._call("readStream", self._stream, *arguments)
            filled += max(count, 0)
            broken = count in (OVERFLOW, CORRUPTION) or (count >= 0 and flags.value & ENDED_ABRUPTLY)
            if broken or count <= 0 or filled == READ_SAMPLES or time.monotonic() > until:
                break
        yield buffer[:filled].copy() if filled < READ_SAMPLES else buffer
        if broken:
            yield Gap()
        elif count < 0 and count != TIMEOUT:
            raise SourceError(f"the radio's stream failed with SoapySDR error {count}")

    def close(self) -> None:
        if self._stream:
            self._call("deactivateStream", self._stream, 0, 0)
            self._call("closeStream", self._stream)
        self._call("unmake")


open_source = SoapySource
