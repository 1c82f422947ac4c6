"""The detector's speed beside its peers. Run it on an idle machine; it takes under three minutes and 2 GB of disk.

    GR_IRIDIUM=FOLDER python benchmarks/detector_speed.py [wide narrow live start]

FOLDER is where ../shared/peers/build-gr-iridium has built gr-iridium. A peer that is missing is left out. Programs
take turns, and each is given its best wall-clock time as a whole process.
"""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

import numpy as np
from detection import DATA, busy, detect, transmissions
from servers import COMMAND
from timing import row

from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.detection.warm_up import warm_up
from emitterwatch.signals.formats.samples import sample_format

SAMPLES = 400_000_000  # in each file
ROUNDS = 3


def race(**lines):
    """The best seconds of each program, and what ours printed."""
    seconds, printed = dict.fromkeys(lines, np.inf), {}
    for _ in range(ROUNDS):
        for name, line in lines.items():
            with tempfile.TemporaryFile() as output:
                started = time.perf_counter()
                subprocess.run(list(map(str, line)), stdout=output, stderr=subprocess.DEVNULL, check=True)
                seconds[name] = min(seconds[name], time.perf_counter() - started)
                output.seek(0)
                printed[name] = output.read()
    return seconds, printed["ours"]


def share_found(printed, packets, period, repeats):
    """Of (start, stop, carrier) in each period. A burst must lie within 60 kHz, and share half of the time."""
    bursts = [json.loads(line) for line in printed.splitlines()]
    starts, lengths, carriers = np.array([[b["start"], b["length"], b["carrier_offset_hz"]] for b in bursts]).T
    found = 0
    for shift in range(0, period * repeats, period):
        near = (shift - period < starts) & (starts < shift + period)
        heads, tails, carriers_hz = starts[near] - shift, (starts + lengths)[near] - shift, carriers[near]
        for start, stop, carrier_hz in packets:
            shared = np.minimum(tails, stop) - np.maximum(heads, start)
            spanned = np.maximum(tails, stop) - np.minimum(heads, start)
            found += ((2 * shared >= spanned) & (abs(carriers_hz - carrier_hz) < 60e3)).any()
    return found / (len(packets) * repeats), len(bursts)


def against(title, path, data, packets, **peers):
    """Race over a file of `data` repeated, which holds `packets`."""
    period = len(data) // sample_format(path.suffix[1:]).size
    with path.open("wb") as file:
        file.writelines([data] * (repeats := round(SAMPLES / period)))
        os.fsync(file.fileno())  # or writing it back would take a core
    seconds, printed = race(ours=[COMMAND, "detect", path, "--json"], **peers)
    path.unlink()
    share, count = share_found(printed, packets, period, repeats)
    rates = {name: period * repeats / taken / 1e6 for name, taken in seconds.items()}
    title = f"`detect`, {title}: {share:.1%} of {len(packets) * repeats:,} packets found, in {count:,} bursts"
    row(title, rates.pop("ours"), "MS/s", **rates)


def untuned():
    """The code's speed was tuned on `ism` alone."""
    return transmissions(DATA / "neighbourhood") + transmissions(DATA / "sl109h")


def wide(scratch):
    scene = busy(untuned(), 2.5e6, 8, [-1000e3, -600e3, -250e3, 250e3, 600e3, 1000e3], seed=18)
    path, peers = scratch / "busy_433.92M_2500k.cs16", {}
    if folder := os.environ.get("GR_IRIDIUM"):
        peers["gr_iridium"] = [DATA.parent / "peers/fft-burst-tagger", folder, path, scene.rate_hz]
    packets = [(truth.start, truth.stop, truth.carrier_hz) for truth in scene.truth]
    against(
        "six channels of real packets in 2.5 MHz", path, sample_format("cs16").encode(scene.samples), packets, **peers
    )


def narrow(scratch):
    path = scratch / "busy_433.92M_250k.cu8"
    peers = {"rtl_433": ["rtl_433", "-R", 19, "-r", path]} if shutil.which("rtl_433") else {}
    for folder in ("neighbourhood", "sl109h", "ism"):
        captures = sorted((DATA / folder).rglob("*.cu8"))
        origins = dict(
            zip(captures, accumulate((each.stat().st_size // 2 for each in captures), initial=0), strict=False)
        )
        packets = [
            (start := origins[each.path] + each.start, start + each.length, each.carrier_hz)
            for each in transmissions(DATA / folder)
        ]
        data = b"".join(capture.read_bytes() for capture in captures)
        against(f"the captures of `{folder}` end to end", path, data, packets, **peers)


def live(scratch):
    """The detector's part of a live source: floats in small chunks on one thread, and every burst's IQ cut."""
    brief = [source for source in untuned() if source.seconds < 0.15]
    for rate_hz, seconds, channels in ((2.4e6, 8, 2), (61.44e6, 0.5, 4), (61.44e6, 0.5, 60)):
        scene = busy(brief, rate_hz, seconds, np.linspace(-0.4, 0.4, channels) * rate_hz, seed=18)
        samples, spent = scene.samples, np.inf
        for _ in range(ROUNDS):
            started = time.process_time()
            bursts = detect(samples, rate_hz, chunk=1 << 14)
            spent = min(spent, time.process_time() - started)
        found = np.mean([burst is not None for burst in scene.match(bursts)[0]])
        occupied = sum(truth.source.seconds for truth in scene.truth) * 250e3 / (seconds * rate_hz)
        title = (
            f"Live at {rate_hz / 1e6:g} MS/s, {occupied:.0%} of band times time in 250 kHz channels, {found:.0%} found"
        )
        row(title, 100 * spent / seconds, "% of a core")


def start(scratch):
    line = [COMMAND, "detect", next((DATA / "ism").glob("Renault*"))]
    row("`detect` of a small file", race(ours=line)[0]["ours"], "s")
    measured = subprocess.run(["/usr/bin/time", "-f", "%M", *line], capture_output=True, check=True)
    row("Its resident memory", int(measured.stderr.split()[-1]) / 1e3, "MB")
    started = time.perf_counter()
    subprocess.run(line, env=os.environ | {"NUMBA_CACHE_DIR": str(scratch)}, capture_output=True, check=True)
    row("The same on first use, which compiles", time.perf_counter() - started, "s")


if __name__ == "__main__":
    reuse_freed_memory()
    warm_up()
    for folder in ("cli", "library", "signals"):  # as an installation has them, even if Python writes no bytecode
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    parts = {part.__name__: part for part in (wide, narrow, live, start)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
