"""Public data sets: WiSig and RadioML. For RadioML each modulation takes the place of an emitter."""

import codecs
import pickle
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..signals.errors import InputError, require_extra
from ..signals.formats.problems import readable
from ..signals.formats.recording import CutBursts
from ..signals.tuner import Band
from .dataset import Piece

PICKLE_SUFFIXES = (".pkl", ".pickle")
# How each protocol begins a dictionary.
_PICKLED = re.compile(rb"\(dp\d\n|(\x80[\x02\x03])?\}q[\x00\x01][(UX]|\x80[\x04\x05]\x95.{8}\}\x94", re.DOTALL)
WISIG_BAND = Band(25e6, 2462e6)
RADIOML_FRAMES = 256  # of each class and SNR in the 2018 set, which is 21 GB whole
# The order of the one-hot labels. The classes.txt that comes with the set is wrong.
RADIOML_2018 = (
    *("OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK", "16APSK", "32APSK", "64APSK", "128APSK"),
    *("16QAM", "32QAM", "64QAM", "128QAM", "256QAM", "AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC", "FM"),
    *("GMSK", "OQPSK"),
)
_ARRAY_PARTS = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


class _ArraysOnly(pickle.Unpickler):
    """A pickle can run any code it names, so it may name only what rebuilds an array."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
            return lambda text, _: codecs.encode(text, "latin1")
        if (module, name) not in _ARRAY_PARTS:
            raise InputError(f"the pickle asks for {module[:60]}.{name[:60]}; only NumPy arrays are loaded")
        return super().find_class(module, name)


def _complex(pairs: np.ndarray) -> np.ndarray:
    """Shapes: real (bursts, samples, 2) -> complex (bursts, samples)."""
    if pairs.ndim != 3 or pairs.shape[2] != 2 or pairs.dtype.kind != "f":
        raise ValueError(f"an array is {pairs.dtype} of shape {pairs.shape}")
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)[..., 0]


def is_pickle(path: Path) -> bool:
    """RadioML 2016 also comes as .dat, like raw samples."""
    if path.suffix.lower() != ".dat":
        return path.suffix.lower() in PICKLE_SUFFIXES
    with path.open("rb") as file:
        return bool(_PICKLED.match(file.read(16)))


def pickled_pieces(path: Path) -> list[Piece]:
    try:
        with path.open("rb") as file:
            return list(_pieces(_ArraysOnly(file, encoding="latin1").load(), path))
    except (InputError, OSError):
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"not a readable WiSig or RadioML pickle: {str(error)[:100]}") from error


def _pieces(content: dict[Any, Any], path: Path) -> Iterator[Piece]:
    def wisig(emitter: str, pairs: np.ndarray, day: str, receiver: str) -> list[Piece]:
        rows = [CutBursts(_complex(pairs), WISIG_BAND)] if len(pairs) else []
        return [Piece(str(emitter), readable(path), cut, str(day), str(receiver)) for cut in rows]

    if "tx_list" in content:
        forms = list(content["equalized_list"])
        form = forms.index(0) if 0 in forms else 0  # the model does its own equalising
        for day_index, day in enumerate(content["capture_date_list"]):
            for emitter, by_receiver in zip(content["tx_list"], content["data"], strict=True):
                for receiver, by_day in zip(content["rx_list"], by_receiver, strict=True):
                    yield from wisig(emitter, by_day[day_index][form], day, receiver)
    elif "node_list" in content:
        named = re.search(r"dataset_(.+)_node(.+)", path.stem)
        for emitter, pairs in zip(content["node_list"], content["data"], strict=True):
            yield from wisig(emitter, pairs, named[1] if named else "", named[2] if named else "")
    else:
        for (modulation, snr_db), frames in sorted(content.items()):
            name = modulation.decode() if isinstance(modulation, bytes) else str(modulation)
            yield Piece(name, f"{readable(path)} at {snr_db} dB", CutBursts(_complex(frames.swapaxes(1, 2)), Band()))


def radioml_2018_pieces(path: Path) -> list[Piece] | None:
    """None if the file has another layout."""
    require_extra("train", "h5py")
    import h5py

    with h5py.File(path, "r") as opened:
        file: Any = opened
        if not all(name in file for name in "XYZ") or file["Y"].shape[1:] != (len(RADIOML_2018),):
            return None
        steps = range(0, len(file["Y"]), 1 << 16)
        classes = np.concatenate([file["Y"][start : start + steps.step].argmax(axis=1) for start in steps])
        snr_db = file["Z"][:].ravel()
        starts = np.flatnonzero(np.diff(classes, prepend=-1) | (np.diff(snr_db, prepend=snr_db[0]) != 0))
        return [
            Piece(
                RADIOML_2018[classes[start]],
                f"{readable(path)} at {snr_db[start]} dB",
                CutBursts(_complex(file["X"][start : min(stop, start + RADIOML_FRAMES)]), Band()),
            )
            for start, stop in zip(starts, [*starts[1:], len(classes)], strict=True)
        ]
