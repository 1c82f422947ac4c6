"""IQ WAV, including RF64 and files whose sizes were left wrong."""

import re
import struct

from ..arrays import ByteArray
from ..errors import InputError
from .names import Hints, hints_from_name
from .recording import Capture, Recording
from .samples import CS24, sample_format

MAGICS = (b"RIFF", b"RF64", b"BW64")
MAX_CHUNKS = 1000
_NAMES = {(1, 8): "cu8", (1, 16): "cs16", (1, 32): "cs32", (3, 32): "cf32", (3, 64): "cf64"}
_FORMATS = {(1, 24): CS24, **{layout: sample_format(name) for layout, name in _NAMES.items()}}
_AFTER_DATA = (b"LIST", b"auxi", b"JUNK", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML", b"PEAK", b"fact")
_EXTENSIBLE = 0xFFFE


def read_wav(name: str, data: ByteArray, given: Hints) -> Recording:
    chunks: dict[bytes, ByteArray] = {}
    position = 12
    for _ in range(MAX_CHUNKS):
        if position + 8 > len(data):
            break
        kind, size = struct.unpack_from("<4sI", data.data, position)
        position += 8
        if kind == b"data":
            if size == 0xFFFFFFFF and len(chunks.get(b"ds64", ())) >= 16:
                (size,) = struct.unpack_from("<Q", chunks[b"ds64"].data, 8)
            size = _true_size(data, position, size)
        chunks.setdefault(kind, data[position : position + size])
        position += size + size % 2
    if data[8:12].tobytes() != b"WAVE" or len(chunks.get(b"fmt ", ())) < 16 or b"data" not in chunks:
        raise InputError("not a readable WAV file: it lacks its fmt or data chunk")

    encoding, channels, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "].data)
    if encoding == _EXTENSIBLE and len(chunks[b"fmt "]) >= 26:
        (encoding,) = struct.unpack_from("<H", chunks[b"fmt "].data, 24)
    if channels != 2 or re.search(r"_AF\.wav$", name, re.I):
        raise InputError("this is audio, not IQ; record the baseband (RF or IQ) with I and Q as its two channels")
    if not given.format and (encoding, bits) not in _FORMATS:
        raise InputError(f"{bits}-bit WAV of encoding {encoding} is not supported; use 8 to 32 bits, or float")
    format = sample_format(given.format) if given.format else _FORMATS[encoding, bits]
    samples = chunks[b"data"][: len(chunks[b"data"]) // format.size * format.size]
    if not len(samples):
        raise InputError("empty: there are no samples")
    header = Hints(None, float(rate_hz) or None, _centre_hz(chunks.get(b"auxi", data[:0])[:65536].tobytes()))
    capture = Capture(samples, format, hints_from_name(name, given.over(header)).band)
    probe = capture.read(len(capture) // 2, len(capture) // 2 + 65536)
    if probe.real.std() > 2 * format.quantum and (probe.real == probe.imag).all():
        raise InputError("this is audio, not IQ: its two channels are the same")
    return Recording([capture])


def _true_size(data: ByteArray, start: int, stated: int) -> int:
    """A crash leaves a size of zero, and 4 GiB wraps it. A size is believed only if a known chunk follows it."""
    for size in range(stated, len(data) - start, 1 << 32):
        after = start + size + size % 2
        if data[after : after + 4].tobytes() in _AFTER_DATA:
            return size
    return len(data) - start


def _centre_hz(auxi: bytes) -> float | None:
    if match := re.search(r'RadioCenterFreq="(\d{1,12})"', auxi.decode("utf-16-le", "ignore")):
        return float(match[1])
    is_binary = len(auxi) >= 36 and not auxi.startswith((b"<", b"\xff\xfe"))
    return float(struct.unpack_from("<I", auxi, 32)[0]) or None if is_binary else None
