"""Choosing the reader for a file."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from ..arrays import ByteArray
from ..errors import InputError
from . import matlab, npy, wav
from .archives import members
from .gnuradio_meta import is_meta, read_meta
from .mapping import map_file
from .names import PLAIN_SUFFIXES, RAW_SUFFIXES, Hints, hints_from_name, suffix_of
from .pipe import STDIN
from .problems import naming as naming
from .recording import Capture, CutBursts, Recording
from .samples import sample_format
from .sdriq import read_sdriq
from .sigmf_reader import DATA, MAX_META_BYTES, META, Beside, Metadata, require_small

FOLDER_ICON = "Icon\r"  # macOS's
MIN_META_ROOM = 4 << 20
META_SHARE = 32  # of `most_bytes`
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip", ".coco")


def holds_samples(path: Path, given: Hints) -> bool:
    """Whether a file found in a data folder is meant as a recording, unlike a README. A broken link may be."""
    name, suffix = path.name.lower(), suffix_of(path.name)
    if name.startswith(".") or (path.exists() and not path.is_file()):
        return False
    if not suffix:
        return bool(given.format) and not path.name.isupper()
    known = (*RAW_SUFFIXES, *PLAIN_SUFFIXES, ".npy", ".wav", ".sdriq", META, DATA, *_ARCHIVES, *matlab.SUFFIXES)
    return name.endswith(known)


def distinct(paths: Sequence[Path], given: Hints) -> list[Path]:
    """One path for each recording. A wildcard or a folder also brings its other files: samples, headers and copies."""
    listed = {_key(path): path for path in paths}
    spare = {key for key, path in listed.items() if path.name == FOLDER_ICON}
    spare |= {f"{key}.hdr" for key in listed}
    sidecars = set[Path]()
    for path in (path for path in paths if suffix_of(path.name) == META):
        with suppress(InputError, OSError):  # it is reported when it is read
            described = Metadata(map_file(path), path.stem, beside(path))
            if described.is_sidecar:
                sidecars.add(path)
                if _key(path.parent / described.dataset) in listed:
                    spare.add(_key(path))
                continue
            if suffix_of(described.dataset) != DATA and described.read(given):
                spare.add(_key(path.parent / described.dataset))
        spare.add(_key(path.with_suffix(DATA)))
    for key, path in listed.items():
        meta = listed.get(_key(path.parent / f"{path.stem}{META}"), path)
        if key not in spare and meta != path and meta not in sidecars and _is_copy(path, meta, given):
            spare.add(key)
    return [path for path in paths if _key(path) not in spare] or list(paths)


def _key(path: Path) -> str:
    return str(path.absolute().parent / path.name.lower())


def _is_copy(path: Path, meta: Path, given: Hints) -> bool:
    """Whether a file that shares a SigMF recording's stem is what it was converted from, or to."""
    try:
        return len(open_file(path, given)) == len(open_file(meta, given))
    except (InputError, OSError):
        return suffix_of(path.name) in PLAIN_SUFFIXES


@lru_cache(8)
def _names_in(folder: Path, changed_ns: int) -> dict[str, str]:
    """By their lower case. Without the cache, a folder would be listed again for each of its files."""
    return {path.name.lower(): path.name for path in folder.iterdir()}


def _sibling(path: Path, name: str) -> Path | None:
    """The file of that name in the same folder, in any letter case."""
    folder = path.parent.absolute()
    if not os.path.isfile(folder / name):  # noqa: PTH113 - pathlib's raises on a name that is too long
        with suppress(OSError):
            name = _names_in(folder, folder.stat().st_mtime_ns).get(name.lower(), name)
    return folder / name if os.path.isfile(folder / name) else None  # noqa: PTH113


def beside(path: Path) -> Beside:
    return lambda name: map_file(found) if (found := _sibling(path, name)) else None


def _meta_stems(name: str) -> list[str]:
    return list(filter(None, (name.rpartition(".")[0], name)))


def metadata_path(path: Path) -> Path:
    """Where a recording's SigMF metadata is, or else where it can go without taking another recording's place."""
    if suffix_of(path.name) == META:
        return path
    free = []
    for stem in _meta_stems(path.name):
        if found := _sibling(path, stem + META):
            with suppress(InputError):
                if Metadata(map_file(found), stem, beside(path)).dataset.lower() == path.name.lower():
                    return found
        elif suffix_of(path.name) == DATA or not _sibling(path, stem + DATA):
            free.append(path.with_name(stem + META))
    if not free:
        raise InputError(f"{path.name}{META} describes another file")
    return free[0]


def located(path: Path) -> Path:
    """A SigMF recording may be named by its stem alone."""
    if str(path) == STDIN:
        raise InputError("standard input can be read only once, and this needs a file")
    return meta if not path.exists() and (meta := path.with_name(path.name + META)).exists() else path


def is_archive(name: str, data: ByteArray) -> bool:
    return name.lower().endswith((*_ARCHIVES, ".zip")) or data[257:262].tobytes() == b"ustar"


def open_file(path: Path, given: Hints) -> Recording | CutBursts:
    """Map a file into memory. What the user has `given` wins over what the file says, and that over its name."""
    path = located(path)
    return read_bytes(path.name, map_file(path), given, beside(path))


