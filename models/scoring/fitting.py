"""Fitting a gallery to features, with the threshold set on bursts that the fit has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from ...signals.arrays import BoolArray, Float32Array, FloatArray, IntArray
from ...signals.errors import InputError
from .gallery import CARRIER, NOISE, Gallery, combine, ids_from
from .modes import with_modes
from .weibull import fit_weibull, weibull_quantile

FOLDS = 4  # consecutive in time; the network never trains on the last
MAX_NOISE = 0.4
MAX_GROWTH = 4.0  # of squared distances, beyond which a burst is too weak to judge
MAX_STACKED_GROWTH = 10.0  # for stacked pulses, which noise scatters but does not bias
STRAY_DISTANCE = 4.0  # times the usual
LEAST_CARRIER_SPREAD = 3e-4  # cycles per sample
UNSEEN_SPREAD = 0.2  # how much strangers may differ in directions in which the known emitters do not
CARRIER_SLACK = 9.0  # one dimension swings far more about its median than a block of thirty does
ECHOED_EMBEDDING_SLACK = 3.0  # unlike the measures, the network cannot say how far a burst's echoes mislead it
OWN_SPREAD = 0.25  # how far an emitter's own spread counts against the pooled one
FEW_BURSTS = 10
CAUTION = 1.5  # the threshold rises by this over the number of bursts


@dataclass(frozen=True)
class Examples:
    """Features of labelled bursts, each shaped (bursts, features) unless noted."""

    names: list[str]
    labels: IntArray  # (bursts,)
    folds: IntArray  # (bursts,)
    features: Float32Array
    noisier: Float32Array  # (levels, bursts, features): the same bursts with more and more noise
    nuisance: Float32Array  # (any, features): changes that say nothing about the sender
    blurs: dict[int, int]  # for a feature whose variance differs from burst to burst, the column that holds it


def find_strays(features: Float32Array, labels: IntArray) -> BoolArray:
    """Bursts far from the rest of their emitter's in carrier or in shape, or clearly among another emitter's."""

    def by_emitter(values: FloatArray, share: float = 0.5) -> FloatArray:
        return np.array([np.quantile(values[labels == label], share, axis=0) for label in range(labels.max() + 1)])

    medians = by_emitter(features[:, CARRIER:])
    spread = by_emitter(np.abs(features[:, CARRIER:] - medians[labels]), 0.75)
    # The widest emitter sets each unit, since a feature can be constant for the others.
    units = spread.max(axis=0) + np.append(LEAST_CARRIER_SPREAD, np.full(spread.shape[1] - 1, 1e-3))
    points, centres = features[:, CARRIER:] / units, medians / units
    squares = np.vecdot(points, points)[:, None] + np.vecdot(centres, centres) - 2 * points @ centres.T
    distances = np.sqrt(squares.clip(0))
    own = distances[np.arange(len(labels)), labels]
    usual = np.maximum(by_emitter(own)[labels], np.median(own)) + 1e-3
    off_carrier = np.abs(points[:, 0] - centres[labels, 0]) > 2 * STRAY_DISTANCE
    return off_carrier | (own > STRAY_DISTANCE * usual) | (own > 2 * np.maximum(distances.min(axis=1), usual))


def find_misfits(gallery: Gallery, features: Float32Array, labels: IntArray) -> BoolArray:
    """Bursts that score far outside their own emitter, or outside it and much nearer another."""
    own, least = np.zeros((2, len(labels)))
    for part in gallery.in_parts(len(labels)):
        scores = combine(gallery.evidence(features[part]))[:, : len(gallery.names)]  # a stray may be its own mode
        own[part], least[part] = scores[np.arange(len(scores)), labels[part]], scores.min(axis=1)
    usual = float(np.median(own))
    return (own > 2 * STRAY_DISTANCE * usual) | (own > np.maximum(STRAY_DISTANCE * usual, 2 * least))


def _centroids(features: Float32Array, labels: IntArray, classes: int) -> FloatArray:
    sums = np.zeros((classes, features.shape[1]))
    np.add.at(sums, labels, features)
    return sums / np.bincount(labels, minlength=classes)[:, None]


def _whitening(residuals: FloatArray, centroids: FloatArray, nuisance: FloatArray) -> FloatArray:
    """Shrunk Mahalanobis whitening, weighted towards the directions in which emitters are seen to differ."""
    size, freedom = residuals.shape[1], max(1, len(residuals) - len(centroids))
    covariance = residuals.T @ residuals / freedom
    shrinkage = size / (size + freedom)
    covariance = (1 - shrinkage) * covariance + shrinkage * np.diag(np.diag(covariance))
    covariance += nuisance.T @ nuisance / len(nuisance) + (1e-8 if size > 1 else 1e-14) * np.eye(size)
    variances, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(variances)
    spread = (centroids - centroids.mean(axis=0)) @ whitening
    between, directions = np.linalg.eigh(spread.T @ spread / len(centroids))
    between = between.clip(0) + UNSEEN_SPREAD
    return whitening @ directions * np.sqrt(between / (1 + between))


def _geometry(examples: Examples, rows: BoolArray, columns: dict[str, tuple[int, int]]) -> Gallery:
    features, labels, classes = examples.features[rows], examples.labels[rows], len(examples.names)
    centroids = _centroids(features, labels, classes)
    residuals = features - centroids[labels]
    edges = np.cumsum([0, *(stop - start for start, stop in columns.values())])
    transform = np.zeros((features.shape[1], edges[-1]))
    blur = np.zeros_like(transform)
    for (start, stop), edge in zip(columns.values(), edges, strict=False):
        part = np.s_[:, start:stop]
        if start in examples.blurs:
            sources = [examples.blurs[column] for column in range(start, stop)]
            usual = np.median(features[:, sources], axis=0)
            blur[sources, edge + np.arange(stop - start)] = 1 / usual
            block = np.diag((residuals[part] ** 2 * usual / features[:, sources] + 1e-12).mean(axis=0) ** -0.5)
        else:
            block = _whitening(residuals[part], centroids[part], examples.nuisance[part].astype(float))
        transform[start:stop, edge : edge + stop - start] = block
    gallery = _uncalibrated(examples.names, centroids, labels, transform, edges)
    return replace(gallery, blur=blur if examples.blurs else blur[:0])


def _uncalibrated(
    names: list[str], centroids: FloatArray, labels: IntArray, transform: FloatArray, blocks: IntArray
) -> Gallery:
    return Gallery(
        ids=ids_from(centroids),
        names=names,
        centroids=centroids,
        anchors=centroids,
        counts=np.bincount(labels),
        scales=np.ones(len(names)),
        shapes=np.ones(len(names)),
        origin=centroids.mean(axis=0),
        transform=transform,
        blocks=blocks,
        noise_levels=np.zeros(1),
        noise_growth=np.ones((1, len(blocks) - 1)),
    )


def fit_gallery(
    examples: Examples,
    columns: dict[str, tuple[int, int]],
    false_unknown_rate: float,
    carrier_drift: float,
    stack: int = 1,
) -> Gallery:
    """The default rejector. `carrier_drift` is how far, in cycles per sample, a carrier may wander unremarked.

    Each fold is scored by a gallery fitted to the others, so every burst helps to calibrate.
    """
    labels, bursts = examples.labels, np.arange(len(examples.labels))
    versions = np.concatenate([examples.features[None], examples.noisier])
    squares = np.zeros((len(columns), len(labels), len(examples.names)))
    own_noisier = np.zeros((len(versions), len(columns), len(labels)))
    for fold in np.unique(examples.folds):
        held = examples.folds == fold
        gallery = _geometry(examples, ~held, columns)
        squares[:, held] = gallery.evidence(examples.features[held])
        for level, features in enumerate(versions[:, held]):
            own_noisier[level][:, held] = gallery.evidence(features)[:, np.arange(held.sum()), labels[held]]

    # The network has seen the earlier folds, and they are bracketed in time. Both flatter them.
    last = examples.folds == examples.folds.max()
    own = own_noisier[0]
    optimism = np.maximum(np.median(own[:, last], axis=1) / (np.median(own[:, ~last], axis=1) + 1e-12), 1)
    optimism = optimism ** (last.sum() / (last.sum() + FEW_BURSTS))  # from few bursts the ratio is mostly chance
    optimism[0] = 1
    squares[:, ~last] *= optimism[:, None, None]

    gallery = replace(_geometry(examples, np.ones(len(labels), bool), columns), stack=stack)
    usual = np.median(squares[:, bursts, labels], axis=1) + 1e-3
    usual[0] = CARRIER_SLACK * usual[0] + (2 * carrier_drift * gallery.transform[CARRIER, 0]) ** 2
    usual[-1] *= ECHOED_EMBEDDING_SLACK if examples.blurs else 1
    own_noisier[:, 0] += usual[0] / CARRIER_SLACK  # noise matters to the carrier only once it rivals drift
    gallery = _with_noise_allowance(gallery, versions[:, :, NOISE], np.median(own_noisier, axis=2))
    squares /= usual[:, None, None] * gallery.growth(examples.features[:, NOISE]) ** gallery.allowance

    spread = combine(squares[:, bursts, labels])
    if np.median(spread) < 1e-3:
        raise InputError("each emitter's bursts are copies of one another, so their spread cannot be learned")
    medians = np.array([np.median(spread[labels == label]) for label in range(len(examples.names))])
    scales = (medians / np.median(spread)).clip(0.1) ** (OWN_SPREAD * gallery.counts / (gallery.counts + FEW_BURSTS))
    gallery = replace(
        gallery, scales=scales, transform=gallery.transform / np.repeat(np.sqrt(usual), np.diff(gallery.blocks))
    )
    scores = combine(squares / scales**2).min(axis=1)
    gallery = calibrated(gallery, scores, false_unknown_rate, CAUTION)
    if examples.blurs:
        return gallery  # one room's echoes would pass for modes
    for fold in np.unique(examples.folds):
        held = examples.folds == fold
        others = with_modes(gallery, examples.features[~held], labels[~held])
        to_modes = combine(others.evidence(examples.features[held]))[:, len(examples.names) :]
        scores[held] = np.minimum(scores[held], to_modes.min(axis=1, initial=np.inf))
    return calibrated(with_modes(gallery, examples.features, labels), scores, false_unknown_rate, CAUTION)


def _with_noise_allowance(gallery: Gallery, noise: FloatArray, squares: FloatArray) -> Gallery:
    """Shapes of the measured noise and of the usual squared distance: (levels, bursts), (levels, blocks)."""
    levels = np.maximum.accumulate(np.median(noise, axis=1)) * (1 + 1e-6 * np.arange(len(noise))) + 1e-12
    growth = np.maximum.accumulate((squares + 1e-12) / (squares[0] + 1e-12))
    most = MAX_GROWTH if gallery.stack == 1 else MAX_STACKED_GROWTH
    reach = np.exp(np.interp(np.log(most), np.log(growth[:, 1:]).mean(axis=1), np.log(levels)))
    high = float(np.quantile(noise[0], 0.95))
    limit = min(max(reach, 2 * high), max(MAX_NOISE, 1.2 * high))
    return replace(gallery, noise_levels=levels, noise_growth=growth, noise_fading=1.3 * high, noise_limit=float(limit))


def calibrated(gallery: Gallery, scores: FloatArray, false_unknown_rate: float, caution: float = 0.0) -> Gallery:
    """Fit the tail of held-out scores. `caution` widens it for few bursts, which have seen little of the future."""
    shape, scale = fit_weibull(scores)
    scale *= 1 + caution / len(scores)
    threshold = weibull_quantile(shape, scale, false_unknown_rate)
    return replace(gallery, weibull_shape=shape, weibull_scale=scale, threshold=threshold)


def fit_paper_gallery(names: list[str], features: Float32Array, labels: IntArray, columns: tuple[int, int]) -> Gallery:
    """The paper's OC module: Euclidean distance to each centroid, and a Weibull tail for each emitter."""
    centroids = _centroids(features, labels, len(names))
    transform = np.eye(features.shape[1])[:, slice(*columns)]
    distances = np.linalg.norm((features - centroids[labels]) @ transform, axis=1)
    shapes, scales = np.array([fit_weibull(distances[labels == label]) for label in range(len(names))]).T
    gallery = _uncalibrated(names, centroids, labels, transform, np.array([0, transform.shape[1]]))
    return replace(gallery, scales=scales, shapes=shapes / np.median(shapes))
