"""What an array's shape and type say about the samples in it."""

import numpy as np

from ..arrays import Complex64Array
from ..errors import InputError
from ..finding import find_bursts
from ..tuner import Band
from .mapping import spilled
from .names import Hints
from .recording import CHUNK_SAMPLES, Capture, CutBursts, Recording
from .samples import SampleFormat, format_of

MAX_SURELY_CUT = 8192  # the longest row that a model takes whole
MIN_SURELY_RECORDED = 1 << 20
USUAL_RATE_HZ = 250e3


def content_of(array: np.ndarray, hints: Hints) -> Recording | CutBursts:
    """A vector is a recording, and a matrix one burst per row. Real numbers have I and Q on an axis of length 2."""
    pairs = _pairs(array, interleaved=array.dtype.kind in "iu" or hints.format is not None)
    format = format_of(pairs.dtype)
    if pairs.ndim == 3 and (pairs.shape[1] == 1 or (len(pairs) == 1 and _is_recording(pairs[0], format, hints.band))):
        pairs = pairs.reshape(-1, 2)
    if pairs.ndim == 2:
        return _recording(pairs, format, hints.band)
    if pairs.dtype.kind == "f" and pairs.itemsize > 2 and pairs.strides[2] == pairs.itemsize:
        return CutBursts(pairs.view(f"{pairs.dtype.byteorder}c{format.size}")[..., 0], hints.band)
    step = max(1, CHUNK_SAMPLES // pairs.shape[1])
    parts = (format.decode(pairs[start : start + step].tobytes()).tobytes() for start in range(0, len(pairs), step))
    rows: Complex64Array = spilled(parts).view(np.complex64).reshape(pairs.shape[:2])
    return CutBursts(rows, hints.band)


def _pairs(array: np.ndarray, interleaved: bool) -> np.ndarray:
    """A view of shape (samples, 2) or (bursts, samples, 2)."""
    dtype, shape = array.dtype, array.shape
    if dtype.kind == "c" and dtype.itemsize <= 16:
        array = array[..., None].view(f"{dtype.byteorder}f{dtype.itemsize // 2}")
    elif len(dtype.names or ()) == 2 and dtype[0] == dtype[1] and dtype.itemsize == 2 * dtype[0].itemsize:
        array = array[..., None].view(dtype[0])
    elif array.ndim == 1 and interleaved and len(array) > 1:
        array = array[: len(array) // 2 * 2].reshape(-1, 2)
    elif array.ndim > 1 and shape[-1] != 2:
        array = array.swapaxes(-1, -2)
    if array.ndim == 4 and 1 in array.shape[:3]:
        array = array.squeeze(array.shape.index(1))
    if array.dtype.kind not in "fiu" or array.itemsize > 8 or array.ndim not in (2, 3) or array.shape[-1] != 2:
        advice = "; if I and Q alternate in it, give --format cf32" if len(shape) == 1 and dtype.kind == "f" else ""
        raise InputError(
            f"the array is {str(dtype)[:60]} of shape {shape}; expected (samples,) or (bursts, samples),"
            f" either complex or with I and Q on one more axis of length 2{advice}"
        )
    return array


def _recording(pairs: np.ndarray, format: SampleFormat, band: Band) -> Recording:
    if pairs.flags.c_contiguous:
        return Recording([Capture(pairs.reshape(-1).view(np.uint8), format, band)])
    parts = (pairs[start : start + CHUNK_SAMPLES].tobytes() for start in range(0, len(pairs), CHUNK_SAMPLES))
    return Recording([Capture(spilled(parts), format, band)])


def _is_recording(pairs: np.ndarray, format: SampleFormat, band: Band) -> bool:
    """Whether a lone row holds several bursts, or one that fills less than half of it."""
    if not MAX_SURELY_CUT < len(pairs) < MIN_SURELY_RECORDED:
        return len(pairs) > MAX_SURELY_CUT
    row = _recording(pairs, format, Band(band.rate_hz or USUAL_RATE_HZ))
    lengths = [burst.length for bursts in find_bursts(row) for burst in bursts]
    return len(lengths) > 1 or 0 < 2 * sum(lengths) < len(pairs)
