"""Finding labelled data on disk."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..signals.errors import InputError, TooLargeError
from ..signals.formats.files import distinct, holds_samples, open_file
from ..signals.formats.names import Hints
from ..signals.formats.problems import STRICT, Problems, readable
from ..signals.formats.recording import Recording
from .dataset import Piece
from .public import PICKLE_SUFFIXES, is_pickle, pickled_pieces, radioml_2018_pieces

MAX_FILES = 50_000  # each is mapped into memory, and Linux allows a process 65,530 mappings

# Folders that say when or with what a recording was made, and not of whom.
_DATE = r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_ t][-_:\d]{4,8}z?)?"
_WHEN = rf"(day|session)[-_ ]?\d+|{_DATE}|(mon|tues|wednes|thurs|fri|satur|sun)day"
_OCCASION = re.compile(rf"(({_WHEN}|(rx|receiver)[-_ ]?\d+)[-_ ]?){{1,4}}", re.I)
_SPLIT = re.compile(r"train(ing)?|test(ing)?|val(id|idation)?", re.I)


@dataclass(frozen=True)
class Selection:
    """Which emitters, receivers and days to use. Empty means all."""

    emitters: Sequence[str] = ()
    receivers: Sequence[str] = ()
    days: Sequence[str] = ()

    def apply(self, pieces: list[Piece]) -> list[Piece]:
        if self.emitters:
            present = {name for piece in pieces for name in piece.names}
            only = frozenset(_spelling(name, present, "emitter") if present else name.upper() for name in self.emitters)
            pieces = [replace(piece, only=only) for piece in pieces if only & piece.names or not present]
        for field, wanted in (("receiver", self.receivers), ("day", self.days)):
            present = {getattr(piece, field) for piece in pieces}
            chosen = {_spelling(name, present, field) for name in wanted}
            pieces = [piece for piece in pieces if not wanted or getattr(piece, field) in chosen]
        return pieces


def _spelling(name: str, present: set[str], field: str) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[-_/. ]", "-", text.casefold())

    matches = [name] if name in present else [other for other in present if plain(other) == plain(name)]
    if len(matches) != 1:
        listed = ", ".join(sorted(filter(None, present))[:30]) or f"no {field}s"
        raise InputError(f"no single {field} is called {name!r}; the data has {listed}")
    return matches[0]


def _natural(path: Path) -> list[str | int]:
    """Sorts capture-9 before capture-10, as names are all that is known of the order in time."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path).casefold()))]


def _tag(path: Path, word: str) -> str:
    match = re.search(rf"(?<![a-z])(?:{word})[-_ ]?(\d+)", str(path), re.I)
    return str(int(match[1])) if match else ""


def find_pieces(
    data: Path, given: Hints, selection: Selection, self_named: bool = False, problems: Problems = STRICT
) -> list[Piece]:
    """The labelled recordings under `data`, or in it if it is a file.

    A subfolder names the emitter of the files in it. SigMF annotations and public data sets name their own, as do
    bursts that are `self_named` by a claimed id.
    """
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    root, paths = (data, distinct(_files(data, given, problems), given)) if data.is_dir() else (data.parent, [data])
    insides = [path.relative_to(root) for path in paths]
    _require_one_split(data, insides)
    pieces = []
    for path, inside in zip(paths, insides, strict=True):
        with problems.attempt(path):
            pieces += _pieces_in(path, inside, given, self_named, problems)
    problems.require(pieces)
    if not pieces:
        raise InputError(f"{data}: no labelled recordings found; it should hold one subfolder of IQ files per emitter")
    pieces = selection.apply(pieces)
    _require_text(pieces)
    _remark_on_subfolders(data, insides, {piece.emitter for piece in pieces}, problems)
    return pieces


