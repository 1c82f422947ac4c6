"""MAT and HDF5 files that hold one complex array."""

import io
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import ByteArray
from ..errors import InputError, TooLargeError, require_extra
from .names import Hints, hints_from_name
from .recording import Capture, CutBursts, Recording
from .samples import sample_format

SUFFIXES = (".mat", ".h5", ".hdf5")
MAX_BYTES = 2 << 30  # these are read whole
MAX_ITEMS = 100_000  # in one struct or cell array
_COMPRESSED = 15
_RATES = ("fs", "sample_rate", "samplerate", "samp_rate")
_CENTRES = ("fc", "center_frequency", "centre_frequency", "centerfrequency")


def read_matlab(name: str, data: ByteArray, given: Hints) -> Recording | CutBursts:
    """A vector is a recording, and a matrix one burst per row. Scalars `fs` and `fc` give the rate and the centre."""
    version = data[124:128].tobytes()
    if version != b"\x00\x01IM":
        require_extra("train", "h5py")
    try:
        with warnings.catch_warnings(action="ignore"):
            if version == b"\x00\x01IM":
                variables = _version_5(data)
            else:
                variables = _hdf5(data, transposed=version == b"\x00\x02IM")
    except InputError:
        raise
    except Exception as error:  # SciPy and h5py raise all manner of things on damage
        raise InputError(f"not a readable MAT or HDF5 file: {str(error)[:80]}") from error

    scalars = {path: value for path, value in variables.items() if value.size == 1 and value.dtype.kind in "fiu"}

    def scalar(names: tuple[str, ...]) -> float | None:
        found = _outermost({path: value for path, value in scalars.items() if path.split("/")[-1].lower() in names})
        return next((float(value.item()) for value in found.values()), None)

    arrays = _outermost(
        {path: value for path, value in variables.items() if value.dtype.kind == "c" and value.size > 1}
    )
    if len(arrays) != 1 or (samples := next(iter(arrays.values())).squeeze()).ndim > 2:
        raise InputError(f"expected one complex vector or matrix, but found: {', '.join(arrays)[:200] or 'none'}")
    band = hints_from_name(name, given.over(Hints(None, scalar(_RATES), scalar(_CENTRES)))).band
    if samples.ndim == 2:
        return CutBursts(samples, band)
    return Recording([Capture(np.ascontiguousarray(samples, np.complex64).view(np.uint8), sample_format("cf32"), band)])


def _outermost(variables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What lies in a struct counts only if there is nothing of its kind outside."""
    return {path: value for path, value in variables.items() if "/" not in path} or variables


def _require_room(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"its arrays take over {MAX_BYTES >> 20} MiB; save them as .npy, which is read in place")


def _version_5(data: ByteArray) -> dict[str, np.ndarray]:
    from scipy.io import loadmat, whosmat

    unpacked = 0
    for size in _unpacked_sizes(data):  # the shapes in a struct are not listed
        _require_room(unpacked := unpacked + size)
    listed = [(int(np.prod(shape, dtype=float)), kind) for _, shape, kind in whosmat(io.BytesIO(data.data))]
    _require_room(sum(16 * size for size, _ in listed))
    loaded: Any = loadmat(io.BytesIO(data.data))
    return {path: array for name, value in loaded.items() for path, array in _leaves(name, value)}


def _unpacked_sizes(data: ByteArray) -> Iterator[int]:
    position, step = 128, 1 << 14
    while position + 8 <= len(data):
        kind, size = struct.unpack_from("<II", data.data, position)
        body, position = data[position + 8 : position + 8 + size], position + 8 + size
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            yield from (len(stream.decompress(body[start : start + step].data)) for start in range(0, len(body), step))


def _leaves(path: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The numeric arrays of a variable, which may be a struct or a cell array."""
    if not isinstance(value, np.ndarray):
        return
    if not value.dtype.hasobject:
        yield path, value
        return
    for index, item in enumerate(value.flat[:MAX_ITEMS]):
        place = path if value.size == 1 else f"{path}({index + 1})"
        for field in value.dtype.names or [""]:
            yield from _leaves(f"{place}/{field}", item[field] if field else item)


def _hdf5(data: ByteArray, transposed: bool) -> dict[str, np.ndarray]:
    import h5py

    with h5py.File(io.BytesIO(data.data), "r") as file:
        items: dict[str, Any] = {}
        file.visititems(lambda name, item: items.update({name: item}) if isinstance(item, h5py.Dataset) else None)
        # External and virtual data sets would read other files on this host.
        items = {name: item for name, item in items.items() if not item.external and not item.is_virtual}
        _require_room(sum(item.nbytes for item in items.values()))
        variables = {name: np.asarray(value) for name, value in file.attrs.items()}
        for name, item in items.items():
            value = np.asarray(item)
            value = value["real"] + 1j * value["imag"] if value.dtype.names == ("real", "imag") else value
            variables[name] = value.T if transposed else value
    return variables
