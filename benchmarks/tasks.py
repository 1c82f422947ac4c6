"""The open-set tasks that methods are compared on. Each is (training part, test part), split in time.

With `dev`, a task is cut from the training part alone, so that methods can be tuned without seeing test data.
"""

import hashlib
import os
import pickle
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.recording import CutBursts
from emitterwatch.signals.tuner import Band
from emitterwatch.training.dataset import Piece, build_dataset
from emitterwatch.training.folders import Selection, find_pieces
from emitterwatch.training.loop import Run
from emitterwatch.training.simulated import simulated_task
from emitterwatch.training.trainer import train

DATA = Path(os.environ.get("EMITTERWATCH_DATA", Path(__file__).parents[2] / "shared" / "data"))
COLLISIONS = ("g1461425219", "g1461436570", "g1461447923")
COUNTS = {"ble": 56, "sl109h": 10, "sl109h-any-carrier": 10, "adsb": 5, "wifi": 5}


@cache
def pieces(name):
    return find_pieces(DATA / name, Hints(), Selection())


def ble(partition, dev):
    """Five known devices and three strangers. The last quarter of each device's bursts is the test."""
    data = build_dataset(pieces("ble"))
    if dev:
        data = data.take(data.time_shares() < 0.75)
    known = list(combinations(data.names, 5))[partition]
    late = data.time_shares() >= 0.75
    return data.take(~late).only(known), data.take(late)


def sl109h(partition, dev, whole_band=False):
    """Three known sensors and two strangers. The first nine captures train and the last five test."""
    names = sorted({piece.emitter for piece in pieces("sl109h")})
    known = list(combinations(names, 3))[partition]
    captures = {name: [piece for piece in pieces("sl109h") if piece.emitter == name] for name in names}
    split, end = (7, 9) if dev else (9, 14)
    train = build_dataset([piece for name in known for piece in captures[name][:split]], whole_band=whole_band)
    later = [piece for name in names for piece in captures[name][split if name in known or not dev else 0 : end]]
    clean = [piece for piece in later if not any(stamp in piece.origin for stamp in COLLISIONS)]
    return train, build_dataset(clean, train.profile, train.band)


def carriers(data):
    """Each burst's mean frequency in cycles per sample. Bursts without windows get 0."""
    samples = data.windows.samples
    steps = np.vecdot(samples[:, :-1], samples[:, 1:])
    owners = np.repeat(np.arange(len(data)), data.windows.counts)
    sums = np.bincount(owners, steps.real, len(data)) + 1j * np.bincount(owners, steps.imag, len(data))
    return np.angle(sums) / (2 * np.pi) * data.profile.rate + data.windows.every_centre


def moved_to(data, targets):
    """The same bursts on other carriers."""
    if data.profile.channel < 1:  # the windows are about each burst's own carrier
        return replace(
            data, windows=replace(data.windows, centres=data.windows.every_centre + targets - carriers(data))
        )
    shifts = np.repeat(targets - carriers(data), data.windows.counts)[:, None]
    samples = data.windows.samples * np.exp(2j * np.pi * shifts * np.arange(data.profile.window))
    return replace(data, windows=replace(data.windows, samples=samples.astype(np.complex64)))


def cut_piece(simulator, emitter, count, seed):
    band = Band(simulator.preset.rate_hz, simulator.preset.centre_hz)
    return Piece(f"emitter-{emitter:03d}", "simulated", CutBursts(simulator.bursts(emitter, count, seed), band))


def task(name, index, dev=False, whole_band=False):
    """PSGRNN and the rivals take the `whole_band`, since their networks read the carrier from the windows."""
    if name == "ble":
        return ble(index, dev)
    if name == "sl109h":
        return sl109h(index, dev, whole_band)
    if name == "sl109h-any-carrier":
        rng = np.random.default_rng(index)
        return tuple(moved_to(part, rng.uniform(-0.4, 0.4, len(part))) for part in sl109h(index, dev, whole_band))
    return simulated_task(name, seed=(900 if dev else 100) + index)


def trained_on(name, index, dev=False):
    """The default method's model, with the task's two parts. It is kept in results/ until the source changes."""
    source = Path(__file__).parents[1]
    files = sorted(
        path
        for part in ("signals", "models/network", "models/scoring", "training")
        for path in (source / part).rglob("*.py")
    )
    version = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]
    if not (path := Path("results/models") / version / f"{name}_{index}_{dev}.pickle").exists():
        training, test = task(name, index, dev)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps((train(training, Run()), training, test)))
    return pickle.loads(path.read_bytes())
