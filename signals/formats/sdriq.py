"""SDRangel's .sdriq files."""

import struct
import zlib
from dataclasses import replace

from ..arrays import ByteArray
from ..errors import InputError
from .names import Hints
from .recording import Capture, Recording
from .samples import sample_format

_HEADER = struct.Struct("<IQQIII")
_FORMATS = {16: sample_format("cs16"), 24: replace(sample_format("cs32"), full_scale=2.0**23)}


def read_sdriq(data: ByteArray, given: Hints) -> Recording:
    if len(data) <= _HEADER.size:
        raise InputError("the .sdriq file has no samples")
    rate_hz, centre_hz, _, bits, _, checksum = _HEADER.unpack_from(data.data)
    sound = checksum == zlib.crc32(data[:28].tobytes()) and bits in _FORMATS
    if not sound and not (given.format and given.rate_hz):
        raise InputError("the .sdriq header is damaged; give --format and --rate to read its samples anyway")
    format = sample_format(given.format) if given.format else _FORMATS[bits]
    header = Hints(None, float(rate_hz), float(centre_hz)) if sound else Hints()
    return Recording([Capture(data[_HEADER.size :], format, given.over(header).band)])
