"""Radios through SoapySDR."""

import time
from collections.abc import Iterator
from ctypes import byref, c_double, c_int, c_longlong, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....signals.errors import InputError
from ....signals.tuner import Band
from .base import POLL_S, Event, Gap, SourceError
from .soapy_library import CORRUPTION, ENDED_ABRUPTLY, OVERFLOW, RX, TIMEOUT, library, markup
from .url import SourceUrl

READ_SAMPLES = 1 << 17
GATHER_S = 0.005  # drivers with small buffers are read several times per event
_OURS = {"name", "rate", "freq", "gain", "antenna", "channel"}


@dataclass(frozen=True)
class Options:
    gain_db: float | None
    antenna: str | None
    channel: int
    driver: dict[str, str]

    @staticmethod
    def read(url: SourceUrl) -> "Options":
        library()
        if "driver" not in url.options:
            raise InputError("name the driver, as in soapy://?driver=rtlsdr; `emitterwatch doctor` lists devices")
        gain_db = None if url.options.get("gain", "auto") == "auto" else url.number("gain", 0, -100, 200)
        driver = {key: value for key, value in url.options.items() if key not in _OURS}
        return Options(gain_db, url.options.get("antenna"), int(url.number("channel", 0, 0, 255)), driver)


class SoapySource:
    """Timestamps are ignored: Debian's RTL driver counts them twice as fast, so every buffer would look like a gap."""

    silence_limit_s = 3.0  # an unplugged dongle times out for ever and reports no error

    def __init__(self, url: SourceUrl, wanted: Band) -> None:
        options = Options.read(url)
        self._library, self._stream = library(), None
        self._device = self._library.SoapySDRDevice_makeStrArgs(markup(options.driver))
        if not self._device:
            raise SourceError(f"cannot open the radio: {self._last_error()}")
        try:
            self._configure(options, url.hints.band.filled_from(wanted))
        except (SourceError, InputError):
            self.close()
            raise

    def _last_error(self) -> str:
        return self._library.SoapySDRDevice_lastError().decode(errors="replace")

    def _call(self, function: str, *arguments: Any) -> Any:
        return getattr(self._library, f"SoapySDRDevice_{function}")(self._device, *arguments)

    def _configure(self, options: Options, asked: Band) -> None:
        if asked.rate_hz is None or asked.centre_hz is None:
            raise InputError("give the radio's settings as rate= and freq=")
        if options.channel >= self._call("getNumChannels", RX):
            raise InputError(f"the radio has no receive channel {options.channel}")
        channel = (RX, options.channel)

        def setting(function: str, value: Any, *more: Any) -> None:
            if self._call(function, *channel, value, *more):
                raise InputError(f"the radio refused {function}({value!r}): {self._last_error()}")

        setting("setSampleRate", asked.rate_hz)
        setting("setFrequency", asked.centre_hz, None)
        self._call("setGainMode", *channel, options.gain_db is None)
        if options.gain_db is not None:
            setting("setGain", options.gain_db)
        if options.antenna:
            setting("setAntenna", options.antenna.encode())
        # A driver accepts settings that it lacks, and rounds those it has, so go by what it reads back.
        self.band = Band(self._call("getSampleRate", *channel), self._call("getFrequency", *channel))
        antenna = (self._call("getAntenna", *channel) or b"").decode(errors="replace")
        if options.antenna and antenna != options.antenna:
            raise InputError(f"the radio has no antenna {options.antenna!r}; it stays on {antenna!r}")
        self.details = {"gain_db": self._call("getGain", *channel), "antenna": antenna, "channel": options.channel}
        full_scale = c_double()
        native = self._call("getNativeStreamFormat", *channel, byref(full_scale)) or b""
        self.quantum = 1 / full_scale.value if native in (b"CS8", b"CU8") and full_scale.value > 1 else 0.0
        self._stream = self._call("setupStream", RX, b"CF32", byref(c_size_t(options.channel)), 1, None)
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
