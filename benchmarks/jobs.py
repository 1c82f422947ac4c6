"""Commands that run to an end, at a usual size and at ten times that. Part of speed.py."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from servers import COMMAND, model, seconds
from tasks import DATA
from timing import best_seconds, row

from emitterwatch.models.modulation import ModulationModel
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.simulator.modulations import CLASSES
from emitterwatch.training.modulation.simulated import plain_burst

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from recordings import WRITERS


def cost(*line):
    """Seconds and peak memory. GNU time measures it, as a child of ours would inherit our own peak."""
    started = time.perf_counter()
    timed = [shutil.which("time"), "-f", "%M", COMMAND, *map(str, line)]
    report = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True).stderr
    return f"{time.perf_counter() - started:.2f} s, {int(report.split()[-1]) / 1e3:.0f} MB"


def jobs(scratch):
    rng = np.random.default_rng(0)
    mixed = np.array([plain_burst(name, rng, 10).samples for name in list(CLASSES) * 40])
    for scale in (1, 10):
        data, count = scratch / f"data{scale}", 800 * scale
        seconds(COMMAND, "simulate", data, "--preset", "wifi", "--emitters", 4, "--bursts", count // 4)
        np.save(scratch / "mixed.npy", np.tile(mixed, (scale, 1)))
        for title, line in {
            f"`train`, {count} bursts": ("train", data, "--out", scratch / "own.bundle"),
            f"`evaluate`, {count} bursts": ("evaluate", model("wifi"), data),
            f"`enrol`, {count // 4} bursts": ("enrol", scratch / "own.bundle", "new", *data.glob("emitter-00/*")),
            f"`modulation`, {len(mixed) * scale} bursts": ("modulation", scratch / "mixed.npy", "--json"),
        }.items():
            print(f"| {title} | {cost(*line)} | |", flush=True)
    shipped = ModulationModel.load()
    row("Modulation of 4096-sample bursts, one core", len(mixed) / best_seconds(lambda: shipped.analyse(mixed)), "/s")


def formats(scratch):
    captures = b"".join(path.read_bytes() for path in sorted((DATA / "ism").glob("*.cu8")))
    samples = np.resize(sample_format("cu8").decode(captures), 20_000_000)
    for name, write in WRITERS.items():
        path = write(scratch, samples)
        row(f"`detect`, 20 MS as {name}", seconds(COMMAND, "detect", path, "--json"), "s")
