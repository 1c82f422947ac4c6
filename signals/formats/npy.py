"""NumPy's .npy files."""

import io
import math
import warnings

import numpy as np

from ..arrays import ByteArray
from ..errors import InputError
from .layouts import content_of
from .names import Hints
from .recording import CutBursts, Recording

MAGIC = b"\x93NUMPY"
_MAX_HEADER_BYTES = 10_240


def read_npy(data: ByteArray, hints: Hints) -> Recording | CutBursts:
    header = io.BytesIO(data[:_MAX_HEADER_BYTES].tobytes())
    try:
        with warnings.catch_warnings(action="ignore"):
            version = np.lib.format.read_magic(header)
            read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
            shape, fortran_order, dtype = read(header)
    except Exception as error:  # NumPy parses the header as Python, so nearly anything can be raised
        raise InputError("not a readable .npy file: its header is damaged") from error
    if dtype.hasobject or dtype.shape or not dtype.itemsize or not 1 <= len(shape) <= 4:
        raise InputError(f"the array is {str(dtype)[:60]} of shape {shape}; expected a vector or matrix of samples")
    if min(shape) <= 0:
        raise InputError(f"the array is empty: its shape is {shape}")
    body = data[header.tell() : header.tell() + math.prod(shape) * dtype.itemsize]
    if len(body) < math.prod(shape) * dtype.itemsize:
        raise InputError(f"the .npy file is truncated: too few bytes for shape {shape}")
    return content_of(body.view(dtype).reshape(shape, order="F" if fortran_order else "C"), hints)
