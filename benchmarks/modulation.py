"""The shipped modulation model on simulated bursts of unseen seeds. modulation_real.py has the real captures.

python benchmarks/modulation.py [--dev]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the commands do; spinning threads would count as work

import sys
import time
import timeit
from collections import Counter
from itertools import pairwise

import numpy as np
from modulation_devices import FAMILIES

from emitterwatch.models.modulation import ModulationModel
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.cyclic.jammers import KINDS
from emitterwatch.signals.simulator.modulations import CLASSES, LEFT_OUT
from emitterwatch.signals.simulator.packets import PACKETS
from emitterwatch.training.modulation.simulated import (
    FIELD_SET,
    SETS,
    cellular_burst,
    lora_burst,
    packet_burst,
    plain_burst,
    varied_burst,
)

DEV = "--dev" in sys.argv
COUNT = 100 if DEV else 400
MODEL, RNG = ModulationModel.load(), np.random.default_rng(5 if DEV else 2027)
NEWER = ("ask", "4fsk", "lora", "carrier")
OLDER = [name for name in CLASSES if name not in NEWER]


def trials(names, snr_db, **options):
    sent = [plain_burst(name, RNG, snr_db, **options) for name in names for _ in range(COUNT)]
    return list(zip(sent, MODEL.analyse([burst.samples for burst in sent]), strict=True))


def show(title, outcomes):
    """Each outcome is None where it was right, and otherwise what went wrong."""
    wrong = Counter(filter(None, outcomes))
    print(
        f"| {title} | {1 - wrong.total() / len(outcomes):.1%} of {len(outcomes)} | {dict(wrong.most_common(5))} |",
        flush=True,
    )


def accuracy(title, names, snr_db, **options):
    pairs = [(sent.name, result.modulation) for sent, result in trials(names, snr_db, **options)]
    show(title, [found != (name if name in CLASSES else "unknown") and f"{name}: {found}" for name, found in pairs])


def true_cycles(sent):
    """The second-order cyclic frequencies, and four times the carrier where the fourth order has it."""
    rate, doubled = 1 / sent.sps, 2 * sent.carrier
    sides = {"bpsk": (-1, 0, 1), "pam4": (-1, 0, 1), "msk": (-0.5, 0.5), "oqpsk": (-1, 1)}.get(sent.name, ())
    fourfold = [2 * doubled] * (sent.name in ("qpsk", "oqpsk", "qam16", "qam64"))
    return [rate] * (sent.name != "oqpsk") + [doubled + side * rate for side in sides] + fourfold


def recovered(cycle, found):
    cycle = (cycle + 0.5) % 1 - 0.5
    return any(abs(line - cycle) <= 0.01 * abs(cycle) for line in found)


def simulated():
    for snr_db in (0, -5):
        accuracy(f"BPSK, QPSK, MSK and OQPSK at {snr_db} dB", FIELD_SET, snr_db)
    for kind in KINDS:
        accuracy(f"The same at 10 dB under a {kind} jammer", FIELD_SET, 10, jamming=kind)
    accuracy("Noise", ["noise"], 10)
    accuracy("Modulations left out of training, at 10 dB", LEFT_OUT, 10)
    for name in "AB":
        accuracy(f"Set {name} at 10 dB", SETS[name], 10)
        accuracy(f"Set {name} at 10 dB, 128 samples", SETS[name], 10, length=128)
    for snr_db in (0, 10, 60):
        accuracy(f"The 15 classes of the first release at {snr_db} dB", OLDER, snr_db)
    pairs = trials([name for name in OLDER if name not in ("wbfm", "am-dsb")], 5)
    show("Symbol rate within 1% at 5 dB", [abs((r.symbol_rate or 0) * s.sps - 1) > 0.01 and s.name for s, r in pairs])
    pairs = [(s, r) for s, r in pairs if s.name not in ("ook", "gfsk", "cpfsk", "2fsk", "ofdm")]
    outcomes = [not recovered(cycle, r.cyclic_frequencies) and s.name for s, r in pairs for cycle in true_cycles(s)]
    show("Integrity at 5 dB, linear classes and MSK", outcomes)


def new_classes():
    for name in NEWER:
        accuracy(f"{name} at 5 dB", [name], 5)
    for snr_db in (5, 15):
        frames = [cellular_burst(RNG, snr_db) for _ in range(COUNT)]
        found = MODEL.analyse([samples for samples, _ in frames])
        show(f"LTE-like frames at {snr_db} dB", [result.modulation != "ofdm" and result.modulation for result in found])
        spacings = [
            (result.subcarrier_spacing or 0) * rate_hz for (_, rate_hz), result in zip(frames, found, strict=True)
        ]
        show(
            "Their spacing within 1% of 15 kHz",
            [abs(spacing / 15e3 - 1) > 0.01 and ("wrong" if spacing else "none") for spacing in spacings],
        )
    outcomes = []
    for factor in list(range(7, 13)) * (COUNT // 8):
        sps = RNG.uniform(1, 4)
        (result,) = MODEL.analyse([lora_burst(RNG, factor, sps, 5)])
        right = (result.modulation, result.spreading_factor) == ("lora", factor) and abs(
            result.bandwidth * sps - 1
        ) < 0.01
        outcomes.append(not right and f"SF{factor}: {result.modulation} {result.spreading_factor}")
    show("LoRa packets of SF7 to SF12 at 5 dB: class, spreading factor, and bandwidth within 1%", outcomes)


def packets():
    """Whole packets through a poor receiver, and how well the confidence foretells what is right."""
    names = [name for name in PACKETS if name in CLASSES for _ in range(COUNT)]
    found = MODEL.analyse([packet_burst(name, RNG) for name in names])
    pairs = [(name, result.modulation) for name, result in zip(names, found, strict=True)]
    show(
        "Whole packets through a poor receiver, with the kinds of two-tone FSK as one",
        [FAMILIES.get(name, name) != FAMILIES.get(said, said) and f"{name}: {said}" for name, said in pairs],
    )
    names += (varied := [name for name in CLASSES for _ in range(COUNT)])
    found += MODEL.analyse([varied_burst(name, RNG).samples for name in varied])
    said, right = np.array(
        [(r.confidence, r.modulation == n) for n, r in zip(names, found, strict=True) if r.confidence]
    ).T
    for low, high in pairwise((0, 0.5, 0.7, 0.9, 0.97, 1.01)):
        rows = (said >= low) & (said < high)
        print(f"| Confidence from {low}: {said[rows].mean():.1%} | {right[rows].mean():.1%} of {rows.sum()} | |")


def speed():
    bursts = [plain_burst(name, RNG, 10).samples for name in list(CLASSES) * 40]
    seconds = min(timeit.repeat(lambda: MODEL.analyse(bursts), timer=time.process_time, number=1))
    print(f"| Bursts of 4,096 samples in a second of one core | {len(bursts) / seconds:.0f} | |")


if __name__ == "__main__":
    reuse_freed_memory()
    simulated()
    new_classes()
    packets()
    speed()
