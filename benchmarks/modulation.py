"""The shipped modulation model on simulated bursts of unseen seeds, and on real captures.

python benchmarks/modulation.py [--dev]
"""

import sys
from collections import Counter

import numpy as np
from tasks import DATA

from emitterwatch.models.modulation import ModulationModel
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.cyclic.jammers import KINDS
from emitterwatch.signals.formats.files import open_file
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.simulator.modulations import CLASSES, LEFT_OUT
from emitterwatch.training.modulation.simulated import FIELD_SET, SETS, plain_burst

DEV = "--dev" in sys.argv
COUNT = 100 if DEV else 400
MODEL, RNG = ModulationModel.load(), np.random.default_rng(5 if DEV else 2027)
FSK = ("2fsk", "cpfsk", "gfsk", "msk")


def trials(names, snr_db, **options):
    sent = [plain_burst(name, RNG, snr_db, **options) for name in names for _ in range(COUNT)]
    return list(zip(sent, MODEL.analyse([own.samples for own in sent]), strict=True))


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
    return any(abs(own - cycle) <= 0.01 * abs(cycle) for own in found)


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
        accuracy(f"All 15 classes at {snr_db} dB", CLASSES, snr_db)
    pairs = trials([name for name in CLASSES if name not in ("wbfm", "am-dsb")], 5)
    show("Symbol rate within 1% at 5 dB", [abs((r.symbol_rate or 0) * s.sps - 1) > 0.01 and s.name for s, r in pairs])
    pairs = [(s, r) for s, r in pairs if s.name not in ("ook", "gfsk", "cpfsk", "2fsk", "ofdm")]
    outcomes = [not recovered(cycle, r.cyclic_frequencies) and s.name for s, r in pairs for cycle in true_cycles(s)]
    show("Integrity at 5 dB, linear classes and MSK", outcomes)


def real():
    def results(pattern):
        paths = sorted(DATA.glob(pattern))
        return [(path.name, result.modulation) for path in paths for result in MODEL.describe(open_file(path, Hints()))]

    said = {line.split(",")[0]: line.split(",")[2] for line in (DATA / "ism/packets.csv").read_text().splitlines()}
    show(
        "ism, real",
        [own not in (FSK if said[name] == "FSK" else ["ook"]) and name for name, own in results("ism/*.cu8")],
    )
    show("sl109h, real", [own != "ook" and own for _, own in results("sl109h/*/*.cu8")])
    show("iqforge", [not name.startswith(own) and own for name, own in results("formats/iqforge/*-meta")])


if __name__ == "__main__":
    reuse_freed_memory()
    simulated()
    real()