def read_bytes(
    name: str,
    data: ByteArray,
    given: Hints,
    beside: Beside,
    default_format: str | None = None,
    most_bytes: int | None = None,
) -> Recording | CutBursts:
    """`beside` finds a file's companions by name. `most_bytes` bounds what an archive may unpack to.

    A file is read as if `--annotate` had put no sidecar by it. That adds only people's labels, and what nothing else
    says.
    """
    meta_room, sidecars = most_bytes // META_SHARE if most_bytes else MAX_META_BYTES, dict[str, Metadata]()
    for stem in _meta_stems(name) if suffix_of(name) != META else ():
        with suppress(InputError):
            if (text := beside(stem + META)) is not None and (
                meta := Metadata(text, stem, beside, meta_room)
            ).is_sidecar:
                sidecars[stem + META] = meta

    def read(hints: Hints) -> Recording | CutBursts:
        def others(wanted: str) -> ByteArray | None:
            return None if wanted in sidecars else beside(wanted)

        return _read(name, data, hints, others, default_format, most_bytes, meta_room)

    if not (sidecar := next((meta for meta in sidecars.values() if meta.dataset.lower() == name.lower()), None)):
        return read(given)
    described = sidecar.read(given)
    stated = described.captures[0]
    try:
        content = read(given)
    except InputError:
        content = read(Hints(stated.format.name, stated.band.rate_hz, stated.band.centre_hz))
    if isinstance(content, CutBursts):
        return content
    captures = [replace(capture, band=capture.band.filled_from(stated.band)) for capture in content.captures]
    return Recording(captures, described.labels)


def _read(
    name: str,
    data: ByteArray,
    given: Hints,
    beside: Beside,
    default_format: str | None,
    most_bytes: int | None,
    meta_room: int,
) -> Recording | CutBursts:
    if not len(data):
        raise InputError("empty: there are no samples")
    suffix, stem, magic = suffix_of(name), name.rpartition(".")[0], data[:12].tobytes()
    if suffix in (".npy", ".wav", ".sdriq") and (text := beside(stem + META)) is not None:
        with suppress(InputError):  # these can be read without it
            if (meta := Metadata(text, stem, beside, meta_room)).dataset == name:
                return meta.read(given)
    if magic.startswith(npy.MAGIC) or suffix == ".npy":
        return npy.read_npy(data, hints_from_name(name, given))
    if (magic[:4] in wav.MAGICS and magic[8:] == b"WAVE") or (suffix == ".wav" and not given.format):
        return wav.read_wav(name, data, given)
    if suffix in matlab.SUFFIXES:
        return matlab.read_matlab(name, data, given)
    if suffix == ".sdriq":
        return read_sdriq(data, given)
    if suffix == META:
        return Metadata(data, stem, beside, meta_room).read(given)
    if is_archive(name, data):
        # Metadata compresses far better than samples, so it has a limit of its own.
        return _read_archive(name, members(data, most_bytes), given, min(meta_room, max(MIN_META_ROOM, 10 * len(data))))
    for meta_stem in _meta_stems(name):
        if (text := beside(meta_stem + META)) is not None:
            return _read_described(name, data, Metadata(text, meta_stem, beside, meta_room), given)
    if is_meta(data):
        return read_meta(data, None, given)
    if name and (headers := beside(f"{name}.hdr")) is not None and is_meta(headers):
        return read_meta(headers, data, given)
    hints = hints_from_name(name, given).over(Hints(default_format))
    if not name and hints.format:  # a file may have been cut short, but a bare body is more likely in another format
        sample_format(hints.format).count(len(data))
    return _read_raw(data, hints)


def _read_raw(data: ByteArray, hints: Hints) -> Recording:
    if hints.format is None:
        raise InputError("the sample format is not known; give it as cu8, cs8, cs16 or cf32 (--format, or ?format=)")
    if not len(capture := Capture(data, sample_format(hints.format), hints.band)):
        raise InputError(f"empty: it holds less than one {hints.format} sample")
    return Recording([capture])


def _read_described(name: str, data: ByteArray, meta: Metadata, given: Hints) -> Recording:
    """A raw file with SigMF metadata beside it. If that is another file's, it also holds for a copy of that one."""
    if meta.dataset.lower() == name.lower() or not (format := given.format or RAW_SUFFIXES.get(suffix_of(name))):
        return meta.read(given)
    with suppress(InputError):
        original = meta.read(replace(given, format=None))
        if len(original) == len(data) // sample_format(format).size:
            band = original.captures[0].band
            given = given.over(Hints(None, band.rate_hz, band.centre_hz))
    return _read_raw(data, hints_from_name(name, given))


def _read_archive(name: str, files: dict[str, ByteArray], given: Hints, meta_room: int) -> Recording:
    """The archive's SigMF recordings one after another, or the one file of a URH .coco."""
    by_path = {PurePosixPath(member): data for member, data in files.items() if "/._" not in f"/{member}"}
    metas = [path for path in by_path if suffix_of(path.name) == META]
    if not metas and len(by_path) == 1:
        ((path, data),) = by_path.items()
        hints = hints_from_name(name, hints_from_name(path.name, given))
        return _read_raw(data, hints if name.lower().endswith(".zip") else hints.over(Hints("cf32")))
    if not metas:
        raise InputError("the archive holds no SigMF recording")
    require_small(sum(len(by_path[path]) for path in metas), meta_room)
    captures, labels, done, datasets = [], [], 0, set()
    for path in metas:
        meta = Metadata(by_path[path], path.stem, lambda name, folder=path.parent: by_path.get(folder / name))
        if path.parent / meta.dataset in datasets:
            raise InputError(f"two of the archive's recordings have the same samples, {meta.dataset[:100]!r}")
        datasets.add(path.parent / meta.dataset)
        part = meta.read(given)
        captures += [replace(capture, start=capture.start + done) for capture in part.captures]
        labels += [replace(label, start=label.start + done) for label in part.labels]
        done += len(part)
    return Recording(captures, labels)
