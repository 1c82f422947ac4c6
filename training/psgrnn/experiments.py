"""The paper's experiments, each with the default method beside PSGRNN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from ...models.classifier import burst_features
from ...models.network.fingerprinter import Fingerprinter
from ...signals.arrays import group_means
from ...signals.errors import InputError
from ...signals.formats.files import naming
from .. import plots
from ..dataset import Dataset, Piece, build_dataset
from ..evaluation import Evaluation, evaluate
from ..loop import Run
from ..public import pickled_pieces
from ..simulated import SIZES, simulated_pieces, simulated_task
from ..tables import write_table
from ..trainer import Trained, features_of, known_logits, train
from .method import Recipe

FALSE_UNKNOWN_RATE = 0.1  # the paper's
ABLATIONS: dict[str, dict[str, Any]] = {
    "PSGRNN": {},
    "without SG": {"generator": False},
    "without class loss": {"class_loss": False},
    "without LT block": {"complex_valued": False},
}
FIGURES = ("known_accuracy", "unknown_accuracy", "average_accuracy", "false_unknown_rate", "auroc")

Row = dict[str, Any]


@dataclass(frozen=True)
class Lab:
    out: Path
    run: Run
    recipe: Recipe
    wisig: Path | None

    def fresh_run(self) -> Run:
        return replace(self.run, curves={})

    def both(self, data: Dataset) -> dict[str, Trained]:
        recipes = {"PSGRNN": self.recipe, "default": None}
        return {name: train(data, self.fresh_run(), FALSE_UNKNOWN_RATE, recipe) for name, recipe in recipes.items()}

    def table(self, name: str, rows: Sequence[Row], x: str | None = None, y: Sequence[str] = ()) -> None:
        size = {"width": self.recipe.width, "epochs": self.recipe.epochs}
        facts = {"data": "real" if self.wisig else "simulated", **size}
        write_table(self.out / name, [{**row, **facts} for row in rows], x, y)


def _score(trained: Trained, data: Dataset) -> Evaluation:
    return evaluate(trained, trained.gallery, data)


def _row(method: str, result: Evaluation, **condition: Any) -> Row:
    figures = result.figures()
    return {"method": method, **condition, **{name: figures[name] for name in FIGURES}}


def _softmax_accuracy(module: Fingerprinter, softmax: nn.Module, known: Dataset) -> float:
    features = group_means(features_of(module, known.windows.samples), known.windows.counts)
    logits = known_logits(softmax, features[:, slice(*module.columns["network"])], len(known.names))
    return float(np.mean(logits.argmax(axis=1) == known.labels))


def ablations(lab: Lab) -> None:
    """Figures 3 to 5 and Table 5: convergence, softmax against the rejector, 1 to 10 strangers, the feature space."""
    lab = replace(lab, wisig=None)
    training, test = simulated_task("adsb", lab.run.seed)
    known = test.only(training.names)
    convergence, table5, strangers = [], [], []
    for method, switches in [*ABLATIONS.items(), ("default", None)]:
        run, accuracies = lab.fresh_run(), []
        trained = train(
            training,
            run,
            FALSE_UNKNOWN_RATE,
            None if switches is None else replace(lab.recipe, **switches),
            after_epoch=lambda module, softmax, own=accuracies: own.append(_softmax_accuracy(module, softmax, known)),
        )
        steps = enumerate(zip(run.curves["loss"], accuracies, strict=False), 1)
        convergence += [
            {"method": method, "epoch": n, "loss": loss, "softmax_accuracy": own} for n, (loss, own) in steps
        ]
        softmax = trained.softmax and _softmax_accuracy(trained.module, trained.softmax, known)
        table5.append(_row(method, _score(trained, test), softmax_accuracy=softmax))
        for count in range(1, SIZES["adsb"][1] + 1):
            strangers.append(
                _row(method, _score(trained, test.only(test.names[: len(known.names) + count])), strangers=count)
            )
        lab.table("table5", table5)
        points = trained.gallery.model.project(burst_features(trained, test.windows))
        picture = plots.feature_space(points, _score(trained, test).outcomes.truth, known.names)
        plots.save(picture, lab.out / f"feature-space-{method.replace(' ', '-')}.png")
    lab.table("convergence", convergence, "epoch", ["loss", "softmax_accuracy"])
    lab.table("strangers", strangers, "strangers", ["unknown_accuracy", "average_accuracy"])


def snr(lab: Lab) -> None:
    """Figure 6b. Both methods are trained and tested at each SNR."""
    lab, rows = replace(lab, wisig=None), []
    for snr_db in (5, 10, 15, 20):
        training = build_dataset(simulated_pieces("adsb", lab.run.seed, test=False, snr_db=snr_db))
        test = build_dataset(simulated_pieces("adsb", lab.run.seed, True, snr_db=snr_db), training.profile)
        rows += [_row(method, _score(trained, test), snr_db=snr_db) for method, trained in lab.both(training).items()]
    lab.table("snr", rows, "snr_db", ["average_accuracy"])


def _table6(lab: Lab, varied: str, fixed: str) -> None:
    """Train four transmitters on the first receiver and day; test six as one of the two changes."""
    if lab.wisig:
        with naming(lab.wisig):
            pieces = pickled_pieces(lab.wisig)
        emitters = list(dict.fromkeys(piece.emitter for piece in pieces))[:6]
        pieces = [piece for piece in pieces if piece.emitter in emitters]
        home = build_dataset([p for p in pieces if (p.day, p.receiver) == (pieces[0].day, pieces[0].receiver)])
        training, at_home = home.take(home.time_shares() < 0.8).only(emitters[:4]), home.take(home.time_shares() >= 0.8)
    else:
        training, at_home = simulated_task("wifi", lab.run.seed)
        where: dict[str, Any] = {f"{varied}s": range(4 if varied == "day" else 12)}
        pieces = simulated_pieces("wifi", lab.run.seed, test=True, **where)
    by_place: dict[str, list[Piece]] = {}
    for piece in pieces:
        if getattr(piece, fixed) == getattr(pieces[0], fixed):
            by_place.setdefault(getattr(piece, varied), []).append(piece)
    tests = [at_home, *(build_dataset(own, training.profile, training.band) for own in list(by_place.values())[1:])]
    rows = [
        _row(method, _score(trained, test), **{varied: number})
        for method, trained in lab.both(training).items()
        for number, test in enumerate(tests, 1)
    ]
    lab.table(f"{varied}s", rows, varied, ["known_accuracy", "unknown_accuracy"])


def experiment_named(name: str) -> Callable[[Lab], None]:
    experiments: dict[str, Callable[[Lab], None]] = {
        "ablations": ablations,
        "snr": snr,
        "days": lambda lab: _table6(lab, "day", "receiver"),
        "receivers": lambda lab: _table6(lab, "receiver", "day"),
    }
    if name not in experiments:
        raise InputError(f"unknown experiment {name!r}; choose from {', '.join(experiments)}, modulation")
    return experiments[name]
