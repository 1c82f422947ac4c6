"""Results go to standard output and progress to standard error."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Self

WIDTH_ROWS = 200  # a table's columns are sized on its first rows, so that a long one can stream
REDRAW_S = 0.2
LOG_S = 2.0


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 1000 else f"{value:.0f}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else ascii(text)


def print_records(records: Iterable[Mapping[str, Any]], columns: Sequence[str], as_json: bool) -> int:
    """Returns how many there were."""
    count = 0
    if as_json:
        from msgspec import json

        for count, record in enumerate(records, 1):  # noqa: B007
            sys.stdout.buffer.write(json.encode(record) + b"\n")
        sys.stdout.buffer.flush()
        return count
    rows = ([_cell(record.get(column)) for column in columns] for record in records)
    if first := list(islice(rows, WIDTH_ROWS)):
        widths = [max(map(len, column)) for column in zip(columns, *first, strict=True)]
        for count, row in enumerate(chain([columns], first, rows)):  # noqa: B007
            print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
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
