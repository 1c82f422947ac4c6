"""Finding labelled data on disk."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..signals.errors import InputError
from ..signals.formats.files import holds_samples, naming, open_file
from ..signals.formats.names import Hints
from ..signals.formats.recording import Recording
from .dataset import Piece
from .public import PICKLE_SUFFIXES, pickled_pieces, radioml_2018_pieces

MAX_DEPTH = 8  # ends a loop of symbolic links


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


def find_pieces(data: Path, given: Hints, selection: Selection, self_named: bool = False) -> list[Piece]:
    """The labelled recordings under `data`, or in it if it is a file.

    A subfolder names the emitter of the files in it. SigMF annotations and public data sets name their own, as do
    bursts that are `self_named` by a claimed id.
    """
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if data.suffix == ".sigmf-data":
        data = data.with_suffix(".sigmf-meta")
    pieces = []
    for path in _files(data) if data.is_dir() else [data]:
        with naming(path):
            pieces += _pieces_in(path, path.relative_to(data if data.is_dir() else data.parent), given, self_named)
    if not pieces:
        raise InputError(f"{data}: no labelled recordings found; it should hold one subfolder of IQ files per emitter")
    return selection.apply(pieces)


def _files(folder: Path, depth: int = 0) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=_natural):
        if not path.name.startswith((".", "__MACOSX")) and depth < MAX_DEPTH:
            yield from _files(path, depth + 1) if path.is_dir() else [path]


def _pieces_in(path: Path, inside: Path, given: Hints, self_named: bool) -> list[Piece]:
    if path.suffix.lower() in PICKLE_SUFFIXES:
        return pickled_pieces(path)
    if not holds_samples(path, given):
        return []
    if path.suffix.lower() in (".h5", ".hdf5") and (public := radioml_2018_pieces(path)) is not None:
        return public
    content = open_file(path, given)
    labels = {label.name for label in content.labels} if isinstance(content, Recording) else set()
    emitter = inside.parts[0] if len(inside.parts) > 1 and len(labels) < 2 and not self_named else ""
    if not (emitter or labels or self_named):
        return []
    tags = Path(*inside.parts[bool(emitter) :])
    return [Piece(emitter, str(path), content, _tag(tags, "day"), _tag(tags, "rx|receiver"))]
