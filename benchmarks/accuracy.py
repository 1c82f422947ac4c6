"""Open-set accuracy of the default method, PSGRNN and their rivals.

    python benchmarks/accuracy.py [--tasks ble,adsb] [--methods default,psgrnn] [--device cuda] [--dev]

Each result is kept in results/accuracy, so a run can be stopped, continued, or shared among processes.
"""

import argparse
import json
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from rivals import RIVALS
from tasks import COUNTS, task, trained_on

from emitterwatch.models.scoring.weibull import weibull_quantile
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.training.evaluation import evaluate
from emitterwatch.training.loop import Run
from emitterwatch.training.metrics import UNKNOWN, Outcomes
from emitterwatch.training.psgrnn.method import Recipe
from emitterwatch.training.trainer import train, without_strays

# Quarter width, and epochs by which the training loss has levelled off. An sl109h burst has 128 windows.
EPOCHS = {"ble": 150, "sl109h": 12, "sl109h-any-carrier": 12, "adsb": 30, "wifi": 80}
COLUMNS = ("auroc", "missed_at_5_percent", "false_unknown_rate", "nearest_accuracy", "average_accuracy", "seconds")


def measure(name, index, method, run, options):
    training, test = task(name, index, options.dev, whole_band=method != "default")
    recipe = Recipe(options.width, options.epochs or EPOCHS[name])
    if method not in RIVALS:
        trained = train(training, run, paper=recipe) if method == "psgrnn" else trained_on(name, index, options.dev)[0]
        figures = evaluate(trained, trained.gallery, test).figures()
        threshold = weibull_quantile(trained.gallery.weibull_shape, trained.gallery.weibull_scale, 0.1)
        as_in_the_paper = evaluate(trained, replace(trained.gallery, threshold=threshold), test).figures()
        more = {"average_accuracy_at_10_percent": as_in_the_paper["average_accuracy"], "loss": run.curves.get("loss")}
        return {method: figures | more}

    training, test = without_strays(training, run.device)[0], test.take(test.windows.counts > 0)
    early = training.time_shares() < 0.75
    truth = np.array([training.names.index(name) if name in training.names else UNKNOWN for name in test.emitters])
    results = {}
    for rival, (held, (nearest, scores)) in RIVALS[method](
        training.take(early), [training.take(~early), test], recipe, run
    ).items():
        predicted = np.where(scores > np.quantile(held[1], 0.95), UNKNOWN, nearest)
        results[rival] = Outcomes(truth, predicted, nearest, scores).figures()
    return results


def table(folder):
    results = defaultdict(dict)
    for path in sorted(folder.glob("*.json")):
        name, index, _ = path.stem.split("_")
        for method, figures in json.loads(path.read_text()).items():
            results[name, method][int(index)] = figures
    print("| Task | Method | Runs |", " | ".join(COLUMNS), "| default on the same runs: auroc, missed |")
    for (name, method), runs in results.items():
        means = [f"{np.mean([figures[column] for figures in runs.values()]):.4f}" for column in COLUMNS]
        same = [figures for index, figures in results.get((name, "default"), {}).items() if index in runs]
        beside = ", ".join(f"{np.mean([figures[column] for figures in same]):.4f}" for column in COLUMNS[:2] if same)
        print(f"| {name} | {method} | {len(runs)} |", " | ".join(means), f"| {beside} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", default=",".join(COUNTS))
    parser.add_argument("--methods", default=",".join(["default", "psgrnn", *RIVALS]))
    parser.add_argument("--only", help="partitions or seeds, such as 0,8")
    parser.add_argument("--width", type=float, default=Recipe.width)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dev", action="store_true", help="use no test data, for tuning")
    parser.add_argument("--out", type=Path, default=Path("results/accuracy"))
    options = parser.parse_args()
    folder = options.out.with_name(options.out.name + "-dev") if options.dev else options.out
    folder.mkdir(parents=True, exist_ok=True)
    reuse_freed_memory(1_000_000_000)
    torch.set_num_threads(1)
    for method in filter(None, options.methods.split(",")):
        for name in options.tasks.split(","):
            step = 8 if name == "ble" and method not in ("default", "carrier") else 1
            for index in map(int, options.only.split(",")) if options.only else range(0, COUNTS[name], step):
                if not (path := folder / f"{name}_{index}_{method}.json").exists():
                    started = time.perf_counter()
                    results = measure(name, index, method, Run(device=options.device), options)
                    seconds = time.perf_counter() - started
                    path.write_text(json.dumps({key: {**own, "seconds": seconds} for key, own in results.items()}))
    table(folder)


if __name__ == "__main__":
    main()
