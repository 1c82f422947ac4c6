"""The command that measures a bundle."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as opt
from .output import note, print_records
from .reading import one_line, passing_over
from .set_aside import note_set_aside

EMITTER_COLUMNS = ("emitter", "known", "bursts", "accuracy", "unknown", "undecided", "misnamed", "confused_with")
_REPORT = rb"(?i)\s*<!doctype html"


def evaluate(
    bundle: opt.BundlePath,
    data: opt.Data,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained page")] = None,
    emitters: opt.Emitters = "",
    receivers: opt.Receivers = "",
    days: opt.Days = "",
    device: opt.Device = opt.DeviceChoice.cpu,
    band: opt.Limits = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
    as_csv: opt.AsCsv = False,
) -> None:
    """Measure a bundle on labelled data. An emitter that it lacks counts as unknown."""
    from dataclasses import asdict

    from ..models.bundle import Bundle, locate
    from ..models.network.engines import open_engine
    from ..signals.errors import require_extra
    from ..signals.formats.names import Hints
    from ..signals.formats.writing import require_replaceable
    from ..training import evaluation
    from ..training.dataset import windowed
    from ..training.folders import Selection, find_pieces
    from ..training.verdict import verdict_on

    if report:
        require_extra("train", "matplotlib", "jinja2")
        require_replaceable(report, "report", _REPORT)
    model = Bundle.load(locate(bundle))
    selection = Selection(opt.names(emitters), opt.names(receivers), opt.names(days))
    with passing_over() as problems:
        sorter = model.sorter.limited(opt.limits(band))
        pieces = find_pieces(data, Hints.typed(format, rate, freq), selection, sorter.watch.adsb, problems)
        datasets = windowed(pieces, sorter, problems)
        note_set_aside(datasets[0].neighbours)
        engines = [open_engine(kind, device.value) for kind in model.kinds]
        galleries = [kind.gallery for kind in model.kinds]
        result = evaluation.evaluate_kinds(list(zip(engines, galleries, datasets, strict=True)))
        figures, verdict = result.figures(), verdict_on(result, datasets, model)
        rows = [asdict(row) for row in result.emitters]
        if as_json:
            more = {"balanced": result.balanced, "intervals": result.balanced_intervals}
            print_records([{**figures, **more, "emitters": rows, "verdict": verdict.sentences}], (), as_json)
        else:
            print_records(rows, EMITTER_COLUMNS, as_json)
        if not as_json and not as_csv:
            print()
            rows = [
                {"figure": name, "by_emitter": result.balanced.get(name), "by_burst": value}
                for name, value in figures.items()
            ]
            print_records(rows, ("figure", "by_emitter", "by_burst"), as_json)
        note("\n".join(map(one_line, verdict.sentences)))
        if report:
            from ..training.report import write_report

            write_report(result, verdict, datasets, model, report)
