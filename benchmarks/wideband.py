"""Recognition in a wide and busy band, on real captures that tests/scenes.py lays into it.

    python benchmarks/wideband.py [--dev] [rates weak overlap kinds]

The sl109h figures are pooled over all ten partitions of tasks.py. With --dev, only training captures are used.
"""

import sys
from collections import Counter
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from tasks import COLLISIONS, DATA, pieces

from emitterwatch.models.batch import Windowing
from emitterwatch.models.classifier import burst_features
from emitterwatch.models.decisions import decide
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.formats.recording import Capture, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import Watch, scan
from emitterwatch.signals.tuner import Band
from emitterwatch.training.dataset import Piece, build_dataset
from emitterwatch.training.loop import Run
from emitterwatch.training.trainer import train

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import RATE, Scene, Truth, fm, fsk, transmissions

DEV = "--dev" in sys.argv
CENTRE_HZ = 433.92e6  # of every capture
OFFSETS_HZ = {RATE: 0, 2.4e6: 610e3, 10e6: -3.3e6}  # at which captures are laid into a scene of each rate
START_S = 0.06


class Task:
    """Emitters of one model: each way to choose the known ones, with early captures to train and later ones to test."""

    def __init__(self, folder, prefix, known, split, end):
        self.early, self.later = {}, {}
        for name in sorted({piece.emitter for piece in pieces(folder) if piece.emitter.startswith(prefix)}):
            captures = [piece for piece in pieces(folder) if piece.emitter == name]
            self.early[name] = captures[:split]
            self.later |= {source(piece): piece for piece in captures[split:end] if source(piece)}
        self.partitions = list(combinations(self.early, known))

    @cache  # noqa: B019
    def model(self, known, rate_hz=RATE):
        early = [piece for name in known for piece in self.early[name]]
        if rate_hz != RATE:
            laid = [(piece, laid_alone(source(piece), rate_hz)) for piece in early if source(piece)]
            early = [Piece(piece.emitter, piece.origin, recording(scene)) for piece, scene in laid]
        return train(build_dataset(early), Run())

    def verdicts(self, bursts, rate_hz=RATE):
        """For each partition and each (transmission, burst): whether its sender is known, and what was decided."""
        results = []
        for known in self.partitions:
            decisions = iter(decided(self.model(known, rate_hz), [burst for _, burst in bursts if burst]))
            for sent, burst in bursts:
                sender = self.later[sent].emitter
                results.append((sender in known, verdict(next(decisions), sender) if burst else "missed"))
        return results


class Source:
    """A capture's longest transmission, by identity, so that it can be a key."""

    def __init__(self, transmission):
        self.transmission = transmission


@cache
def _source(origin):
    found = transmissions(Path(origin))
    longest = max(found, key=lambda transmission: transmission.length, default=None)
    return Source(longest) if longest and not any(stamp in origin for stamp in COLLISIONS) else None


def source(piece):
    return _source(piece.origin)


@cache
def sl109h():
    return Task("sl109h", "sensor", 3, *((7, 9) if DEV else (9, 14)))


@cache
def oil():
    return Task("neighbourhood", "oil", 2, *((5, 7) if DEV else (7, None)))


def laid_alone(sent, rate_hz, snr_db=100, seed=0):
    """With the default SNR, the capture is as it was, and the floor around it is as high as its own noise."""
    scene = Scene(rate_hz, sent.transmission.seconds + 2 * START_S, seed)
    scene.lay(sent.transmission, START_S, OFFSETS_HZ[rate_hz], snr_db)
    return scene


def recording(scene):
    """Tuned so that the captures are at their true frequency."""
    band = Band(scene.rate_hz, CENTRE_HZ - OFFSETS_HZ[scene.rate_hz])
    return Recording([Capture(scene.samples.view(np.uint8), sample_format("cf32"), band)])


def bursts_in(content):
    return [burst for part in scan(content, Watch()) for burst in part]


def matched(scene):
    return scene.match(bursts_in(recording(scene)))[0]


