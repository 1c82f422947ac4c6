"""Weibull tails."""

import numpy as np

from ...signals.arrays import FloatArray

PRIOR_SHAPE = 3.0
PRIOR_WEIGHT = 4.0  # in samples


def fit_weibull(values: FloatArray, below: float = 0.5, above: float = 0.98) -> tuple[float, float]:
    """Shape and scale of a line through the Weibull plot, between two quantiles.

    Starting at the median makes it a fit to the tail. Stopping short of the top keeps a few wild values out.
    """
    ordered = np.sort(np.maximum(values, 1e-12))
    shares = np.arange(1, len(ordered) + 1) / (len(ordered) + 1)
    used = (shares >= min(below, shares[-1])) & (shares <= above)
    x, y = np.log(-np.log1p(-shares[used])), np.log(ordered[used])
    slope = np.polyfit(x, y, 1)[0] if len(x) > 1 else 0.0
    slope = (len(x) * slope + PRIOR_WEIGHT / PRIOR_SHAPE) / (len(x) + PRIOR_WEIGHT)
    return float(1 / slope), float(np.exp(y.mean() - slope * x.mean()))


def weibull_quantile(shape: float, scale: float, tail: float) -> float:
    """The value that is exceeded with probability `tail`."""
    return float(scale * (-np.log(tail)) ** (1 / shape))
