"""Records as CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

# Spreadsheets skip white space before a formula, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def csv_lines(records: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> Iterator[str]:
    """A heading and then a line for each record, as it comes. The columns default to the first record's keys.

    Text is quoted, and gains an apostrophe where it would be run as a formula. Numbers are bare, and nested values
    are JSON.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)

    def line(values: Iterable[Any]) -> str:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(map(_cell, values))
        return buffer.getvalue()

    if columns is not None:
        yield line(columns)
    for record in records:
        if columns is None:
            yield line(columns := list(record))
        yield line(map(record.get, columns))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None  # -inf would be a formula
    return json.dumps(value, ensure_ascii=False) if isinstance(value, Mapping | list | tuple) else value
