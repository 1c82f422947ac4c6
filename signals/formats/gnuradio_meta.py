"""Files from GNU Radio's file meta sink, with inline or detached headers."""

from dataclasses import replace

from ..arrays import ByteArray
from ..errors import InputError
from .names import Hints
from .pmt import PmtReader
from .recording import Capture, Recording
from .samples import sample_format

MAGICS = (b"\x09\x07\x02\x00", b"\x07\x07\x02\x00")  # a dictionary, new or old, whose first key is a short symbol
MAX_SEGMENTS = 200_000
_FORMATS = {0: "cs8", 1: "cs16", 2: "cs32", 5: "cf32", 6: "cf64"}


def is_meta(data: ByteArray) -> bool:
    head = data[:149].tobytes()
    return head.startswith(MAGICS) and b"strt" in head


def read_meta(headers: ByteArray, detached: ByteArray | None, given: Hints) -> Recording:
    """Segments run on into one capture unless the tuning changes or the time jumps ahead."""
    captures: list[Capture] = []
    position = offset = start = 0
    due_s = None
    for _ in range(MAX_SEGMENTS):
        if position >= len(headers):
            return Recording(captures)
        reader = PmtReader(headers[position:].data)
        try:
            main = reader.value()
            extras = (reader.value() if reader.position < main["strt"] else None) or {}
            told = Hints(_FORMATS[main["type"]], main["rx_rate"], extras.get("rx_freq"))
            header_size, size, time_s = int(main["strt"]), int(main["bytes"]), float(sum(main["rx_time"]))
            if not main["cplx"] and main["size"] != sample_format(told.format or "").size:
                raise InputError("the file holds real samples, not IQ")
            if header_size < reader.position or size < 0:
                raise ValueError
        except (TypeError, KeyError, ValueError, AttributeError, OverflowError) as error:
            raise InputError("a GNU Radio header is damaged") from error
        source, offset = (headers, position + header_size) if detached is None else (detached, offset)
        is_last = detached is None or position + header_size >= len(headers)
        if size == 0 and is_last and not is_meta(source[offset:]):
            size = len(source) - offset  # the sink was killed before it could fill in the size
        hints = given.over(told)
        capture = Capture(source[offset : offset + size], sample_format(hints.format or ""), hints.band, start)
        follows = bool(captures) and captures[-1].band == capture.band and time_s <= (due_s or 0) + 1e-6
        captures.append(replace(capture, follows=follows))
        due_s = time_s + len(capture) / (told.rate_hz or 1)
        position += header_size + (size if detached is None else 0)
        offset, start = offset + size, start + len(capture)
    raise InputError(f"the file has over {MAX_SEGMENTS} segments")