def decided(model, bursts):
    batch = Windowing(model.data.profile, model.data.band, "").detected(bursts)
    features = burst_features(model, batch.windows)
    return decide(batch.bursts, batch.windows.reasons, features, model.gallery, "").decisions


def verdict(decision, sender):
    return decision.decision if decision.emitter in (None, sender) else f"wrongly {decision.emitter}"


def shares(verdicts):
    counts = Counter(verdict.split()[0] for verdict in verdicts)
    return (
        ", ".join(f"{count / counts.total():.1%} {name}" for name, count in counts.most_common())
        + f" of {counts.total()}"
    )


def show(title, results):
    known, strangers = ([verdict for is_known, verdict in results if is_known == wanted] for wanted in (True, False))
    print(f"{title}: known sensors {shares(known)}; strangers {shares(strangers)}", flush=True)


def rates():
    """The same captures as files and inside wide scenes, with bundles trained on either."""
    for name, task in (("sl109h", sl109h()), ("oil", oil())):
        bursts = {RATE: [(sent, as_captured(sent, piece)) for sent, piece in task.later.items()]}
        for rate_hz in (2.4e6, 10e6):
            bursts[rate_hz] = [(sent, *matched(laid_alone(sent, rate_hz))) for sent in task.later]
        for trained_hz in (RATE, 2.4e6):
            usual = task.verdicts(bursts[trained_hz], trained_hz)
            show(title := f"{name}, trained at {trained_hz / 1e6:g} MS/s", usual)
            for rate_hz in sorted(bursts.keys() - {trained_hz}):
                same = sum(a == b for a, b in zip(usual, task.verdicts(bursts[rate_hz], trained_hz), strict=True))
                print(f"{title}: {same} of {len(usual)} the same at {rate_hz / 1e6:g} MS/s, {same / len(usual):.1%}")


def as_captured(sent, piece):
    """The burst of the capture's own file that is this transmission, whose first samples it shares."""
    head = sent.transmission.samples[:64]
    samples = piece.content.captures[0].read(0, len(piece.content))
    steps, wanted = np.diff(samples), np.diff(head)
    places = np.flatnonzero(np.abs(steps[: -len(head)] - wanted[0]) < 1e-4)
    start = next(place for place in places if np.allclose(steps[place : place + len(wanted)], wanted, atol=1e-4))
    middle = start + len(sent.transmission.samples) // 2
    during = [burst for burst in bursts_in(piece.content) if burst.start < middle < burst.start + burst.length]
    return min(during, key=lambda burst: abs(burst.offset_hz - sent.transmission.carrier_hz), default=None)


def weak():
    task = sl109h()
    for snr_db in (10, 7, 4, 1, -2):
        scenes = ((sent, laid_alone(sent, RATE, snr_db, seed)) for seed, sent in enumerate([*task.later] * 3))
        show(f"sl109h at {snr_db} dB", task.verdicts([(sent, *matched(scene)) for sent, scene in scenes]))


def overlap():
    """Each sl109h burst at 10 dB in 2.4 MS/s, with another signal during it, above and below it in turn."""
    task, other_ook = sl109h(), transmissions(DATA / "neighbourhood/wh1080")[-1]
    sensors = [sent.transmission for sent in task.later]

    def capture(transmission, snr_db):
        return lambda scene, at_hz: scene.lay(transmission, START_S + 0.011, at_hz - transmission.carrier_hz, snr_db)

    def simulated(scene, at_hz):
        scene.add(fsk(scene, 0.2, baud=4e3, deviation_hz=10e3), at_hz, 33, START_S + 0.011)
        scene.truth.append(Truth(0, round(0.2 * scene.rate_hz), at_hz, 33, other_ook))

    neighbours = {
        "another sl109h as strong, 40 kHz away": (40e3, lambda index: capture(sensors[index - 3], 10)),
        "an OOK sensor 10 dB stronger, 40 kHz away": (40e3, lambda _: capture(other_ook, 20)),
        "a simulated FSK packet 23 dB stronger, 80 kHz away": (80e3, lambda _: simulated),
        "a clipped OOK sensor 23 dB stronger, 80 kHz away": (80e3, lambda _: capture(other_ook, 33)),
        "an FSK packet 5 dB stronger, 130 kHz away": (130e3, lambda index: capture(oil_packet(index), 15)),
    }
    for title, (apart_hz, neighbour) in neighbours.items():
        bursts, others = [], []
        for index, sent in enumerate(task.later):
            scene = Scene(2.4e6, 0.75, index)
            truth = scene.lay(sent.transmission, START_S, OFFSETS_HZ[2.4e6], 10)
            neighbour(index)(scene, truth.carrier_hz + apart_hz * (-1) ** index)
            found = bursts_in(recording(scene))
            burst, other = (nearest(found, laid, apart_hz / 2) for laid in scene.truth)
            bursts.append((sent, burst))
            others.append(other is not None)
        show(f"sl109h beside {title} (found in {sum(others)} of {len(others)})", task.verdicts(bursts))


