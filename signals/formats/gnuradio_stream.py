"""The messages of GNU Radio's ZeroMQ sinks: bare samples, samples with tags, and PDUs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import InputError
from ..stream import Gap, Garbage, Packet, Retune
from ..tuner import Band
from .names import Hints
from .pmt import Pair, PmtReader
from .samples import SampleFormat

_TAGGED = b"\xf0\x5f\x01"
_PDU = (b"\x07\x06\x0a", b"\x07\x09\x07", b"\x07\x07\x07")
MAX_TAGS = 4096

Part = bytes | memoryview | Gap | Retune | Packet | Garbage


class Decoder:
    """Turns messages into sample bytes and events. `tags` and `pdu` left as None are recognised from the bytes."""

    def __init__(self, format: SampleFormat, band: Band, tags: bool | None, pdu: bool | None) -> None:
        self._format, self._size, self._band, self._tags, self._pdu = format, format.size, band, tags, pdu
        self._next_index: int | None = None
        self._clock: tuple[int, int, float] | None = None  # an item, and its time as seconds and a fraction

    def decode(self, message: bytes) -> list[Part]:
        # Eight bytes of count, with the top six zero, make a chance match with samples vanishingly rare.
        tagged = message.startswith(_TAGGED) and message[13:19] == bytes(6)
        try:
            if self._pdu or (self._pdu is None and message.startswith(_PDU) and _is_whole_pmt(message)):
                self._pdu = True
                return list(self._packet(message))
            if self._tags is not None and tagged != self._tags:
                sent, expected = ("on", "false") if tagged else ("off", "true")
                raise InputError(f"the sink has pass_tags {sent}, but the source URL says tags={expected}")
            if tagged:
                return list(self._tagged(message))
            if len(message) % self._size:
                self._format.count(len(message))
            return [message]
        except InputError as error:
            return [Garbage(str(error))]

    def _tagged(self, message: bytes) -> Iterator[Part]:
        reader = PmtReader(message, len(_TAGGED))
        index, count = reader.unpack("<QQ")
        if count > MAX_TAGS:
            raise InputError(f"a message has over {MAX_TAGS} tags")
        tags: dict[int, dict[str, Any]] = {}
        for _ in range(count):
            item, key, value, _source = reader.unpack("<Q")[0], reader.value(), reader.value(), reader.value()
            if isinstance(key, str) and key in ("rx_time", "rx_rate", "rx_freq"):
                tags.setdefault(item, {})[key] = value
        samples = memoryview(message)[reader.position :]
        items = self._format.count(len(samples))

        if self._next_index is not None and index != self._next_index:
            restarted = index < self._next_index
            self._clock = None if restarted else self._clock
            yield Gap(0 if restarted else index - self._next_index)
        self._next_index, done = index + items, 0
        for item in sorted(tags):
            upto = min(max(item - index, done), items)
            yield samples[done * self._size : upto * self._size]
            done = upto
            yield from self._retune(tags[item])
            yield from self._overflow(item, tags[item].get("rx_time"))
        yield samples[done * self._size :]

    def _retune(self, tags: dict[str, Any]) -> Iterator[Retune]:
        rate_hz, centre_hz = (tags.get(key) for key in ("rx_rate", "rx_freq"))
        told = Hints(None, *(value if isinstance(value, float | int) else None for value in (rate_hz, centre_hz)))
        if (band := told.band.filled_from(self._band)) != self._band:
            self._clock = self._clock if band.rate_hz == self._band.rate_hz else None
            self._band = band
            yield Retune(band)

    def _overflow(self, item: int, time: Any) -> Iterator[Gap]:
        """A radio's overflow leaves the index unbroken; only a fresh time tag shows it."""
        match time:
            case [int(seconds), float(fraction)] if abs(fraction) < 1e9:
                if self._clock and self._band.rate_hz:
                    elapsed_s = seconds - self._clock[1] + fraction - self._clock[2]
                    lost = round(elapsed_s * self._band.rate_hz) - (item - self._clock[0])
                    if abs(lost) > 1:
                        yield Gap(max(lost, 0))
                self._clock = (item, seconds, fraction)

    def _packet(self, message: bytes) -> Iterator[Part]:
        value = PmtReader(message).value()
        if not (isinstance(value, Pair) and isinstance(value.rest, np.ndarray) and value.rest.dtype.kind == "c"):
            raise InputError("a message is not a PDU of complex samples")
        if isinstance(value.first, dict):
            yield from self._retune(value.first)
        with np.errstate(all="ignore"):
            samples = value.rest.astype(np.complex64)
        yield Packet(samples)


def _is_whole_pmt(message: bytes) -> bool:
    reader = PmtReader(message)
    try:
        reader.value()
    except InputError:
        return False
    return reader.position == len(message)
