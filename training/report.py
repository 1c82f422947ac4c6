"""An evaluation as one self-contained HTML page."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure

from ..models.bundle import Bundle
from . import plots
from .dataset import Dataset
from .evaluation import Evaluation
from .metrics import UNKNOWN
from .verdict import Verdict

SNR_STEP_DB = 3
MIN_PLOTTED = 8

TITLES = {
    "known_accuracy": "Known accuracy (equation 13 of the PSGRNN paper)",
    "unknown_accuracy": "Unknown accuracy (14)",
    "average_accuracy": "Average accuracy (15)",
    "false_unknown_rate": "False-unknown rate (16)",
    "undecided_rate": "Undecided",
    "nearest_accuracy": "Nearest emitter right",
    "auroc": "AUROC",
    "oscr": "OSCR",
    "missed_at_5_percent": "Strangers missed at 5% false unknowns",
    "carrier_only_auroc": "AUROC of carrier offset alone",
    "shape_only_auroc": "AUROC without the carrier",
}


def _embedded(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return base64.b64encode(buffer.getvalue()).decode()


def _against_snr(result: Evaluation) -> Figure:
    steps = np.round(result.snr_db / SNR_STEP_DB) * SNR_STEP_DB
    right, stranger = result.outcomes.predicted == result.outcomes.truth, result.outcomes.truth == UNKNOWN
    series = {}
    for name, rows in (("known emitters", ~stranger), ("strangers", stranger)):
        levels = np.unique(steps[rows & np.isfinite(steps)])
        series[name] = levels.tolist(), [right[rows & (steps == level)].mean() for level in levels]
    return plots.curves(series, "SNR (dB)", "Accuracy")


def write_report(result: Evaluation, verdict: Verdict, datasets: Sequence[Dataset], bundle: Bundle, out: Path) -> None:
    figures, names = result.figures(), result.names
    pictures = {"Confusion matrix": plots.confusion(result.outcomes, names)}
    if np.isfinite(result.snr_db).any():
        pictures["Accuracy against SNR"] = _against_snr(result)
    for kind, scored in zip(bundle.kinds, result.kinds, strict=True):
        if len(scored.features) >= MIN_PLOTTED:
            title = "Feature space (t-SNE)" + f" of {kind.name}" * (len(bundle.kinds) > 1)
            pictures[title] = plots.feature_space(scored.gallery.model.project(scored.features), scored.truth, names)
    whole, carrier = figures["auroc"] or 0, figures["carrier_only_auroc"] or 0
    page = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True).render(
        bundle=bundle.summary(),
        figures=figures,
        titles=TITLES,
        verdict=verdict,
        emitters=result.emitters,
        balanced=result.balanced,
        intervals=result.balanced_intervals,
        files=len({origin for data in datasets for origin in data.origins}),
        carrier_share=max(0, carrier - 0.5) / (whole - 0.5) if whole > 0.5 else None,
        pictures={title: _embedded(figure) for title, figure in pictures.items()},
    )
    out.write_text(page, "utf-8")
