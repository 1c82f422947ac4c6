"""Alerts and enrolment: one alert for each stranger, none for known emitters, and ten bursts to learn a name.

python benchmarks/tracking.py [--dev] [simulated ble sl109h adsb awkward names]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import torch
from live import play
from tasks import cut_piece, pieces, task, trained_on

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.classifier import Classifier, burst_features
from emitterwatch.models.network.engines import open_engine
from emitterwatch.models.tracking.identities import ENROL_FRAMES, Identities
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.formats.recording import Capture, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import scan
from emitterwatch.signals.simulator.aircraft import BAND, aircraft_samples
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.propagation import complex_noise
from emitterwatch.signals.simulator.scene import stream
from emitterwatch.training.dataset import build_dataset
from emitterwatch.training.evaluation import evaluate
from emitterwatch.training.held_out import held_out_lines
from emitterwatch.training.loop import Run
from emitterwatch.training.trainer import train

DEV = "--dev" in sys.argv


def alerts(gallery, features, senders, rate_hz):
    return play(gallery, features, senders, rate_hz or 250e3).alerts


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
        trained, training, _ = trained_on(name, 0, DEV)
        seed, known = 900 if DEV else 100, len(training.names)
        features, senders, rng = [], [], np.random.default_rng(0)
        for day in range(10):
            simulator = Simulator(PRESETS[name], seed, day)
            counts = dict.fromkeys(range(known), -(-10000 // known)) | ({known + day // 2: 200} if day % 2 else {})
            order = rng.permutation(sum(counts.values()))
            features.append(np.concatenate([trained.run(simulator.bursts(e, n, 7)) for e, n in counts.items()])[order])
            senders += np.repeat(list(counts), list(counts.values()))[order].tolist()
        raised = alerts(trained.gallery, np.concatenate(features), senders, training.band.rate_hz)
        print(f"{name}, {len(senders)} bursts over ten days:", tally([(range(known), raised)], Counter()), flush=True)


def real(name):
    """Known emitters send their test bursts, and strangers, which nothing was trained on, all of theirs."""
    results, recognised, lost = [], np.zeros(2, int), np.zeros(2, int)
    for index in range(0, 56, 8) if name == "ble" else range(0, 10, 2 if DEV else 1):
        trained, training, test = trained_on(name, index, DEV)
        everything = build_dataset(pieces(name), training.profile, training.band)
        strangers = everything.take(~np.isin(everything.emitters, training.names) & (everything.windows.counts > 0))
        strangers = strangers.take(strangers.time_shares() < 0.75) if DEV and name == "ble" else strangers
        known = test.only(training.names)
        known = known.take(known.windows.counts > 0)
        features = [burst_features(trained, part.windows) for part in (known, strangers)]
        order = np.argsort(np.concatenate([known.time_shares(), strangers.time_shares()]), kind="stable")
        senders = np.concatenate([known.emitters, strangers.emitters])[order].tolist()
        results.append(
            (training.names, alerts(trained.gallery, np.concatenate(features)[order], senders, training.band.rate_hz))
        )

        def right(gallery, rows, names):
            nearest, score, weak, rival, _ = gallery.judge(rows)
            return np.sum(
                (np.array(gallery.names)[nearest] == names) & (score <= gallery.threshold) & ~weak & (rival < 0)
            )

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
        return [identities.fits(kind.gallery, "id", row, 0.0) is False for row in rows]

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


def awkward():
    """Simulated, with the demo bundle: a faint stranger, a key fob's four presses, and a stranger after junk."""
    bundle, rng = Bundle.load(locate("demo")), np.random.default_rng(0)
    classifier, gallery, rate_hz = Classifier(bundle), bundle.kinds[0].gallery, 250e3

    def features(samples):
        content = Recording([Capture(samples.astype("c8").view(np.uint8), sample_format("cf32"), bundle.kinds[0].band)])
        found = [classifier.decide(batch).features for batch in classifier.windowing.batches(content)]
        return np.concatenate([rows for rows in found if len(rows)])

    def sensor(emitter, count, snr_db=20):
        simulator = Simulator(replace(PRESETS["ook"], snr_db=snr_db))
        return features(np.concatenate(list(stream(simulator, lambda turn: emitter, 32_000, 11, count))))

    def pulses(width, gap, carrier):
        keyed = np.concatenate([np.repeat([1, 0], [width, gap * rng.integers(1, 3)]) for _ in range(24)])
        signal = 0.25 * np.pad(keyed, 10_000) * np.exp(2j * np.pi * carrier * np.arange(len(keyed) + 20_000))
        return signal + 0.025 * complex_noise(rng, signal.shape)

    usual = np.concatenate([sensor(emitter, 50) for emitter in range(4)])[rng.permutation(200)]

    def among_usual(rows):
        order = np.argsort(
            np.concatenate([np.linspace(0, 1, len(usual)), np.linspace(0.2, 1, len(rows))]), kind="stable"
        )
        senders = np.array(["known"] * len(usual) + ["stranger"] * len(rows))[order].tolist()
        return play(gallery, np.concatenate([usual, rows])[order], senders, rate_hz).alerts

    print("strangers at 9 dB, alerting at burst:", [among_usual(sensor(emitter, 20, 9)) for emitter in range(4, 10)])
    for snr_db in (9, 6, 3):
        faded = np.concatenate([sensor(emitter, 50, snr_db) for emitter in range(4)])
        print(f"known emitters at {snr_db} dB:", among_usual(rng.permutation(faded))["stranger"])
    print("a key fob's four presses:", among_usual(features(np.concatenate([pulses(90, 270, 0.2) for _ in range(4)]))))
    kinds = [(rng.integers(60, 200), rng.integers(200, 400), rng.uniform(-0.4, 0.4)) for _ in range(200)]
    junk = features(np.concatenate([pulses(*kinds[number]) for number in rng.permutation(1000) % 200]))
    for emitter in range(4, 7):
        rows = np.concatenate([junk, stranger := sensor(emitter, 10)])
        played = play(gallery, rows, ["junk"] * len(junk) + ["stranger"] * len(stranger), rate_hz, dismissed="junk")
        print(
            f"after {len(junk)} junk bursts in {len(played.alerts['junk'])} dismissed groups:",
            played.alerts["stranger"],
        )


