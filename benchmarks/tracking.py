"""Alerts and enrolment: one alert for each stranger, none for known emitters, and ten bursts to learn a name.

python benchmarks/tracking.py [--dev] [simulated ble sl109h adsb]
"""

import sys
from collections import Counter

import numpy as np
import torch
from tasks import pieces, task

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.classifier import burst_features
from emitterwatch.models.decisions import LiveDecision
from emitterwatch.models.network.engines import open_engine
from emitterwatch.models.tracking.identities import ENROL_FRAMES, Identities
from emitterwatch.models.tracking.tracker import Tracker
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.formats.recording import Capture, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import scan
from emitterwatch.signals.simulator.aircraft import BAND, aircraft_samples
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.training.dataset import build_dataset
from emitterwatch.training.loop import Run
from emitterwatch.training.trainer import train

DEV = "--dev" in sys.argv


def alerts(gallery, features, senders):
    """For each sender, how many of its bursts had been heard at each alert that its bursts raised."""
    tracker, heard, raised = Tracker(), Counter(), {sender: [] for sender in senders}
    for row, sender, nearest, score, weak in zip(features, senders, *gallery.judge(features), strict=True):
        heard[sender] += 1
        if weak:
            continue
        if score <= gallery.threshold:
            tracker.accept(gallery.ids[nearest])
            continue
        before = tracker.alerts
        tracker.observe(gallery, row, LiveDecision(outlier_score=score), 0.0)
        raised[sender] += [heard[sender]] * (tracker.alerts - before)
    return raised


def tally(results, counts):
    for known, raised in results:
        for sender, own in raised.items():
            verdict = (
                "several alerts" if len(own) > 1 else "no alert" if not own else "one" if own[0] <= 10 else "one, late"
            )
            counts[f"{'known' if sender in known else 'stranger'}: {verdict}"] += 1
    return dict(sorted(counts.items()))


def simulated():
    for name in ("wifi", "adsb"):
        training, _ = task(name, 0, DEV)
        trained, seed, known = train(training, Run()), 900 if DEV else 100, len(training.names)
        features, senders, rng = [], [], np.random.default_rng(0)
        for day in range(10):
            simulator = Simulator(PRESETS[name], seed, day)
            counts = dict.fromkeys(range(known), -(-10000 // known)) | ({known + day // 2: 200} if day % 2 else {})
            order = rng.permutation(sum(counts.values()))
            features.append(np.concatenate([trained.run(simulator.bursts(e, n, 7)) for e, n in counts.items()])[order])
            senders += np.repeat(list(counts), list(counts.values()))[order].tolist()
        raised = alerts(trained.gallery, np.concatenate(features), senders)
        print(f"{name}, {len(senders)} bursts over ten days:", tally([(range(known), raised)], Counter()), flush=True)


def real(name):
    """Known emitters send their test bursts, and strangers, which nothing was trained on, all of theirs."""
    results, recognised, lost = [], np.zeros(2, int), np.zeros(2, int)
    for index in range(0, 56, 8) if name == "ble" else range(0, 10, 2 if DEV else 1):
        training, test = task(name, index, DEV)
        trained, everything = train(training, Run()), build_dataset(pieces(name), training.profile, training.band)
        strangers = everything.take(~np.isin(everything.emitters, training.names) & (everything.windows.counts > 0))
        strangers = strangers.take(strangers.time_shares() < 0.75) if DEV and name == "ble" else strangers
        known = test.only(training.names)
        known = known.take(known.windows.counts > 0)
        features = [burst_features(trained, part.windows) for part in (known, strangers)]
        order = np.argsort(np.concatenate([known.time_shares(), strangers.time_shares()]), kind="stable")
        senders = np.concatenate([known.emitters, strangers.emitters])[order].tolist()
        results.append((training.names, alerts(trained.gallery, np.concatenate(features)[order], senders)))

        def right(gallery, rows, names):
            nearest, score, weak = gallery.judge(rows)
            return np.sum((np.array(gallery.names)[nearest] == names) & (score <= gallery.threshold) & ~weak)

        for stranger in strangers.names:
            own = features[1][strangers.emitters == stranger]
            gallery = trained.gallery.with_emitter(stranger, own[:10])
            recognised += right(gallery, own[10:], stranger), len(own) - 10
            before, after = (right(own, features[0], known.emitters) for own in (trained.gallery, gallery))
            lost += before - after, len(known)
    print(f"{name}:", tally(results, Counter()))
    print(f"{name}, enrolled from ten bursts: {recognised[0]} of {recognised[1]} later bursts recognised;", end=" ")
    print(f"the others lost {lost[0]} of {lost[1]}", flush=True)


def adsb():
    """Simulated aircraft at 2.4 MS/s in cu8, with the shipped bundle."""
    (kind,), cu8 = Bundle.load(locate("adsb")).kinds, sample_format("cu8")
    engine, first = open_engine(kind, "cpu"), 5000 if DEV else 9000

    def features(aircraft, address, frames, seed=0):
        data = np.frombuffer(cu8.encode(aircraft_samples(first + aircraft, address, frames, seed)), np.uint8)
        found = scan(Recording([Capture(data, cu8, BAND)]), kind.windowing.watch)
        return burst_features(engine, kind.windowing.detected([burst for part in found for burst in part]).windows)

    def flags(rows):
        identities = Identities()
        return [bool(identities.observe(kind.gallery, "id", row, 0.0)) for row in rows]

    count, honest, caught, changed = 100 if DEV else 300, 0, 0, 0
    for aircraft in range(count):
        own = features(aircraft, 0x400000 + aircraft, 200)
        borrowed = features(aircraft + count, 0x400000 + aircraft, 20)
        honest += any(flags(own))
        caught += any(flags(np.concatenate([own[: ENROL_FRAMES + 20], borrowed]))[ENROL_FRAMES + 20 :])
        renamed = features(aircraft, 0xFFFFFF - 7919 * aircraft, 20, seed=1)
        changed += any(flags(np.concatenate([own[: ENROL_FRAMES + 20], renamed])))
    print(f"adsb, of {count} aircraft: {caught} borrowers flagged within 20 frames; {honest} honest ones ever flagged")
    print(f"in 200 frames; {changed} flagged when only their address bits changed")


if __name__ == "__main__":
    reuse_freed_memory()
    torch.set_num_threads(1)
    checks = {"simulated": simulated, "ble": lambda: real("ble"), "sl109h": lambda: real("sl109h"), "adsb": adsb}
    for name in [name for name in sys.argv[1:] if name != "--dev"] or checks:
        checks[name]()
