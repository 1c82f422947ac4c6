"""The burst detector on real captures, alone and laid into wide bands: python benchmarks/detection.py [PART]..."""

import csv
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.detection.band_detector import BandDetector
from emitterwatch.signals.formats.files import open_file
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.tuner import Band

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import Scene, busy, fm, fsk, offset_hz, qpsk, transmissions

DATA = Path(__file__).parents[2] / "shared" / "data"
SIX_CHANNELS_HZ = [-900e3, -600e3, -300e3, 300e3, 600e3, 900e3]


def detect(samples, rate_hz, quantum=0.0, chunk=1 << 19):
    detector = BandDetector(Band(rate_hz), quantum)
    pieces = (samples[start : start + chunk] for start in range(0, len(samples), chunk))
    return [burst for piece in pieces for burst in detector.push(piece)] + detector.finish()


def read(path):
    (capture,) = open_file(path, Hints()).captures
    return capture.read(0, len(capture)), capture.band.rate_hz, capture.format.quantum


@cache
def sources(per_device=3):
    """Every transmission of ism, and a few, evenly spaced, of each other device."""
    chosen = transmissions(DATA / "ism")
    for folder in sorted([*DATA.glob("neighbourhood/*/"), *DATA.glob("sl109h/*/")]):
        found = transmissions(folder)
        chosen += found[:: max(len(found) // per_device, 1)][:per_device]
    return chosen


def other_sources():
    """Every fourth of the remaining transmissions."""
    used = {id(source) for source in sources()}
    rest = transmissions(DATA / "neighbourhood") + transmissions(DATA / "sl109h")
    return [source for source in rest if id(source) not in used][::4]


def device(source):
    return source.path.name.split("_")[0] if source.path.parent.name == "ism" else source.path.parent.name


def tally(title, scenes):
    """Print the share of transmissions found, and the extra bursts. An always-on signal's one entry is not extra."""
    missed, laid, extra = Counter(), 0, 0
    for scene in scenes:
        found, left = scene.match(detect(scene.samples, scene.rate_hz))
        missed.update(device(truth.source) for truth, burst in zip(scene.truth, found, strict=True) if not burst)
        laid, extra = laid + len(found), extra + len(left) - any(burst.lasting for burst in left)
    hits = laid - missed.total()
    print(f"| {title} | {hits} of {laid} ({hits / laid:.1%}) | {extra} extra | missed: {dict(missed)} |", flush=True)


def listed():
    """The packets of wideband/packets.csv."""
    with (DATA / "wideband/packets.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name in dict.fromkeys(row["file"] for row in rows):
        samples, rate_hz, quantum = read(DATA / "wideband" / name)
        packets = [[int(row[key]) for key in ("start", "stop", "offset_hz")] for row in rows if row["file"] == name]
        bursts = detect(samples, rate_hz, quantum)
        groups = [[packets[0]]]
        for packet in packets[1:]:
            if "dot11" in name and packet[0] - groups[-1][-1][1] < 5e-6 * rate_hz:
                groups[-1].append(packet)
            else:
                groups.append([packet])
        right = sum(len(group) for group in groups if _covered(group, bursts))
        print(f"| {Path(name).name} | {right} of {len(packets)} packets | {len(bursts)} bursts |", flush=True)


def _covered(group, bursts):
    """Whether bursts cover this run of packets and no more: one each, or joined where the packets may join."""
    start, stop, carrier_hz = group[0][0], group[-1][1], group[0][2]
    mine = [
        burst
        for burst in bursts
        if start < burst.start + burst.length / 2 < stop
        and abs(offset_hz(burst) - carrier_hz) < max(50e3, burst.bandwidth_hz / 4)
    ]
    slack = 0.2 * min(packet[1] - packet[0] for packet in group)
    return (
        0 < len(mine) <= len(group)
        and abs(mine[0].start - start) < slack
        and abs(mine[-1].start + mine[-1].length - stop) < slack
    )


def alone(rate_hz, snr_db, pool=sources):
    for seed, source in enumerate(pool()):
        scene = Scene(rate_hz, source.seconds + 0.1, seed)
        scene.lay(source, 0.06, scene.rng.uniform(-0.4, 0.4) * (rate_hz - 250e3), snr_db)
        yield scene


def weak():
    for rate_hz in (250e3, 2.4e6, 10e6):
        tally(f"-3 dB at {rate_hz / 1e6:g} MS/s", alone(rate_hz, -3))


def strong():
    for rate_hz in (250e3, 2.4e6):
        tally(f"As clean as captured, at {rate_hz / 1e6:g} MS/s", alone(rate_hz, 99))


def crowded_scenes(waveform, pool=sources):
    for seed in range(3):
        scene = busy(pool(), 2.4e6, 3, SIX_CHANNELS_HZ, seed=seed)
        scene.add(waveform(scene), 0, 30)
        yield scene


def crowded():
    for waveform in (fm, qpsk):
        tally(f"Six at once at 3 to 21 dB, beside {waveform.__name__.upper()} at 30 dB", crowded_scenes(waveform))


def others():
    """The same on other captures of the same devices."""
    for rate_hz in (250e3, 2.4e6, 10e6):
        tally(f"Other captures, -3 dB at {rate_hz / 1e6:g} MS/s", alone(rate_hz, -3, other_sources))
    for waveform in (fm, qpsk):
        tally(
            f"Other captures, six at once beside {waveform.__name__.upper()}", crowded_scenes(waveform, other_sources)
        )


def pair_scenes(apart_hz, under_db, firsts, seconds):
    for seed, first in enumerate(firsts):
        second = seconds[seed * 7 % len(seconds)]
        scene = Scene(1e6, first.seconds + second.seconds + 0.12, seed)
        laid = scene.lay(first, 0.06, -first.carrier_hz, max(15, under_db + 3))
        at_s = 0.06 + scene.rng.uniform(0.2, 0.6) * first.seconds
        scene.lay(second, at_s, apart_hz * (-1) ** seed - second.carrier_hz, laid.snr_db - under_db)
        yield scene


def pairs():
    """Two transmissions that overlap in time."""
    shifted = ("Danfoss", "Renault", "current", "efergy", "oil", "wh5")
    two_tones = [source for source in sources() if device(source).startswith(shifted)]
    keyed = [source for source in sources() if not device(source).startswith(shifted)]
    clean = [source for source in keyed if source.snr_db > 20]
    tally("FSK during OOK, 130 kHz away", pair_scenes(130e3, 0, keyed, two_tones))
    tally("OOK 23 dB under OOK, 80 kHz away", pair_scenes(80e3, 23, clean * 2, keyed))
    tally("OOK beside OOK, 40 kHz away", pair_scenes(40e3, 0, keyed, keyed[1:]))


def brief():
    """Simulated FSK packets at 20 dB."""
    for rate_hz in (250e3, 2.4e6):
        for seconds in (2e-3, 5e-4):
            scene = Scene(rate_hz, 2.1)
            starts = 0.05 + 0.0401 * np.arange(50)
            for at_s in starts:
                scene.add(fsk(scene, seconds), 20e3, 20, at_s)
            found = np.array([burst.start / rate_hz for burst in detect(scene.samples, rate_hz)])
            hits = sum(bool((abs(found - at_s) < 1e-4).any()) for at_s in starts)
            print(f"| {seconds * 1e3:g} ms FSK at {rate_hz / 1e6:g} MS/s | {hits} of 50 | {len(found) - hits} extra |")


def disturbed_noise(rate_hz, seconds, seed=0):
    """A second at a time: 20 impulses of 1 to 30 samples at 10 to 40 dB, a gain step of up to 20 dB, DC and a spur."""
    rng, count, gain = np.random.default_rng(seed), int(rate_hz), 1.0
    steady = (0.5 + np.exp(2j * np.pi * (count // 7) / count * np.arange(count))).astype(np.complex64)
    for _ in range(seconds):
        samples = rng.standard_normal(2 * count, np.float32).view(np.complex64)
        for start in rng.integers(0, count - 30, 20):
            samples[start : start + rng.integers(1, 31)] *= 10 ** rng.uniform(0.5, 2)
        samples += steady
        step = rng.integers(count)
        samples[:step] *= gain
        gain = 10 ** rng.uniform(-0.5, 0.5)
        samples[step:] *= gain
        yield samples


def quiet():
    for rate_hz, seconds in ((250e3, 600), (2.4e6, 600), (10e6, 60)):
        detector = BandDetector(Band(rate_hz))
        count = sum(len(detector.push(chunk)) for chunk in disturbed_noise(rate_hz, seconds)) + len(detector.finish())
        print(f"| {seconds} s of disturbed noise at {rate_hz / 1e6:g} MS/s | {count} bursts |", flush=True)


def chunking():
    samples = next(crowded_scenes(fm)).samples
    results = [
        [(burst.start, burst.length, burst.snr_db, burst.carrier, burst.samples.tobytes()) for burst in bursts]
        for bursts in (detect(samples, 2.4e6, chunk=chunk) for chunk in (len(samples), 100_003, 4096, 777))
    ]
    print(f"| Four chunk sizes, {len(results[0])} bursts | identical: {results.count(results[0]) == 4} |")


if __name__ == "__main__":
    reuse_freed_memory()
    every = (listed, weak, strong, crowded, others, pairs, brief, quiet, chunking)
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
