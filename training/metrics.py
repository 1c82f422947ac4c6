"""Open-set metrics. Truth and predictions are class indices, with two special values."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from ..signals.arrays import BoolArray, FloatArray, IntArray

UNKNOWN = -1
UNDECIDED = -2
Z_95 = 1.959964

Interval = tuple[float, float]


def auroc(scores: FloatArray, unknown: BoolArray, weights: FloatArray | None = None) -> float | None:
    """The chance that a stranger's burst scores above a known emitter's; ties count half."""
    if unknown.all() or not unknown.any():
        return None
    weights = np.ones(len(scores)) if weights is None else weights
    order = np.argsort(scores[~unknown])
    known, totals = scores[~unknown][order], np.append(0, weights[~unknown][order].cumsum())
    below = sum(totals[np.searchsorted(known, scores[unknown], side)] for side in ("left", "right"))
    return float(np.average(below / (2 * totals[-1]), weights=weights[unknown]))


def wilson(share: float, count: float) -> Interval:
    """Wilson's 95% score interval, which keeps its width when every trial went the same way."""
    pull = Z_95**2 / count
    middle, half = share + pull / 2, sqrt(max(0, pull * share * (1 - share)) + pull**2 / 4)
    return max(0.0, (middle - half) / (1 + pull)), min(1.0, (middle + half) / (1 + pull))


@dataclass(frozen=True)
class Outcomes:
    """One row per test burst. Where `weights` are not given, every burst counts the same."""

    truth: IntArray  # or UNKNOWN
    predicted: IntArray  # or UNKNOWN or UNDECIDED
    nearest: IntArray  # or UNDECIDED where there was nothing to score
    scores: FloatArray  # NaN where there was nothing to score

    def take(self, rows: IntArray | BoolArray) -> "Outcomes":
        return Outcomes(*(column[rows] for column in vars(self).values()))

    def figures(self, weights: FloatArray | None = None) -> dict[str, float | None]:
        """Equations 13 to 16 of the PSGRNN paper, and threshold-free figures. An undecided burst is an error."""
        return {name: value for name, (value, _) in self._estimates(weights).items()}

    def intervals(self, weights: FloatArray | None = None) -> dict[str, Interval]:
        """95% intervals over bursts. They say nothing of other emitters or other days."""
        estimates = self._estimates(weights).items()
        return {name: wilson(value, count) for name, (value, count) in estimates if value is not None}

    def _estimates(self, given: FloatArray | None) -> dict[str, tuple[float | None, float]]:
        """Each figure, and the number of trials that it is worth: Kish's effective size, (sum w)^2 / sum w^2."""
        weights = np.ones(len(self.truth)) if given is None else given
        unknown, known, every = self.truth == UNKNOWN, self.truth != UNKNOWN, np.ones(len(weights), bool)

        def share(flags: BoolArray, rows: BoolArray) -> tuple[float | None, float]:
            if not len(chosen := weights[rows]):
                return None, 0
            return float(np.average(flags[rows], weights=chosen)), float(chosen.sum() ** 2 / (chosen @ chosen))

        right, named = self.predicted == self.truth, (self.nearest == self.truth) & known
        # A burst with no score ranks as badly as it could.
        scores = np.where(np.isnan(self.scores), np.where(unknown, -np.inf, np.inf), self.scores)
        # An area under a curve varies no more than a share of the smaller side does (Birnbaum and Klose, 1957).
        fewer = min(share(right, known)[1], share(right, unknown)[1])
        missed = None
        if fewer:
            limit = np.quantile(scores[known], 0.95, method="inverted_cdf", weights=weights[known])
            missed, _ = share(scores <= limit, unknown)
        return {
            "known_accuracy": share(right, known),
            "unknown_accuracy": share(right, unknown),
            "average_accuracy": share(right, every),
            "false_unknown_rate": share(self.predicted == UNKNOWN, known),
            "undecided_rate": share(self.predicted == UNDECIDED, every),
            "nearest_accuracy": share(named, known),
            "auroc": (auroc(scores, unknown, weights), fewer),
            # The area under correct-classification rate against accepted strangers.
            "oscr": (auroc(np.where(named | unknown, scores, np.inf), unknown, weights), fewer),
            "missed_at_5_percent": (missed, fewer),
        }
