"""Results go to standard output and progress to standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Self

import typer

STDIN = "-"
STREAMED_WIDTH = 10
WIDTH_ROWS = 200  # a table's columns are sized on its first rows, so that a long one can stream
REDRAW_S = 0.2
LOG_S = 2.0

Record = Mapping[str, Any]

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


def print_records(records: Iterable[Record], columns: Sequence[str], as_json: bool) -> int:
    """A table of `columns`, or every field as JSON or CSV. Returns how many records there were."""
    from msgspec import json, to_builtins

    count = 0

    def counted() -> Iterator[Record]:
        nonlocal count
        for record in records:
            count += 1
            yield record
            if _is_streamed(record):  # it has been printed, and the next may be long in coming
                sys.stdout.flush()

    if as_json:
        sys.stdout.buffer.writelines(json.encode(record) + b"\n" for record in counted())
    elif _as_csv:
        from ..signals.formats.tables import csv_lines

        sys.stdout.buffer.writelines(map(str.encode, csv_lines(map(to_builtins, counted()))))
        if not count:
            sys.stdout.buffer.writelines(map(str.encode, csv_lines([], columns)))
    else:
        sys.stdout.writelines(_table(counted(), columns))
    sys.stdout.flush()
    return count


def _is_streamed(record: Record) -> bool:
    return record.get("file") == STDIN


def _table(records: Iterator[Record], columns: Sequence[str]) -> Iterator[str]:
    def cells(record: Record) -> list[str]:
        return [_cell(record.get(column)) for column in columns]

    first, least = [columns], 0
    for record in records:
        first.append(cells(record))
        if (least := STREAMED_WIDTH * _is_streamed(record)) or len(first) > WIDTH_ROWS:
            break
    widths = [max(least, *map(len, column)) for column in zip(*first, strict=True)]
    for row in chain(first, map(cells, records)) if len(first) > 1 else ():
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() + "\n"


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
        if total and time.monotonic() >= self._show_at:  # a stream has no total
            share = min(1.0, done / total)
            line = f"{_cell(label)[-40:]} [{'#' * round(24 * share):.<24}] {share:4.0%}"
            sys.stderr.write(f"\r\x1b[K{line}\r" if self._terminal else f"{line}\n")
            sys.stderr.flush()
            self._show_at, self._shown = time.monotonic() + (REDRAW_S if self._terminal else LOG_S), True
