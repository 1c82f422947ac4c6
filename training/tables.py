"""Experiments' results as files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..signals.formats.tables import csv_lines
from . import plots


def write_table(stem: Path, rows: Sequence[dict[str, Any]], x: str | None = None, y: Sequence[str] = ()) -> None:
    """Write the rows, and for each of `y` a plot against `x` with a curve per method."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_name(f"{stem.name}.csv").write_text("".join(csv_lines(rows)), "utf-8", newline="")
    methods = {method: [row for row in rows if row["method"] == method] for method in (r["method"] for r in rows)}
    for column in y:
        series = {method: ([r[x or ""] for r in own], [r[column] for r in own]) for method, own in methods.items()}
        plots.save(plots.curves(series, x or "", column.replace("_", " ")), stem.with_name(f"{stem.name}-{column}.png"))
