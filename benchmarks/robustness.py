"""The default method under fading, other days and receivers, imitation, and with nothing to learn.

python benchmarks/robustness.py [--dev] [fading fading-sl109h days imitation replay no-leak]
"""

import sys
from dataclasses import replace

import numpy as np
import torch
from tasks import carriers, moved_to, task

from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.formats.recording import CutBursts
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.propagation import complex_noise
from emitterwatch.signals.tuner import Band
from emitterwatch.training.dataset import Piece, build_dataset
from emitterwatch.training.evaluation import evaluate
from emitterwatch.training.loop import Run
from emitterwatch.training.metrics import UNDECIDED, UNKNOWN
from emitterwatch.training.simulated import simulated_pieces, simulated_task
from emitterwatch.training.trainer import train

DEV = "--dev" in sys.argv
SEEDS = range(900, 902) if DEV else range(100, 105)
ACCURACY = ("known_accuracy", "unknown_accuracy", "false_unknown_rate", "auroc")


def score(trained, data):
    return evaluate(trained, trained.gallery, data)


def show(title, evaluations, columns=ACCURACY):
    figures = [evaluation.figures() for evaluation in evaluations]
    print(title, {name: round(float(np.mean([own[name] for own in figures])), 4) for name in columns}, flush=True)


def with_samples(data, samples):
    return replace(data, windows=replace(data.windows, samples=samples.astype(np.complex64)))


def channel_noise(shape, channel, seed):
    """Of unit power, over the channel that the windows were filtered to."""
    noise, passed = complex_noise(np.random.default_rng(seed), shape), np.abs(np.fft.fftfreq(shape[1])) <= channel / 2
    return np.fft.ifft(np.fft.fft(noise) * passed) / passed.mean() ** 0.5


def fading(*names):
    """Known emitters lose signal against their own noise, which is read before the turn-on."""
    for name, indices in (("ble", range(0, 56, 8)), ("sl109h", (0, 9)), ("wifi", range(2)), ("adsb", range(2))):
        if names and name not in names:
            continue
        outcomes = {}
        for index in indices:
            training, test = task(name, index, DEV)
            trained, known = train(training, Run()), test.only(training.names)
            samples = known.windows.samples
            noise = np.median(np.mean(np.abs(samples[:, :6]) ** 2, axis=1))
            for fade_db in (0, 3, 6, 9, 12, 15):
                extra = np.sqrt(noise * (10 ** (fade_db / 10) - 1))
                faded = samples + extra * channel_noise(samples.shape, known.profile.channel, fade_db)
                outcomes.setdefault(fade_db, []).extend(
                    score(
                        trained, replace(with_samples(known, faded), snr_db=known.snr_db - fade_db)
                    ).outcomes.predicted
                )
        shares = {
            db: [round(np.mean(np.equal(own, kind)), 3) for kind in (UNKNOWN, UNDECIDED)]
            for db, own in outcomes.items()
        }
        print(f"{name}, [unknown, undecided] by fade in dB:", {db: list(map(float, own)) for db, own in shares.items()})


def days():
    results = {
        "other days": [],
        "unseen receivers, trained on one": [],
        "seen receivers": [],
        "unseen, trained on six": [],
    }
    for seed in SEEDS:
        first = 4 * seed  # each population has its own rooms

        def data(test, seed=seed, **where):
            return build_dataset(simulated_pieces("wifi", seed, test, **where))

        one = train(data(False, days=[first]), Run())
        six = train(data(False, days=[first], receivers=range(6)), Run())
        unseen = data(True, days=[first], receivers=range(6, 12))
        results["other days"].append(score(one, data(True, days=range(first + 1, first + 4))))
        results["unseen receivers, trained on one"].append(score(one, unseen))
        results["seen receivers"].append(score(six, data(True, days=[first], receivers=range(6))))
        results["unseen, trained on six"].append(score(six, unseen))
    for title, evaluations in results.items():
        show(f"wifi, {title}:", evaluations)


def imitation():
    moved = []
    for index in range(2 if DEV else 10):
        training, test = task("sl109h", index, DEV)
        trained = train(training, Run())
        stranger, own = ~np.isin(test.emitters, training.names), carriers(test)
        targets = np.random.default_rng(index).choice(own[~stranger], len(test))
        moved.append(score(trained, moved_to(test, np.where(stranger, targets, own))))
    show("sl109h, strangers moved onto known carriers:", moved)


def replay():
    replayed = []
    for seed in SEEDS:
        training, test = simulated_task("wifi", seed)
        trained, known = train(training, Run()), test.only(training.names)
        simulator, rng = Simulator(replace(PRESETS["wifi"], echo_power=0), seed), np.random.default_rng(seed)
        since_on_s = np.tile(np.arange(-8, 248) / 25e6, (len(known), 1))
        again = simulator.relay(99, 4 * known.windows.samples.astype(complex), since_on_s, rng)
        relayed = moved_to(with_samples(known, again), carriers(known))  # the attacker corrects its own carrier
        pieces = [Piece(name, "", CutBursts(known.only([name]).windows.samples, test.band)) for name in known.names]
        pieces.append(Piece("replay", "", CutBursts(relayed.windows.samples, test.band)))
        replayed.append(score(trained, build_dataset(pieces, training.profile, training.band)))
    show("wifi, replayed through a second transmitter:", replayed)


def no_leak():
    """With no impairments, four emitters must be named correctly a quarter of the time."""
    for name, preset in PRESETS.items():
        simulator = Simulator(preset, impairments=0)
        training, test = (
            [Piece(str(e), "", CutBursts(simulator.bursts(e, count, seed), Band())) for e in range(4)]
            for seed, count in ((1, 60), (2, 150))
        )
        trained = train(build_dataset(training), Run(), rounds=10)
        show(
            f"{name}, no impairments:",
            [score(trained, build_dataset(test, trained.data.profile))],
            ["nearest_accuracy"],
        )


if __name__ == "__main__":
    reuse_freed_memory()
    torch.set_num_threads(1)
    checks = {"fading": fading, "days": days, "imitation": imitation, "replay": replay, "no-leak": no_leak}
    parts = {"fading-sl109h": lambda: fading("sl109h")}
    for name in [name for name in sys.argv[1:] if name != "--dev"] or checks:
        (checks | parts)[name]()
