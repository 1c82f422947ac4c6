"""How many real packets `--ids rtl_433` reads in a crowded 2.4 MS/s band, beside rtl_433 alone, and at what cost.

    python benchmarks/ids.py ../shared/data

A packet is one transmission of a real capture. It counts as read if it is given the id that rtl_433 reads from the
untouched capture. The decoder's filter and level were chosen on TUNED devices only.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import scenes

from emitterwatch.service.ingest.ids import name_of
from emitterwatch.service.ingest.reader import Reader
from emitterwatch.service.ingest.sources.url import SourceUrl
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import Watch

RATE_HZ = 2.4e6
CHANNELS_HZ = (-1000e3, -720e3, -440e3, -160e3, 160e3, 440e3, 720e3, 1000e3)
TUNED = {"acurite-606tx", "current-cost", "efergy-e2", "esperanza", "oil-1", "schrader-tpms", "wh5", "sensor-140"}
SETTINGS = ([], ["-Y", "autolevel"], ["-Y", "autolevel", "-Y", "magest", "-Y", "minmax"])  # rtl_433 gets its best
EACH = 12  # packets of a device


def device(source):
    return source.path.stem.split("_")[0] if source.path.parent.name == "ism" else source.path.parent.name


def as_cu8(samples):
    """With the gain that just fills the range."""
    return sample_format("cu8").encode(samples / np.quantile(np.abs(samples.real), 0.99999).astype(np.float32))


def rtl_433(data, rate_hz, options=()):
    """The time and id of everything that it reads."""
    command = ["rtl_433", "-c", "0", "-s", f"{rate_hz:.0f}", *options, "-F", "json", "-r", "cu8:-"]
    lines = subprocess.run(command, input=data, capture_output=True, check=True).stdout.splitlines()
    return [(float(reading["time"][1:-1]), name_of(reading)) for reading in map(json.loads, lines)]


@cache
def true_ids(path):
    return {name for _, name in rtl_433(path.read_bytes(), scenes.RATE)}


def read_alone(truth):
    """Whether rtl_433 reads the packet by itself, at its SNR in the scene, tuned to it at 250 kS/s."""
    scene = scenes.Scene(scenes.RATE, truth.source.seconds + 0.8)
    scene.lay(truth.source, 0.6, 0, truth.snr_db)
    data, wanted = as_cu8(scene.samples), true_ids(truth.source.path)
    return any(name in wanted for options in SETTINGS for _, name in rtl_433(data, scenes.RATE, options))


def crowded(sources, snr_db, seed=0):
    """Packets of like length go on the air three to six at a time, each in another channel."""
    rng = np.random.default_rng(seed)
    sources = sorted(sources, key=lambda source: source.seconds * rng.uniform(0.5, 2))
    crowds = []
    while sources:
        count = len(sources) if len(sources) <= 6 else min(rng.integers(3, 7), len(sources) - 3)
        crowds.append(sources[:count])
        sources = sources[count:]
    spans_s = [max(source.seconds for source in crowd) for crowd in crowds]
    scene, middle_s = scenes.Scene(RATE_HZ, sum(spans_s) + 0.15 * len(crowds) + 0.6, seed), 0.5
    for crowd, span_s in zip(crowds, spans_s, strict=True):
        middle_s += span_s / 2
        for source, channel_hz in zip(crowd, rng.permutation(CHANNELS_HZ), strict=False):
            at_s = middle_s - source.seconds * rng.uniform(0.45, 0.55)
            scene.lay(source, at_s, channel_hz + rng.uniform(-10e3, 10e3), snr_db + rng.uniform(-3, 3))
        middle_s += span_s / 2 + 0.15
    return scene


def listen(data, ids):
    """The bursts that a reader finds, and the CPU time that it and its decoder take."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "scene_433.92M_2400k.cu8").write_bytes(data)
        reader = Reader(SourceUrl.parse(f"file:{path}"), Watch(), ids)
        bursts, began = reader.poll(), time.process_time()
        while reader.status.state != "finished":
            bursts += reader.poll()
        cpu_s = time.process_time() - began + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
        reader.close()
    return bursts, cpu_s


def score(scene, bursts):
    """Which packets were read, and how many bursts got an id that was not sent there and then."""
    read, wrong = set(), 0
    for burst in (burst for burst in bursts if burst.claimed_id):
        senders = {
            index
            for index, truth in enumerate(scene.truth)
            if burst.start < truth.stop
            and truth.start < burst.start + burst.length
            and abs(burst.offset_hz - truth.carrier_hz) < 100e3
            and burst.claimed_id in true_ids(truth.source.path)
        }
        read, wrong = read | senders, wrong + (not senders)
    return read, wrong


def read_together(scene, readings):
    return {
        index
        for index, truth in enumerate(scene.truth)
        for at_s, name in readings
        if truth.start / RATE_HZ - 0.1 < at_s < truth.stop / RATE_HZ and name in true_ids(truth.source.path)
    }


def packets(data, tuned):
    devices = {}
    for folder in ("neighbourhood", "sl109h", "ism"):
        for source in scenes.transmissions(data / folder):
            if (device(source) in TUNED) == tuned and true_ids(source.path):
                devices.setdefault(device(source), []).append(source)
    return [source for sources in devices.values() for source in sources[:: -(-len(sources) // EACH)]]


def main(data):
    for title, tuned in (("tuned", True), ("held out", False)):
        sources = packets(data, tuned)
        for snr_db in (9, 15, 27):
            scene = crowded(sources, snr_db)
            recording, seconds = as_cu8(scene.samples), len(scene) / RATE_HZ
            bursts, cpu_s = listen(recording, "rtl_433")
            read, wrong = score(scene, bursts)
            alone = {index for index, truth in enumerate(scene.truth) if read_alone(truth)}
            rival = max(len(read_together(scene, rtl_433(recording, RATE_HZ, options))) for options in SETTINGS)
            missed = Counter(device(scene.truth[index].source) for index in alone - read)
            print(
                f"{title}, {len(set(map(device, sources)))} devices, up to {snr_db} ± 3 dB, {len(sources)} packets in"
                f" {seconds:.0f} s: emitterwatch reads {len(read)} ({wrong} wrong ids), rtl_433 on the file {rival}."
                f" Of the {len(alone)} that rtl_433 reads one at a time: {len(read & alone)}, missing {dict(missed)}."
                f" CPU {cpu_s / seconds:.1%} of a core, or {listen(recording, None)[1] / seconds:.1%} without ids",
                flush=True,
            )


if __name__ == "__main__":
    reuse_freed_memory()
    main(Path(sys.argv[1]))
