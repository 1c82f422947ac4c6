"""Telling the user what a command has set aside or replaced."""

from collections.abc import Sequence
from pathlib import Path

from .output import note
from .reading import one_line

LISTED_STRAYS = 20


def note_set_aside(bursts: Sequence[tuple[str, int, str]]) -> None:
    for file, start, reason in bursts[:LISTED_STRAYS]:
        note(one_line(f"set aside the burst at sample {start} of {file}: {reason}"))
    if len(bursts) > LISTED_STRAYS:
        note(f"and {len(bursts) - LISTED_STRAYS} more")


def note_replaced(out: Path, kept: Path | None) -> None:
    if kept:
        note(f"the bundle that was at {out} is kept as {kept}; its enrolments and edits are not in the new one")