def nearest(bursts, truth, within_hz):
    """The longest burst on a transmission's carrier, if it covers half of it."""
    near = [burst for burst in bursts if abs(burst.offset_hz - truth.carrier_hz) < within_hz]
    best = max(near, key=lambda burst: burst.length, default=None)
    return best if best and 2 * best.length > truth.stop - truth.start else None


def oil_packet(index):
    packets = transmissions(DATA / "neighbourhood/oil-1")
    return packets[index % len(packets)]


def kinds():
    """Signals that a bundle was not made for."""
    ook_model, fsk_model = (task.model(task.partitions[0]) for task in (sl109h(), oil()))

    for seconds in (0.0005, 0.001, 0.002):
        scene = Scene(2.4e6, 1.1)
        for index in range(20):
            scene.add(fsk(scene, seconds), OFFSETS_HZ[2.4e6] + 10e3 * (index - 10), 25, 0.05 * (index + 1))
        decisions = decided(ook_model, bursts_in(recording(scene)))
        print(f"20 simulated FSK packets of {seconds * 1e3:g} ms, OOK bundle:", shares(d.decision for d in decisions))

    for name, model, prefixes in (
        ("OOK captures, FSK bundle", fsk_model, ("acurite", "esperanza", "rubicson", "s3318p", "schrader", "wh")),
        ("FSK captures, OOK bundle", ook_model, ("current-cost", "efergy", "oil")),
    ):
        captures = [piece for piece in pieces("neighbourhood") if piece.emitter.startswith(prefixes)]
        bursts = [burst for piece in captures for burst in bursts_in(piece.content)]
        for level, strong in (("over", True), ("under", False)):
            chosen = [burst for burst in bursts if (burst.snr_db > 10) == strong]
            print(f"{len(captures)} {name}, {level} 10 dB:", shares(d.decision for d in decided(model, chosen)))

    task, results = sl109h(), []
    known = task.partitions[0]
    for index, sent in enumerate(sent for sent, piece in task.later.items() if piece.emitter in known):
        scene = Scene(2.4e6, 0.75, index)
        scene.lay(sent.transmission, START_S, OFFSETS_HZ[2.4e6], 100)
        scene.lay(sent.transmission, START_S + 0.05, -700e3, 100)
        scene.add(fm(scene), 0, 30)
        found, extra = scene.match(bursts_in(recording(scene)))
        here, there = (decided(ook_model, [burst])[0].decision if burst else "missed" for burst in found)
        results.append((here, there, [decision.decision for decision in decided(ook_model, extra)]))
    here, there, rest = zip(*results, strict=True)
    print(f"2.4 MS/s beside FM, 250 kS/s bundle: known sensors {shares(here)}; the same 1.3 MHz lower {shares(there)};")
    print("  all else", shares(decision for decisions in rest for decision in decisions))


if __name__ == "__main__":
    reuse_freed_memory()
    torch.set_num_threads(1)
    checks = {"rates": rates, "weak": weak, "overlap": overlap, "kinds": kinds}
    for name in [name for name in sys.argv[1:] if name != "--dev"] or checks:
        checks[name]()
