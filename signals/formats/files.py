"""Choosing the reader for a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..arrays import ByteArray
from ..errors import InputError
from . import npy
from .names import RAW_SUFFIXES, Hints, hints_from_name, suffix_of
from .recording import Capture, CutBursts, Recording
from .samples import sample_format


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put the name of the input in front of any complaint about it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from error


def map_file(path: Path) -> ByteArray:
    if path.is_dir():
        raise InputError("this is a folder; name the files in it")
    return np.asarray(np.memmap(path, np.uint8, "r")) if path.stat().st_size else np.zeros(0, np.uint8)


def holds_samples(path: Path, given: Hints) -> bool:
    """Whether a file found in a data folder is a recording, and not a README or the like."""
    suffix = suffix_of(path.name)
    if path.name.startswith(".") or not path.is_file():
        return False
    anonymous = suffix in (".bin", ".raw", ".iq", ".dat") or (given.format and not suffix and not path.name.isupper())
    return suffix in RAW_SUFFIXES or suffix == ".npy" or bool(anonymous)


def open_file(path: Path, given: Hints) -> Recording | CutBursts:
    """Map a file into memory. What the user has `given` wins over what the file says."""
    return read_bytes(path.name, map_file(path), given)


def read_bytes(name: str, data: ByteArray, given: Hints) -> Recording | CutBursts:
    if not len(data):
        raise InputError("empty: there are no samples")
    hints = given.over(hints_from_name(name))
    if data[:6].tobytes() == npy.MAGIC or suffix_of(name) == ".npy":
        return npy.read_npy(data, hints)
    if hints.format is None:
        raise InputError("the sample format is not known; give it as cu8, cs8, cs16 or cf32 (--format, or ?format=)")
    format = sample_format(hints.format)
    format.count(len(data))
    return Recording([Capture(data, format, hints.band)])