def names():
    """Wrong names where the right one cannot be known: a real device under two names, and 300 simulated emitters."""
    training, test = task("ble", 55, DEV)
    twin = (training.emitters == "smartplug") & (np.arange(len(training)) % 2 == 0)
    twins = replace(training, emitters=np.where(twin, "twin", training.emitters))
    crowd = [
        build_dataset([cut_piece(Simulator(PRESETS["wifi"], 7), emitter, count, seed) for emitter in range(300)])
        for count, seed in ((40, 0), (10, 1))
    ]
    for title, (first, later) in (
        ("smartplug under two names", (twins, test.only(["smartplug"]))),
        ("300 wifi emitters", crowd),
    ):
        trained = train(first, Run())
        rows = evaluate(trained, trained.gallery, later).emitters
        counts = {key: sum(getattr(row, key) for row in rows) for key in ("bursts", "misnamed", "undecided", "unknown")}
        print(
            title,
            counts,
            [line for line in held_out_lines(trained.report["held_out"]) if "cannot" in line][:2],
            flush=True,
        )


if __name__ == "__main__":
    reuse_freed_memory()
    torch.set_num_threads(1)
    checks = {"simulated": simulated, "ble": lambda: real("ble"), "sl109h": lambda: real("sl109h"), "adsb": adsb}
    checks |= {"awkward": awkward, "names": names}
    for name in [name for name in sys.argv[1:] if name != "--dev"] or checks:
        checks[name]()
