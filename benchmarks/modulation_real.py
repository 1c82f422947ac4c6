"""The shipped modulation model on real captures, none of which it is trained on. Timings need rtl_433.

python benchmarks/modulation_real.py design|held-out [--quick]

A capture is judged by its burst of most energy, as most also hold scraps of other transmitters.
"""

import csv
import re
import statistics
import subprocess
import sys
from collections import Counter
from functools import cache

import numpy as np
from modulation_devices import FAMILIES, RATES_HZ, candidates, devices, main_burst
from tasks import DATA

from emitterwatch.models.modulation import ModulationModel
from emitterwatch.models.modulation_results import described
from emitterwatch.signals.formats.files import open_file
from emitterwatch.signals.formats.names import Hints

HALF, QUICK = sys.argv[1], "--quick" in sys.argv
MODEL = ModulationModel.load()
COMMON = 0.1  # of rtl_433's pulses or gaps
FEWEST_PULSES = 16
WITHIN = 0.05


@cache
def decisions(path, rate_hz=250e3):
    parts = candidates(path, rate_hz)
    return [found for part in parts for found in described(part, MODEL.analyse([burst.body for burst in part.bursts]))]


def families():
    for rate_hz in RATES_HZ:
        outcomes, shares, misses, sure = Counter(), [], Counter(), []
        for device in devices(DATA, HALF):
            answers = [main_burst(decisions(path, rate_hz)) for path in device.paths[:: 5 if QUICK else 1]]
            names = [answer.modulation if answer else "no burst" for answer in answers]
            right = [FAMILIES.get(name) == device.family for name in names]
            for name, good in zip(names, right, strict=True):
                outcomes["right" if good else "unnamed" if name in ("unknown", "no burst") else "wrong"] += 1
                misses.update([] if good else [f"{device.name}: {name}"])
            shares.append(statistics.mean(right))
            sure += [answer.confidence for answer in answers if answer and answer.confidence]
        print(
            f"| {rate_hz / 1e6} MS/s | {dict(outcomes)} | {statistics.mean(shares):.1%} by device, of {len(shares)} "
            f"| mean confidence {statistics.mean(sure):.2f} | {dict(misses)} |",
            flush=True,
        )


def wifi():
    """Packets lie so close in these captures that some share a burst. Each is also cut alone, by its label."""
    rows = list(csv.DictReader((DATA / "wideband/packets.csv").read_text().splitlines()))
    counts, spacings = Counter(), []
    for path in devices(DATA, HALF, ["ofdm"])[0].paths:
        found, capture = decisions(path), open_file(path, Hints()).captures[0]
        for start, stop in ((int(row["start"]), int(row["stop"])) for row in rows if row["file"].endswith(path.name)):
            size = "over 1,000 samples" if stop - start > 1000 else "shorter"
            holding = [burst for burst in found if burst.start <= (start + stop) / 2 < burst.start + burst.length]
            counts[size, "all"] += 1
            counts[size, "as detected"] += any(burst.modulation == "ofdm" for burst in holding)
            counts[size, "cut alone"] += MODEL.analyse([capture.read(start, stop)])[0].modulation == "ofdm"
        spacings += [burst.subcarrier_spacing_hz or 0 for burst in found if burst.modulation == "ofdm"]
    near = sum(abs(spacing / 312.5e3 - 1) < 0.01 for spacing in spacings)
    print(f"| Wi-Fi packets that are ofdm | {dict(counts)} | spacing within 1%: {near} of {len(spacings)} |")


def rtl_433_widths(path, peak):
    """The common pulse and gap widths, in microseconds, of the package with most pulses. `peak` is of full scale."""
    (capture,) = open_file(path, Hints()).captures
    parts = capture.read(0, len(capture)).view(np.float32)
    parts = np.r_[parts * min(1, peak / np.abs(parts).max()), np.zeros(100_000)]  # so that the last package ends
    command = ["rtl_433", "-c", "0", "-A", "-s", f"{capture.band.rate_hz:.0f}", "-r", "cu8:-"]
    samples = np.rint(127.5 + 127.5 * parts).astype(np.uint8).tobytes()
    report = subprocess.run(command, input=samples, capture_output=True).stderr.decode()
    packages = [
        [
            [(int(count), int(width)) for count, width in re.findall(r"count: +(\d+), +width: +(\d+) us", part)]
            for part in re.findall(r"(?:Pulse|Gap) width distribution:\n((?: \[.*\n)*)", package)
        ]
        for package in report.split("Analyzing pulses")[1:]
    ]
    best = max(packages, key=lambda package: sum(count for count, _ in package[0]), default=[[]])
    total = sum(count for count, _ in best[0])
    common = [[width for count, width in part if count >= COMMON * total] for part in best]
    return common if total >= FEWEST_PULSES and all(common) and all(map(min, common)) else None


def timing_errors(ours, pulses, gaps):
    """The worst relative error of the pulse widths, of the gap widths, and that of the chip rate."""
    if not ours or not ours.pulse_widths_us:
        return 1.0, 1.0, 1.0
    pulse, gap = min(pulses), min(gaps)
    chip_us = (pulse + gap) / 2 if 0.62 < pulse / gap < 1.6 else min(pulse, gap)
    pairs = (pulses, ours.pulse_widths_us), (gaps, ours.gap_widths_us)
    widths = [max(min(abs(width / their - 1) for width in found) for their in theirs) for theirs, found in pairs]
    return *widths, abs(ours.symbol_rate_hz * chip_us / 1e6 - 1)


def timings(peak):
    """A device agrees if the median of its captures does."""
    agreeing = []
    for device in devices(DATA, HALF):
        rows = [
            (path, rtl_433_widths(path, peak)) for path in device.paths[:: 5 if QUICK else 1] if path.suffix != ".npy"
        ]
        if rows := [(main_burst(decisions(path)), *widths) for path, widths in rows if widths]:
            errors = [statistics.median(column) for column in zip(*(timing_errors(*row) for row in rows), strict=True)]
            agreeing.append([error <= WITHIN for error in errors])
            ours, *theirs = rows[len(rows) // 2]
            codings = dict(Counter(row[0] and row[0].coding for row in rows))
            print(
                f"| {device.name} | {codings} | {' | '.join(f'{error:.1%}' for error in errors)} | rtl_433 {theirs}",
                end="",
            )
            print(f" | ours {ours.pulse_widths_us} {ours.gap_widths_us} {ours.symbol_rate_hz} Bd |" if ours else " | |")
    pulses, gaps, rates = map(sum, zip(*agreeing, strict=True))
    both = sum(pulse and rate for pulse, _, rate in agreeing)
    print(
        f"Of {len(agreeing)} devices, within 5%: pulses {pulses}, gaps {gaps}, rates {rates}, pulses and rates {both}"
    )


if __name__ == "__main__":
    timings(1)
    print("rtl_433 lengthens pulses that reach full scale by some 16 us. Given the same captures at 60% of it:")
    timings(0.6)
    wifi()
    families()
