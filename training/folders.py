"""Finding labelled data on disk."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..signals.errors import InputError
from ..signals.formats.files import holds_samples, naming, open_file
from ..signals.formats.names import Hints
from .dataset import Piece


@dataclass(frozen=True)
class Selection:
    """Which emitters, receivers and days to use. Empty means all."""

    emitters: Sequence[str] = ()
    receivers: Sequence[str] = ()
    days: Sequence[str] = ()

    def apply(self, pieces: list[Piece]) -> list[Piece]:
        for field, wanted in (("emitter", self.emitters), ("receiver", self.receivers), ("day", self.days)):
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


def find_pieces(data: Path, given: Hints, selection: Selection) -> list[Piece]:
    """The recordings under `data`: one subfolder per emitter, named after it."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    pieces = []
    for folder in sorted(data.iterdir() if data.is_dir() else [], key=_natural):
        if folder.name.startswith((".", "__MACOSX")) or not folder.is_dir():
            continue
        for path in sorted(folder.rglob("*"), key=_natural):
            inside = path.relative_to(folder)
            if holds_samples(path, given) and not any(part.startswith(".") for part in inside.parts):
                with naming(path):
                    content = open_file(path, given)
                pieces.append(Piece(folder.name, str(path), content, _tag(inside, "day"), _tag(inside, "rx|receiver")))
    if not pieces:
        raise InputError(f"{data}: no recordings found; it should hold one subfolder of IQ files per emitter")
    return selection.apply(pieces)
