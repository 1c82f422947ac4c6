"""An emitter's template, and fitting one to its bursts."""

from typing import NamedTuple

import numpy as np

from ...signals.arrays import Float32Array, FloatArray, IntArray
from ...signals.hopping import hop_of
from .model import CARRIER, MAX_SCALE, TAIL, Centres, Model, score_of


class Template(NamedTuple):
    """One emitter, in one model's features."""

    centroid: FloatArray
    anchor: FloatArray  # the centroid as trained or enrolled, before any drift was followed
    bursts: int
    scales: FloatArray  # (blocks,)
    spread: float
    hop: float


def carrier_statistics(carriers: FloatArray, ppm: float) -> tuple[float, FloatArray, float]:
    """The centre, each burst's offset from it or from its channel, and the spacing of the channels, or 0."""
    hop, middle = hop_of(carriers, ppm), float(np.quantile(carriers, 0.5, method="lower"))
    offsets = carriers - middle
    offsets -= hop * np.rint(offsets / hop) if hop else 0
    return middle + float(np.median(offsets)), offsets - np.median(offsets), hop


def deviation_of(offsets: FloatArray) -> float:
    """The RMS, which a few wild values cannot raise past what the rest allow."""
    return float(np.sqrt(np.mean(np.minimum(offsets**2, (TAIL * np.quantile(np.abs(offsets), 0.8)) ** 2))))


def pooled(model: Model, features: Float32Array) -> FloatArray:
    """The centre of one transmitter's bursts: the median, and then one step towards the Student-t estimate."""
    readings, middle = model.read(features), np.median(features, axis=0)
    squares = model.shape_squares(readings, model.project(middle))
    weights = np.exp(-score_of((squares / np.median(squares, axis=0).clip(1)).T) / TAIL)
    centre = np.average(features, axis=0, weights=weights * readings.precisions.mean(axis=1))
    centre[CARRIER] = carrier_statistics(readings.carriers, model.ppm)[0]
    return centre


def fit_template(model: Model, features: Float32Array, most: FloatArray) -> Template:
    """Of an emitter that the network was not trained on, whose bursts may therefore scatter more than is usual."""
    centre, count, readings = pooled(model, features), len(features), model.read(features)
    _, offsets, hop = carrier_statistics(readings.carriers, model.ppm)
    squares = model.shape_squares(readings, model.project(centre))
    seen = np.mean(np.minimum(squares, TAIL * np.median(squares, axis=0)), axis=0) * count / max(count - 1, 1)
    deviation = np.sqrt((count * deviation_of(offsets) ** 2 + model.jitter**2) / count)
    scales = seen.clip(np.maximum(most / 2, 1), np.maximum(most, MAX_SCALE)) * (1 + 1 / count)
    return Template(centre, centre, count, scales, float(model.spread_of(deviation)), hop)


def centres_of(
    model: Model, centroids: FloatArray, spreads: FloatArray, hops: FloatArray, scales: FloatArray
) -> Centres:
    return Centres(centroids[:, CARRIER], spreads, hops, model.project(centroids), scales)


def between_of(points: FloatArray, blocks: IntArray) -> FloatArray:
    """The usual squared distance between two of these transmitters in each block, and at least the tail's knee."""
    variances = points.var(axis=0, ddof=1) if len(points) > 1 else np.zeros(points.shape[1])
    return np.maximum(2 * np.add.reduceat(variances, blocks[:-1]), TAIL)
