"""The PSO-SVM: min-max scaling, and an RBF SVM whose penalty and kernel width a particle swarm chooses."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from ...models.modulation import JAMMED, UNKNOWN, ModulationModel
from ...models.novelty import Novelty
from ...models.svm import Svm
from ...signals.arrays import Float32Array, FloatArray, IntArray
from ...signals.errors import InputError
from .search import PARTICLES, ROUNDS, Fitness, particle_swarm

BOX = np.array([[-1.0, -2.5], [3.5, 1.0]])  # log10 of the penalty and of gamma
FOLDS = 3
MOST_SEARCHED = 6000  # examples that each trial of the search is cross-validated on
MIN_EXAMPLES = 10
CLUSTERS = 4
CLUSTER_EXAMPLES = 150
LEAST_VARIANCE = 1e-3  # of a scaled feature
FAMILIAR = 0.998  # of a class's held-out examples


def min_max(features: Float32Array) -> tuple[Float32Array, Float32Array]:
    return features.min(axis=0), np.ptp(features, axis=0).clip(1e-3)


def _places(labels: IntArray) -> IntArray:
    """Each example's place among those of its class."""
    places = np.zeros(len(labels), int)
    for label in np.unique(labels):
        places[labels == label] = np.arange((labels == label).sum())
    return places


def cross_validation(features: Float32Array, labels: IntArray) -> Fitness:
    """Accuracy as a function of log10 penalty and log10 gamma. Each class's folds are consecutive in time."""
    low, span = min_max(features)
    places, counts = _places(labels), np.bincount(labels)[labels]
    rows = (places % -(-len(labels) // MOST_SEARCHED) == 0) | (counts < MIN_EXAMPLES * len(labels) / MOST_SEARCHED)
    points, labels, folds = ((features - low) / span)[rows], labels[rows], (places * FOLDS // counts)[rows]
    squares = np.vecdot(points, points)[:, None] + np.vecdot(points, points) - 2 * points @ points.T

    def fitness(position: FloatArray) -> float:
        kernel, right = np.exp(np.float32(-(10 ** position[1])) * squares), 0
        for fold in range(FOLDS):
            held = folds == fold
            machine = SVC(C=10 ** position[0], kernel="precomputed").fit(kernel[~held][:, ~held], labels[~held])
            right += int((machine.predict(kernel[held][:, ~held]) == labels[held]).sum())
        return right / len(labels)

    return fitness


def fit_svm(features: Float32Array, labels: IntArray, penalty: float, gamma: float) -> Svm:
    low, span = min_max(features)
    points = ((features - low) / span).astype(np.float16)  # as they are stored
    machine: Any = SVC(C=penalty, gamma=gamma, cache_size=500).fit(points.astype(float), labels)  # pyright: ignore
    sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn turns LIBSVM's answer round for two classes
    weights, intercepts = ((sign * own).astype(np.float32) for own in (machine.dual_coef_, machine.intercept_))
    return Svm(low, span, points[machine.support_], machine.n_support_, weights, intercepts, gamma)


def _calibration(features: Float32Array, labels: IntArray, penalty: float, gamma: float) -> list[float]:
    """On each class's last third, with a machine that has not seen it. Platt's soft targets rule out certainty."""
    held = _places(labels) * FOLDS // np.bincount(labels)[labels] == FOLDS - 1
    svm = fit_svm(features[~held], labels[~held], penalty, gamma)
    margins = np.concatenate([svm.margins(part) for part in np.array_split(features[held], held.sum() // 1000 + 1)])
    right = margins.argmax(axis=1) == labels[held]
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
    curve: Any = LogisticRegression().fit(
        np.tile(margins.max(axis=1), 2)[:, None], np.repeat([1, 0], len(right)), np.r_[targets, 1 - targets]
    )
    return [float(curve.coef_[0, 0]), float(curve.intercept_[0])]


def _fit_novelty(points: Float32Array, labels: IntArray, classes: list[str]) -> Novelty:
    """Each class's last third, which its clusters have not seen, sets its limit."""
    size = points.shape[1]
    centres = np.zeros((len(classes), CLUSTERS, size), np.float32)
    whitening, limits = np.zeros((*centres.shape, size), np.float16), np.ones(len(classes), np.float32)
    for label, name in enumerate(classes):
        if name in (UNKNOWN, JAMMED):
            continue
        seen, held = np.split(examples := points[labels == label], [2 * len(examples) // 3])
        count = int(np.clip(len(np.unique(seen, axis=0)) // CLUSTER_EXAMPLES, 1, CLUSTERS))
        members = KMeans(count, random_state=0).fit_predict(seen)
        for cluster in range(CLUSTERS):
            part = seen[members == cluster % count].astype(float)
            covariance = np.cov(part.T, bias=True) + LEAST_VARIANCE * np.eye(size)
            centres[label, cluster] = part.mean(axis=0)
            whitening[label, cluster] = np.linalg.cholesky(np.linalg.inv(covariance))
        distances = Novelty(centres, whitening, limits).distances(held, label)
        limits[label] = np.quantile(distances, FAMILIAR) * (1 + 20 / len(held))
    return Novelty(centres, whitening, limits)


def fit_model(
    features: Float32Array,
    names: np.ndarray,
    seed: int = 0,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> ModulationModel:
    counts = Counter(names.tolist())
    if counts[JAMMED] < MIN_EXAMPLES:
        features, names = features[names != JAMMED], names[names != JAMMED]
        del counts[JAMMED]
    if len(counts.keys() - {JAMMED}) < 2 or min(counts.values()) < MIN_EXAMPLES:
        found = ", ".join(f"{name} {count}" for name, count in counts.items() if name != JAMMED)
        raise InputError(f"training needs two classes or more, with {MIN_EXAMPLES} bursts each; there are: {found}")
    classes, labels = np.unique(names, return_inverse=True)
    accuracy, trials = cross_validation(features, labels), iter(range(1, PARTICLES * ROUNDS + 1))

    def fitness(position: FloatArray) -> float:
        progress("searching", next(trials), PARTICLES * ROUNDS)
        return accuracy(position)

    searched = particle_swarm(fitness, BOX, np.random.default_rng(seed))
    penalty, gamma = (10**searched.best).tolist()
    svm = fit_svm(features, labels, penalty, gamma)
    report = {"seed": seed, "examples": dict(counts), "penalty": penalty, "cross_validated": searched.curve[-1]}
    novelty = _fit_novelty(svm.scaled(features), labels, classes.tolist())
    return ModulationModel(classes.tolist(), svm, novelty, report, _calibration(features, labels, penalty, gamma))
