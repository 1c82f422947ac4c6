"""Choosing the reader for a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from ..arrays import ByteArray
from ..errors import InputError
from . import matlab, npy, wav
from .archives import members
from .gnuradio_meta import is_meta, read_meta
from .names import RAW_SUFFIXES, Hints, hints_from_name, suffix_of
from .recording import Capture, CutBursts, Recording
from .samples import sample_format
from .sdriq import read_sdriq
from .sigmf_reader import read_sigmf

Beside = Callable[[str], ByteArray | None]
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".coco")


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
    """Whether a file found in a data folder is a recording, and not a README or the other half of a pair."""
    name, suffix = path.name.lower(), suffix_of(path.name)
    if name.startswith(".") or not path.is_file():
        return False
    if suffix == ".sigmf-data":
        return _beside(path)(path.stem + ".sigmf-meta") is None
    if suffix in (".bin", ".raw", ".iq", ".dat") or (given.format and not suffix and not path.name.isupper()):
        return not path.with_suffix(".sigmf-meta").exists()
    return suffix in RAW_SUFFIXES or name.endswith(
        (".npy", ".wav", ".sdriq", ".sigmf-meta", *_ARCHIVES, *matlab.SUFFIXES)
    )


def _beside(path: Path) -> Beside:
    def find(name: str) -> ByteArray | None:
        other = path.with_name(name)
        if not other.is_file() and name.lower().endswith((".sigmf-meta", ".sigmf-data")):
            other = next((own for own in path.parent.iterdir() if own.name.lower() == name.lower()), other)
        return map_file(other) if other.is_file() else None

    return find


def open_file(path: Path, given: Hints) -> Recording | CutBursts:
    """Map a file into memory. What the user has `given` wins over what the file says."""
    if not path.exists() and (meta := path.with_name(f"{path.name}.sigmf-meta")).exists():
        path = meta
    return read_bytes(path.name, map_file(path), given, _beside(path))


def read_bytes(
    name: str,
    data: ByteArray,
    given: Hints,
    beside: Beside,
    default_format: str | None = None,
    most_bytes: int | None = None,
) -> Recording | CutBursts:
    """`beside` finds a file's companions by name. `most_bytes` bounds what an archive may unpack to."""
    if not len(data):
        raise InputError("empty: there are no samples")
    named, suffix, stem = hints_from_name(name), suffix_of(name), name.rpartition(".")[0]
    magic = data[:12].tobytes()
    if magic.startswith(npy.MAGIC) or suffix == ".npy":
        return npy.read_npy(data, given.over(named))
    if (magic[:4] in wav.MAGICS and magic[8:] == b"WAVE") or (suffix == ".wav" and not given.format):
        return wav.read_wav(name, data, given, named)
    if suffix in matlab.SUFFIXES:
        return matlab.read_matlab(data, given.over(named))
    if suffix == ".sdriq":
        return read_sdriq(data, given)
    if suffix == ".sigmf-meta":
        return read_sigmf(data, stem, beside, given)
    if name.lower().endswith(_ARCHIVES) or data[257:262].tobytes() == b"ustar":
        return _read_archive(members(data, most_bytes), given, named)
    if stem and (meta := beside(f"{stem}.sigmf-meta")) is not None and suffix not in RAW_SUFFIXES:
        return read_sigmf(meta, stem, beside, given)
    if is_meta(data):
        return read_meta(data, None, given)
    if name and (headers := beside(f"{name}.hdr")) is not None and is_meta(headers):
        return read_meta(headers, data, given)
    return _read_raw(data, given.over(named).over(Hints(default_format)))


def _read_raw(data: ByteArray, hints: Hints) -> Recording:
    if hints.format is None:
        raise InputError("the sample format is not known; give it as cu8, cs8, cs16 or cf32 (--format, or ?format=)")
    format = sample_format(hints.format)
    format.count(len(data))
    return Recording([Capture(data, format, hints.band)])


def _read_archive(files: dict[str, ByteArray], given: Hints, named: Hints) -> Recording:
    """The archive's SigMF recordings one after another, or the one file of a URH .coco."""
    metas = [PurePosixPath(name) for name in files if suffix_of(name) == ".sigmf-meta" and "/._" not in f"/{name}"]
    if not metas and len(files) == 1 and len(data := next(iter(files.values()))):
        return _read_raw(data, given.over(hints_from_name(next(iter(files)))).over(named).over(Hints("cf32")))
    if not metas:
        raise InputError("the archive holds no SigMF recording")
    by_path = {PurePosixPath(name): data for name, data in files.items()}
    captures, labels, done = [], [], 0
    for meta in metas:
        part = read_sigmf(by_path[meta], meta.stem, lambda name, meta=meta: by_path.get(meta.parent / name), given)
        captures += [replace(capture, start=capture.start + done) for capture in part.captures]
        labels += [replace(label, start=label.start + done) for label in part.labels]
        done += len(part)
    return Recording(captures, labels)
