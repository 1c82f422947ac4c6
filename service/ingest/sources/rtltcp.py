"""The rtl_tcp protocol."""

import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from ....signals.errors import InputError
from ....signals.formats.samples import sample_format
from ....signals.stream import Event
from ....signals.tuner import Band
from .base import POLL_S, SourceError
from .url import SourceUrl

_FREQUENCY, _RATE, _GAIN_MODE, _GAIN, _PPM, _BIAS_TEE = 1, 2, 3, 4, 5, 14
_GREETING_BYTES = 12
_CU8 = sample_format("cu8")


@dataclass(frozen=True)
class Options:
    gain_db: float | None
    ppm: float
    bias_tee: bool | None

    @staticmethod
    def read(url: SourceUrl) -> "Options":
        gain_db = None if url.options.get("gain", "auto") == "auto" else url.number("gain", 0, -10, 100)
        return Options(gain_db, url.number("ppm", 0, -1000, 1000), url.flag("bias_tee"))


class RtlTcpSource:
    quantum = _CU8.quantum
    silence_limit_s = 3.0

    def __init__(self, url: SourceUrl, wanted: Band) -> None:
        options = Options.read(url)
        self.band = url.hints.band.filled_from(wanted)
        rate_hz, centre_hz = self.band.rate_hz or 0, self.band.centre_hz
        # The server acknowledges nothing, so a rate that the dongle refuses would go unnoticed.
        if not (225e3 < rate_hz <= 300e3 or 900e3 < rate_hz <= 3.2e6):
            raise InputError("an RTL-SDR runs at 226k to 300k or 901k to 3.2M; set a rate= in that range")
        if centre_hz is None or not 0 <= centre_hz < 2**32:
            raise InputError("give the centre frequency as freq=, under 4.29 GHz")
        commands = [(_RATE, rate_hz), (_FREQUENCY, centre_hz), (_GAIN_MODE, options.gain_db is not None)]
        commands += [(_GAIN, 10 * options.gain_db)] if options.gain_db is not None else []
        commands += [(_PPM, options.ppm)] if options.ppm else []
        commands += [(_BIAS_TEE, options.bias_tee)] if options.bias_tee is not None else []
        self._commands = b"".join(struct.pack(">BI", code, round(value) % 2**32) for code, value in commands)
        self._held = b""
        try:
            self._socket = socket.create_connection((url.host, url.port or 1234), timeout=2)
        except OSError as error:
            raise SourceError(f"cannot reach rtl_tcp: {error}") from error
        self._socket.settimeout(POLL_S)

    def read(self) -> Iterator[Event]:
        try:
            if not (data := self._socket.recv(1 << 19)):
                raise SourceError("rtl_tcp closed the connection")
            self._held += data
            if self._commands:
                if len(self._held) < _GREETING_BYTES:
                    return
                if not self._held.startswith(b"RTL0"):
                    raise SourceError("the server's greeting is not rtl_tcp's")
                self._socket.sendall(self._commands)
                self._commands, self._held = b"", self._held[_GREETING_BYTES:]
        except TimeoutError:
            return
        except OSError as error:
            raise SourceError(f"the connection to rtl_tcp broke: {error}") from error
        whole = len(self._held) & ~1  # a read may end between I and Q
        samples, self._held = _CU8.decode(self._held[:whole]), self._held[whole:]
        yield samples

    def close(self) -> None:
        self._socket.close()


open_source = RtlTcpSource
