"""The command that measures a bundle."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import options as opt
from .output import print_records
from .reading import passing_over
from .set_aside import note_set_aside

if TYPE_CHECKING:
    pass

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
) -> None:
    """Measure a bundle on labelled data. An emitter that it lacks counts as unknown."""
    from ..models.bundle import Bundle, locate
    from ..models.network.engines import open_engine
    from ..signals.errors import require_extra
    from ..signals.formats.names import Hints
    from ..signals.formats.writing import require_replaceable
    from ..training import evaluation
    from ..training.dataset import build_dataset
    from ..training.folders import Selection, find_pieces

    if report:
        require_extra("train", "matplotlib", "jinja2")
        require_replaceable(report, "report", _REPORT)
    model = Bundle.load(locate(bundle))
    selection = Selection(opt.names(emitters), opt.names(receivers), opt.names(days))
    with passing_over() as problems:
        pieces = find_pieces(data, Hints.typed(format, rate, freq), selection, model.profile.reads_ids, problems)
        dataset = build_dataset(pieces, model.profile, model.band, problems=problems, limits_hz=opt.limits(band))
        note_set_aside(dataset.neighbours)
        result = evaluation.evaluate(open_engine(model, device.value), model.gallery, dataset)
        figures = result.figures()
        rows = [figures] if as_json else [{"figure": name, "value": value} for name, value in figures.items()]
        print_records(rows, ("figure", "value"), as_json)
        if report:
            from ..training.report import write_report

            write_report(result, dataset, model, report)
