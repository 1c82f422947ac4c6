"""Open-set metrics. Truth and predictions are class indices, with two special values."""

from dataclasses import dataclass

import numpy as np

from ..signals.arrays import BoolArray, FloatArray, IntArray

UNKNOWN = -1
UNDECIDED = -2


def auroc(scores: FloatArray, unknown: BoolArray) -> float | None:
    """The chance that a stranger's burst scores above a known emitter's; ties count half."""
    known = np.sort(scores[~unknown])
    if not len(known) or not unknown.any():
        return None
    below = np.searchsorted(known, scores[unknown], "left") + np.searchsorted(known, scores[unknown], "right")
    return float(below.mean() / (2 * len(known)))


@dataclass(frozen=True)
class Outcomes:
    """One row per test burst."""

    truth: IntArray  # or UNKNOWN
    predicted: IntArray  # or UNKNOWN or UNDECIDED
    nearest: IntArray  # or UNDECIDED where there was nothing to score
    scores: FloatArray  # NaN where there was nothing to score

    def take(self, rows: IntArray | BoolArray) -> "Outcomes":
        return Outcomes(*(column[rows] for column in vars(self).values()))

    def figures(self) -> dict[str, float | None]:
        """Equations 13 to 16 of the PSGRNN paper, and threshold-free figures. An undecided burst is an error."""
        unknown = self.truth == UNKNOWN
        right = self.predicted == self.truth
        # A burst with no score ranks as badly as it could.
        scores = np.where(np.isnan(self.scores), np.where(unknown, -np.inf, np.inf), self.scores)
        named = (self.nearest == self.truth) & ~unknown
        ranking = auroc(scores, unknown)
        return {
            "known_accuracy": _share(right[~unknown]),
            "unknown_accuracy": _share(right[unknown]),
            "average_accuracy": _share(right),
            "false_unknown_rate": _share(self.predicted[~unknown] == UNKNOWN),
            "undecided_rate": _share(self.predicted == UNDECIDED),
            "nearest_accuracy": _share(named[~unknown]),
            "auroc": ranking,
            # The area under correct-classification rate against accepted strangers.
            "oscr": None if ranking is None else auroc(np.where(named | unknown, scores, np.inf), unknown),
            "missed_at_5_percent": None
            if ranking is None
            else _share(scores[unknown] <= np.quantile(scores[~unknown], 0.95, method="inverted_cdf")),
        }

    def intervals(self, resamples: int = 300) -> dict[str, tuple[float, float]]:
        """95% bootstrap intervals over bursts. They say nothing of other emitters or other days."""
        rng = np.random.default_rng(0)
        draws = [self.take(rng.integers(0, len(self.truth), len(self.truth))).figures() for _ in range(resamples)]
        values = {name: [draw[name] for draw in draws if draw[name] is not None] for name in draws[0]}
        return {name: tuple(np.quantile(np.array(own), [0.025, 0.975]).tolist()) for name, own in values.items() if own}


def _share(flags: BoolArray) -> float | None:
    return float(flags.mean()) if len(flags) else None
