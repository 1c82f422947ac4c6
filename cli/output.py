"""Results go to standard output and progress to standard error."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Self

import typer

WIDTH_ROWS = 200  # a table's columns are sized on its first rows, so that a long one can stream
REDRAW_S = 0.2
LOG_S = 2.0

_as_csv = False


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 1000 else f"{value:.0f}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else ascii(text)


def choose_csv(context: typer.Context, chosen: bool) -> bool:
    """Called for --csv, so that a command needs only to list the option for its records to be printed so."""
    global _as_csv
    if chosen and context.params.get("as_json"):
        raise typer.BadParameter("give --csv or --json, not both")
    _as_csv = chosen
    return chosen


def print_records(records: Iterable[Mapping[str, Any]], columns: Sequence[str], as_json: bool) -> int:
    """A table of `columns`, or every field as JSON or CSV. Returns how many records there were."""
    if as_json:
        from msgspec import json

        return _write(json.encode(record) + b"\n" for record in records)
    if _as_csv:
        from msgspec import to_builtins

        from ..signals.formats.tables import csv_lines

        return max(0, _write(line.encode() for line in csv_lines(map(to_builtins, records))) - 1)
    count, rows = 0, ([_cell(record.get(column)) for column in columns] for record in records)
    if first := list(islice(rows, WIDTH_ROWS)):
        widths = [max(map(len, column)) for column in zip(columns, *first, strict=True)]
        for count, row in enumerate(chain([columns], first, rows)):  # noqa: B007
            print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    sys.stdout.flush()
    return count


def _write(lines: Iterable[bytes]) -> int:
    count = 0
    for count, line in enumerate(lines, 1):  # noqa: B007
        sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()
    return count


def note(text: str) -> None:
    print(text, file=sys.stderr)


class Progress:
    """A bar on a terminal, and an occasional line elsewhere. Work that ends quickly shows nothing."""

    def __init__(self, label: str, total: int = 1) -> None:
        self._label, self._total, self._done = label, total, 0
        self._terminal = sys.stderr.isatty()
        self._show_at = time.monotonic() + 0.5
        self._shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown and self._terminal:
            sys.stderr.write("\r\x1b[K")

    def advance(self, amount: int) -> None:
        self.update(self._label, self._done + amount, self._total)

    def update(self, label: str, done: int, total: int) -> None:
        self._done = done
        if time.monotonic() >= self._show_at:
            share = min(1.0, done / max(total, 1))
            line = f"{_cell(label)[-40:]} [{'#' * round(24 * share):.<24}] {share:4.0%}"
            sys.stderr.write(f"\r\x1b[K{line}\r" if self._terminal else f"{line}\n")
            sys.stderr.flush()
            self._show_at, self._shown = time.monotonic() + (REDRAW_S if self._terminal else LOG_S), True
