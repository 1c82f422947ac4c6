"""Fitting the model and a gallery to features, with the threshold set on bursts that the fit has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from ...signals.arrays import BoolArray, Float32Array, FloatArray, IntArray
from ...signals.errors import InputError
from .format_1 import NO_CARRIER
from .gallery import Gallery, ids_from
from .model import CARRIER, KEYING_TOLERANCE, NOISE, TAIL, TEMPERATURE_PPM, Model, score_of
from .templates import Template, between_of, carrier_statistics, deviation_of
from .weibull import fit_weibull, weibull_quantile

FOLDS = 4  # consecutive in time; the network never trains on the last
UNSEEN = 0.5  # the variance between strangers, against that within one, where the known emitters do not differ
MAX_GROWTH = 4.0  # of the variance, beyond which a burst is too weak to judge
MAX_NOISE = 0.4  # of a window's power
MAX_COMPARED = 64
WRONG_NAMES = 0.01  # the share of bursts that may be taken for another known emitter's
STRAY = 4.6  # nats: a hundred to one
FEW_BURSTS = 10  # from so many, an estimate counts half


@dataclass(frozen=True)
class Examples:
    """Features of labelled bursts, each shaped (bursts, features) unless noted."""

    names: list[str]
    labels: IntArray  # (bursts,)
    folds: IntArray  # (bursts,)
    features: Float32Array
    nuisance: FloatArray  # (any, features): changes that say nothing of the sender, such as a session's
    columns: dict[str, tuple[int, int]]  # of each block
    blurs: dict[int, int]  # for a feature whose variance differs from burst to burst, the column that holds it
    ppm: float
    stack: int = 1


def find_strays(examples: Examples) -> BoolArray:
    """Bursts that are far from their own emitter, past where temperature takes a carrier, or much nearer another."""
    squares, labels = _held_out(examples)[0], examples.labels
    own, centres = squares[:, np.arange(len(labels)), labels], _uncalibrated(examples, labels >= 0).centres.take(labels)
    moved = np.abs(centres.offsets(examples.features[:, CARRIER])) - TEMPERATURE_PPM * examples.ppm
    elsewhere = score_of(own) - score_of(squares).min(axis=1)
    return (moved > TAIL * centres.spreads) | (score_of(own) > STRAY * len(own)) | (elsewhere > STRAY)


def _plda(residuals: FloatArray, centroids: FloatArray, nuisance: FloatArray) -> FloatArray:
    """Whitens burst noise and sessions, and weighs each direction by b / (1 + b), as PLDA's likelihood ratio does.

    b is the variance between emitters in that direction. The covariance is shrunk towards its diagonal.
    """
    size, freedom = residuals.shape[1], max(1, len(residuals) - len(centroids))
    within = residuals.T @ residuals / freedom
    within += size / (size + freedom) * (np.diag(np.diag(within)) - within)
    variances, axes = np.linalg.eigh(within + nuisance.T @ nuisance / len(nuisance) + 1e-8 * np.eye(size))
    whitening = axes / np.sqrt(variances)
    spread = (centroids - centroids.mean(axis=0)) @ whitening
    between, directions = np.linalg.eigh(spread.T @ spread / len(centroids))
    between = between.clip(0) + UNSEEN
    return whitening @ directions * np.sqrt(between / (1 + between))


def _uncalibrated(examples: Examples, rows: BoolArray) -> Gallery:
    features, labels = examples.features[rows].astype(float), examples.labels[rows]
    members = [np.flatnonzero(labels == label) for label in range(len(examples.names))]
    centroids = np.array([_trimmed_mean(features[sent]) for sent in members])
    residuals = features - centroids[labels]
    edges = np.cumsum([0, *(stop - start for start, stop in examples.columns.values())])
    transform, blur = np.zeros((2, features.shape[1], edges[-1]))
    for (name, (start, stop)), edge in zip(examples.columns.items(), edges, strict=False):
        part = np.s_[:, start:stop]
        if name == "keying":
            variances = [deviation_of(column) ** 2 + KEYING_TOLERANCE**2 for column in residuals[part].T]
            block = np.diag(1 / np.sqrt((stop - start) * np.array(variances)))
        elif start in examples.blurs:
            sources = [examples.blurs[column] for column in range(start, stop)]
            usual = np.median(features[:, sources], axis=0)
            blur[sources, edge + np.arange(stop - start)] = 1 / usual
            block = np.diag((residuals[part] ** 2 * usual / features[:, sources] + 1e-12).mean(axis=0) ** -0.5)
        else:
            block = _plda(residuals[part], centroids[part], examples.nuisance[part])
        transform[start:stop, edge : edge + stop - start] = block
    carriers = [carrier_statistics(features[sent, CARRIER], examples.ppm) for sent in members]
    model = replace(
        _noiseless(centroids, transform, edges, list(examples.columns), examples.ppm),
        jitter=float(np.median([deviation_of(np.diff(offsets, append=0)) for _, offsets, _ in carriers])) / 2**0.5,
        stack=examples.stack,
        blur=blur if examples.blurs else np.zeros((0, 0)),
    )
    centroids[:, CARRIER] = [centre for centre, _, _ in carriers]
    templates = [
        Template(
            centroid, centroid, len(sent), np.ones(len(edges) - 1), float(model.spread_of(deviation_of(offsets))), hop
        )
        for centroid, sent, (_, offsets, hop) in zip(centroids, members, carriers, strict=True)
    ]
    return Gallery.empty(model).with_templates(ids_from(centroids), examples.names, templates)


def _trimmed_mean(rows: FloatArray) -> FloatArray:
    trim = (len(rows) + 4) // 8
    return np.sort(rows, axis=0)[trim : len(rows) - trim].mean(axis=0)


def _noiseless(centroids: FloatArray, transform: FloatArray, blocks: IntArray, names: list[str], ppm: float) -> Model:
    return Model(
        origin=centroids.mean(axis=0),
        transform=transform,
        blocks=blocks,
        block_names=names,
        between=between_of(centroids @ transform, blocks),
        ppm=ppm,
        noise_levels=np.ones(1),
        noise_variances=np.zeros((1, 1 + transform.shape[1])),
    )


def _held_out(examples: Examples) -> tuple[FloatArray, FloatArray]:
    """Squared distances of each fold to a gallery fitted to the others, and the unit that makes the usual one 1.

    Shapes: (1 + blocks, bursts, emitters), (1 + blocks,).
    """
    labels, index = examples.labels, np.arange(len(examples.labels))
    squares = np.zeros((1 + len(examples.columns), len(labels), len(examples.names)), np.float32)
    for fold in np.unique(examples.folds):
        held = examples.folds == fold
        gallery = _uncalibrated(examples, ~held)
        squares[:, held] = gallery.squares(gallery.model.read(examples.features[held]))

    # The network has seen the earlier folds, and they are bracketed in time. Both flatter them.
    learnt = np.array([False, *(name != "keying" for name in examples.columns)])
    last, own = examples.folds == examples.folds.max(), squares[:, index, labels]
    optimism = np.maximum(np.median(own[:, last], axis=1) / (np.median(own[:, ~last], axis=1) + 1e-12), 1)
    squares[:, ~last] *= (optimism ** (learnt * last.sum() / (last.sum() + FEW_BURSTS)))[:, None, None]
    usual = np.where(learnt, np.median(squares[:, index, labels], axis=1), 1)
    if usual.min() < 1e-4:
        raise InputError("each emitter's bursts are copies of one another, so their spread cannot be learned")
    return np.divide(squares, usual[:, None, None], out=squares), usual


def fit_gallery(examples: Examples, noisier: Float32Array, false_unknown_rate: float) -> tuple[Gallery, FloatArray]:
    """The default rejector, and each burst's held-out score against each emitter.

    `noisier` holds the same bursts with more and more noise, shaped (levels, bursts, features).
    """
    (squares, usual), labels = _held_out(examples), examples.labels
    gallery = _uncalibrated(examples, np.ones(len(labels), bool))
    blocks = gallery.model.blocks
    transform = gallery.model.transform / np.repeat(np.sqrt(usual[1:]), np.diff(blocks))
    model = replace(gallery.model, transform=transform, between=between_of(gallery.centroids @ transform, blocks))
    gallery = replace(gallery, model=_with_noise(model, examples, noisier, gallery))
    # What noise adds is known only now, so the held-out distances are shrunk by as much as the fitted ones are.
    noiseless, allowing = (each.read(examples.features) for each in (model, gallery.model))
    points = gallery.centres.points[labels]
    squares[1:] *= (model.shape_squares(allowing, points) / (model.shape_squares(noiseless, points) + 1e-12)).T[
        ..., None
    ]
    scores = score_of(squares)
    gallery = calibrated(gallery, scores.min(axis=1), false_unknown_rate)

    costs = scores + gallery.centres.breadths()
    behind = costs[np.arange(len(labels)), labels] - costs.min(axis=1)
    margin = max(gallery.margin, float(np.quantile(behind, 1 - WRONG_NAMES)))
    model = replace(gallery.model, noise_limit=_noise_limit(gallery, examples.features))
    return replace(gallery, model=model, margin=margin), scores


def _with_noise(model: Model, examples: Examples, noisier: Float32Array, gallery: Gallery) -> Model:
    """Learn what added noise does to each dimension."""
    versions = np.concatenate([examples.features[None], noisier]).astype(float)
    levels = np.maximum.accumulate(np.median(versions[:, :, NOISE], axis=1)) * (1 + 1e-6 * np.arange(len(versions)))
    readings = model.read(examples.features)
    residuals = (readings.points - model.project(gallery.centroids)[examples.labels]) ** 2 * readings.precisions
    # A block's usual squared distance of 1 is shared among its dimensions in proportion to their scatter.
    shares = residuals.mean(axis=0) + 1e-12
    shares /= np.repeat(np.add.reduceat(shares, model.blocks[:-1]), np.diff(model.blocks))
    changes = versions - versions[0]
    carrier = [deviation_of(change[:, CARRIER]) ** 2 for change in changes]
    shape = [((change @ model.transform) ** 2 * readings.precisions).mean(axis=0) / shares for change in changes]
    added = np.maximum.accumulate(np.c_[carrier, shape])
    return replace(model, noise_levels=levels + 1e-12, noise_variances=added)


def _noise_limit(gallery: Gallery, features: Float32Array) -> float:
    """As far as noise hardly blurs the shape, or further while it leaves the usual emitter well clear of the next."""
    model, centroids = gallery.model, gallery.centroids[:: -(-len(gallery.ids) // MAX_COMPARED)].copy()
    levels = np.geomspace(model.noise_levels[0], model.noise_levels[-1], 40)
    usable = np.zeros(len(levels), bool)
    for index, level in enumerate(levels):
        centroids[:, NOISE] = level
        readings = model.read(centroids)
        scores = np.sort(score_of(gallery.squares(readings)), axis=1)
        clear = len(centroids) > 1 and np.median(scores[:, 1]) > 2 * gallery.threshold
        usable[index] = clear or np.median(readings.precisions) * MAX_GROWTH > 1
    reach, high = levels[max(0, usable.cumprod().sum() - 1)], float(np.quantile(features[:, NOISE], 0.95))
    return float(min(max(reach, 2 * high), max(MAX_NOISE / model.stack, 1.2 * high)))


def calibrated(gallery: Gallery, scores: FloatArray, false_unknown_rate: float) -> Gallery:
    """Fit the tail of held-out scores, which is widened for few bursts, as they have seen little of the future."""
    shape, scale = fit_weibull(scores)
    scale *= 1 + 1 / len(scores)
    threshold = weibull_quantile(shape, scale, false_unknown_rate)
    return replace(gallery, weibull_shape=shape, weibull_scale=scale, threshold=threshold)


def fit_paper_gallery(
    names: list[str], features: Float32Array, labels: IntArray, columns: tuple[int, int], ppm: float
) -> Gallery:
    """The paper's OC module: Euclidean distance to each centroid, and a Weibull tail for each emitter."""
    centroids = np.array([features[labels == label].mean(axis=0, dtype=float) for label in range(len(names))])
    transform = np.eye(features.shape[1])[:, slice(*columns)]
    distances = np.linalg.norm((features - centroids[labels]) @ transform, axis=1)
    shapes, scales = np.array([fit_weibull(distances[labels == label]) for label in range(len(names))]).T
    usual = float(np.median(scales))
    model = _noiseless(centroids, transform / usual, np.array([0, transform.shape[1]]), ["network"], ppm)
    templates = [
        Template(centroid, centroid, int(count), np.array([(scale / usual) ** 2]), NO_CARRIER, 0.0)
        for centroid, count, scale in zip(centroids, np.bincount(labels), scales, strict=True)
    ]
    gallery = Gallery.empty(model).with_templates(ids_from(centroids), names, templates)
    return replace(gallery, shapes=shapes / np.median(shapes), margin=0.0)