def _files(root: Path, given: Hints, problems: Problems) -> list[Path]:
    """The data files under `root`, each once, however many links lead to it."""
    found, seen, waiting = [], dict[Path, Path](), deque([root])
    while waiting:
        real = Path(os.path.realpath(path := waiting.popleft()))
        with problems.attempt(path):
            if not (path.is_dir() or path.suffix.lower() in PICKLE_SUFFIXES or holds_samples(path, given)):
                continue
            if real in seen or (
                path != root and any(above.resolve().is_relative_to(real) for above in (root, path.parent))
            ):
                problems.remark(path, f"it is another way to {seen.get(real, real)}, so it is not read again")
            elif path.is_dir():
                inner = [inner for inner in path.iterdir() if not inner.name.startswith((".", "__MACOSX"))]
                for entry in sorted(inner, key=_natural):  # links last, so that a file goes by its real name
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(entry)
            else:
                found.append(path)
            seen.setdefault(real, path)
        if len(found) > MAX_FILES:
            raise TooLargeError(f"{root}: it holds over {MAX_FILES:,} recordings; use a part of them")
    return sorted(found, key=lambda path: [(_natural(Path(part)), part) for part in path.parts])


def _emitter_depth(inside: Path) -> int | None:
    """Which folder of a file's path names its emitter: the first that is not a day or a receiver."""
    folders = inside.parts[:-1]
    named = [depth for depth, folder in enumerate(folders) if not _OCCASION.fullmatch(folder)]
    # With nothing else to go by, rx1 may be what an emitter is called.
    timeless = [depth for depth, folder in enumerate(folders) if not re.search(_WHEN, folder, re.I)]
    return next(iter(named + timeless), None)


def _require_one_split(data: Path, insides: list[Path]) -> None:
    tops = {inside.parts[0] for inside in insides if len(inside.parts) > 2}
    if tops and all(map(_SPLIT.fullmatch, tops)):
        raise InputError(f"{data}: the emitters lie one level down; name one part, such as {data / max(tops)}")


def _require_text(pieces: list[Piece]) -> None:
    for piece in pieces:
        for name in piece.only or piece.names:
            if readable(name) != name:
                raise InputError(f"{piece.origin}: the name {readable(name)!r} is not valid UTF-8; rename it")


def _remark_on_subfolders(data: Path, insides: list[Path], emitters: set[str], problems: Problems) -> None:
    """site/emitter and emitter/site look alike, so say which was taken."""
    below: defaultdict[str, set[str]] = defaultdict(set)
    for inside in insides:
        if (depth := _emitter_depth(inside)) is not None and inside.parts[depth] in emitters:
            below[inside.parts[depth]] |= {
                part for part in inside.parts[depth + 1 : -1] if not _OCCASION.fullmatch(part)
            }
    for emitter, folders in [item for item in below.items() if len(item[1]) > 1][:1]:
        listed = ", ".join(sorted(folders)[:4])
        problems.remark(
            data, f"{emitter} is taken as one emitter; if its subfolders ({listed}) are several, move them up"
        )


def _pieces_in(path: Path, inside: Path, given: Hints, self_named: bool, problems: Problems) -> list[Piece]:
    if is_pickle(path):
        return pickled_pieces(path)
    if not holds_samples(path, given):
        return []
    if path.suffix.lower() in (".h5", ".hdf5") and (public := radioml_2018_pieces(path)) is not None:
        return public
    content = open_file(path, given)
    labels = {label.name for label in content.labels} if isinstance(content, Recording) else set()
    tags, depth = list(inside.parts), _emitter_depth(inside)
    emitter = tags.pop(depth) if depth is not None and len(labels) < 2 and not self_named else ""
    if not (emitter or labels or self_named):
        if len(inside.parts) > 1:
            raise InputError(f"{inside.parts[0]} is a time, not an emitter; put one subfolder per emitter in it")
        return []
    if isinstance(content, Recording):
        problems.remark(path, *content.remarks)
    return [Piece(emitter, readable(path), content, _tag(Path(*tags), "day"), _tag(Path(*tags), "rx|receiver"))]
