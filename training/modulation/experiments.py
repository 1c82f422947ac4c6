"""The PSO-SVM paper's experiments, on simulated signals."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_curve
from sklearn.tree import DecisionTreeClassifier

from ...signals.arrays import Complex64Array, Float32Array, FloatArray, IntArray
from ...signals.cyclic.features import analyse
from ...signals.cyclic.framing import alike, framed
from ...signals.cyclic.rows import phasors
from .. import plots
from ..tables import write_table
from .cnn import fit_cnn
from .fitting import BOX, cross_validation, fit_svm, min_max
from .search import grid_search, particle_swarm, random_search
from .simulated import SETS, plain_burst

SNRS_DB = (-10, -5, 0, 5, 10, 15)
SEARCHES = {"PSO": particle_swarm, "grid": grid_search, "random": random_search}
SEARCH_REPEATS = 3


class Part(NamedTuple):
    frames: Complex64Array  # with the band centred, which spares the CNN from learning every carrier
    features: Float32Array
    labels: IntArray
    snr_db: FloatArray


def _simulate(names: Sequence[str], count: int, rng: np.random.Generator) -> Part:
    """`count` bursts of each class at each SNR."""
    plan = [(label, snr_db) for _ in range(count) for snr_db in SNRS_DB for label in range(len(names))]
    frames, features = [], []
    for _, batch in alike([framed(plain_burst(names[label], rng, snr_db).samples) for label, snr_db in plan]):
        analysis = analyse(batch)
        frames.append(batch * phasors(-analysis.found.centre, batch.shape[1]))
        features.append(analysis.features)
    labels, snr_db = np.array(plan).T
    return Part(np.concatenate(frames), np.concatenate(features), labels.copy(), snr_db.astype(float))


def _svm_scores(train: Part, test: Part, position: FloatArray) -> FloatArray:
    return fit_svm(train.features, train.labels, *(10**position).tolist()).margins(test.features)


def _one_set(name: str, out: Path, count: int, epochs: int, seed: int) -> None:
    def table(title: str, rows: list[dict[str, Any]], x: str | None = None, y: Sequence[str] = ()) -> None:
        write_table(out / f"{name}-{title}", [{**row, "data": "simulated"} for row in rows], x, y)

    rng = np.random.default_rng([9, seed])
    train, test = _simulate(SETS[name], count, rng), _simulate(SETS[name], -(-count // 2), rng)
    fitness, searches, convergence, scores = cross_validation(train.features, train.labels), [], [], {}
    for method, search in SEARCHES.items():
        runs = [search(fitness, BOX, rng) for _ in range(SEARCH_REPEATS)]
        margins = [_svm_scores(train, test, run.best) for run in runs]
        curve = np.mean([run.curve for run in runs], axis=0).tolist()
        accuracy = float(np.mean([own.argmax(axis=1) == test.labels for own in margins]))
        searches.append({"method": method, "trials": len(curve), "cross_validated": curve[-1], "accuracy": accuracy})
        convergence += [{"method": method, "trial": n, "loss": 1 - own} for n, own in enumerate(curve, 1)]
        scores.setdefault("PSO-SVM", margins[0])
    table("searches", searches)
    table("convergence", convergence, "trial", ["loss"])

    low, span = min_max(train.features)
    usual_gamma = 1 / (len(low) * ((train.features - low) / span).var())  # scikit-learn's default
    scores["SVM"] = _svm_scores(train, test, np.log10([1, usual_gamma]))
    tree = DecisionTreeClassifier(min_samples_leaf=5, random_state=seed).fit(train.features, train.labels)
    scores["decision tree"] = np.array(tree.predict_proba(test.features))
    network, losses = fit_cnn(train.frames, train.labels, epochs, seed)
    scores["CNN"] = network(test.frames)
    table("cnn", [{"method": "CNN", "epoch": n, "loss": own} for n, own in enumerate(losses, 1)], "epoch", ["loss"])

    right = {method: own.argmax(axis=1) == test.labels for method, own in scores.items()}
    rows = [
        {"method": method, "snr_db": snr_db, "accuracy": own[test.snr_db == snr_db].mean()}
        for method, own in right.items()
        for snr_db in SNRS_DB
    ]
    table("snr", rows, "snr_db", ["accuracy"])
    by_class = {
        method: {kind: own[test.labels == label].mean() for label, kind in enumerate(SETS[name])}
        for method, own in right.items()
    }
    table("classes", [{"method": method, **own, "all": right[method].mean()} for method, own in by_class.items()])
    truth = np.eye(len(SETS[name]))[test.labels].ravel()
    series: dict[str, Any] = {m: precision_recall_curve(truth, own.ravel())[1::-1] for m, own in scores.items()}
    plots.save(plots.curves(series, "recall", "precision"), out / f"{name}-precision-recall.png")


def run_experiments(out: Path, count: int, epochs: int, seed: int, progress: Callable[[str, int, int], None]) -> None:
    """Figures 5 to 8, for the two five-class sets and the field set. Every method is trained over all the SNRs."""
    for done, name in enumerate(SETS):
        progress(f"set {name}", done, len(SETS))
        _one_set(name, out, count, epochs, seed)
