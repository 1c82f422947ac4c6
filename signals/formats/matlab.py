"""MAT and HDF5 files that hold one complex array."""

import io
import warnings
from typing import Any

import numpy as np

from ..arrays import ByteArray
from ..errors import InputError, TooLargeError, require_extra
from .names import Hints
from .recording import Capture, CutBursts, Recording
from .samples import sample_format

SUFFIXES = (".mat", ".h5", ".hdf5")
MAX_BYTES = 2 << 30  # these are read whole
_RATES = ("fs", "sample_rate", "samplerate", "samp_rate")
_CENTRES = ("fc", "center_frequency", "centre_frequency", "centerfrequency")


def read_matlab(data: ByteArray, hints: Hints) -> Recording | CutBursts:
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

    def scalar(names: tuple[str, ...]) -> float | None:
        found = [v for name, v in variables.items() if name.lower() in names and v.size == 1 and v.dtype.kind in "fiu"]
        return float(found[0].item()) if found else None

    arrays = {name: value for name, value in variables.items() if value.dtype.kind == "c" and value.size > 1}
    if len(arrays) != 1 or (samples := next(iter(arrays.values())).squeeze()).ndim > 2:
        raise InputError(f"expected one complex vector or matrix, but found: {', '.join(arrays)[:200] or 'none'}")
    band = hints.over(Hints(None, scalar(_RATES), scalar(_CENTRES))).band
    if samples.ndim == 2:
        return CutBursts(samples, band)
    return Recording([Capture(np.ascontiguousarray(samples, np.complex64).view(np.uint8), sample_format("cf32"), band)])


def _require_room(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"its arrays take over {MAX_BYTES >> 20} MiB; save them as .npy, which is read in place")


def _version_5(data: ByteArray) -> dict[str, np.ndarray]:
    from scipy.io import loadmat, whosmat

    listed = [(name, shape) for name, shape, kind in whosmat(io.BytesIO(data.data)) if kind not in ("cell", "struct")]
    _require_room(sum(16 * int(np.prod(shape, dtype=float)) for _, shape in listed))
    loaded: Any = loadmat(io.BytesIO(data.data), variable_names=[name for name, _ in listed])
    return {name: value for name, value in loaded.items() if isinstance(value, np.ndarray)}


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
