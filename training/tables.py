"""Experiments' results as files."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import plots


def write_table(stem: Path, rows: Sequence[dict[str, Any]], x: str | None = None, y: Sequence[str] = ()) -> None:
    """Write the rows, and for each of `y` a plot against `x` with a curve per method."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    with stem.with_name(f"{stem.name}.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    methods = {method: [row for row in rows if row["method"] == method] for method in (r["method"] for r in rows)}
    for column in y:
        series = {method: ([r[x or ""] for r in own], [r[column] for r in own]) for method, own in methods.items()}
        plots.save(plots.curves(series, x or "", column.replace("_", " ")), stem.with_name(f"{stem.name}-{column}.png"))
