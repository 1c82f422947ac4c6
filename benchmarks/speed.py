"""The paths that busy_service.py leaves out, beside their peers, with default settings. Run it on an idle machine.

    python benchmarks/speed.py [cut adsb live rest history large jobs formats]

Peers that are not installed are left out: GNU Radio, litserve and mosec. `rest` needs wrk, `jobs` GNU time.
"""

import io
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import zmq
from jobs import formats, jobs
from servers import COMMAND, free_port, memory_mb, metric, model, ours, seconds, server, wrk
from tasks import DATA
from timing import best_seconds, row

from emitterwatch.models.bundle import Bundle
from emitterwatch.models.classifier import Classifier
from emitterwatch.service.store.database import FILE, Store
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.formats.recording import CutBursts
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.scene import stream
from emitterwatch.signals.tuner import Band

HERE = Path(__file__).parent


def in_process(preset, count, emitters=None):
    (kind,) = Bundle.load(model(preset)).kinds
    rows = CutBursts(np.resize(Simulator(PRESETS[preset]).bursts(1, 256, seed=5), (count, kind.profile.window)), Band())
    if emitters:
        known, more = len(kind.gallery.ids), [str(row) for row in range(len(kind.gallery.ids), emitters)]
        templates = [kind.gallery.template(row % known) for row in range(len(more))]
        kind = replace(kind, gallery=kind.gallery.with_templates(more, more, templates))
    classifier = Classifier(Bundle((kind,)))
    return count / best_seconds(lambda: list(classifier.classify(rows)))


def cut(scratch):
    import torch

    from emitterwatch.models.network.table1 import Table1CvCNN

    torch.set_num_threads(1)
    for preset, length, count in (("wifi", 256, 4096), ("adsb", 4096, 512)):
        network, batch = Table1CvCNN(length, 1).eval(), torch.randn(16384 // length * 2, 2, length)
        with torch.no_grad():
            paper = len(batch) / best_seconds(lambda network=network, batch=batch: network(batch))
        row(f"Cut bursts to decisions, {length} samples, one core", in_process(preset, count), "/s", table_1=paper)
    row("The same at 256 samples, 1,000 emitters", in_process("wifi", 4096, 1000), "/s")


def adsb(scratch):
    frames = (DATA / "adsb/modes1_1090M_2000k.cu8").read_bytes()
    (path := scratch / "x_2000k.cu8").write_bytes(frames * 200)
    row(
        "`detect --profile adsb`",
        len(frames) * 200 / 4e6 / seconds(COMMAND, "detect", path, "--profile", "adsb"),
        "x real time",
    )


def live(scratch):
    """A PUSH socket waits for its reader, so its pace is the most that can be taken with nothing dropped."""
    period, bursts, loops = 61_440, 200, 40
    samples = np.concatenate(list(stream(Simulator(PRESETS["wifi"]), lambda turn: turn % 4, period, 3, bursts)))
    messages = [zmq.Frame(part.tobytes()) for part in samples[: period * bursts].reshape(-1, 4096)]
    total = period * bursts * loops
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.linger = 0
        address = f"tcp://127.0.0.1:{sender.bind_to_random_port('tcp://127.0.0.1')}"

        def send(loops, rate=None):
            started = time.perf_counter()
            for count, message in enumerate(messages * loops):
                sender.send(message, copy=False)
                if rate and count % 32 == 0:
                    time.sleep(max(0, started + count * 4096 / rate - time.perf_counter()))

        def latencies(client):
            pattern = r'stage_seconds_bucket\{le="(.+)",stage="burst_to_decision"\} (.+)'
            return np.array(re.findall(pattern, client.get("/metrics").text), float).T

        with ours(scratch, "--source", f"zmq+{address}?socket=pull") as (client, process):
            send(1)
            time.sleep(1.5)
            started = time.perf_counter()
            send(loops)
            while metric(client, "decisions_total") + metric(client, "bursts_dropped") < bursts * (loops + 1) - 30:
                time.sleep(0.02)
            rate = total / (time.perf_counter() - started)
            time.sleep(1.5)
            before = latencies(client)[1]
            send(loops // 2, rate / 2)
            edges, after = latencies(client)
            time.sleep(1.5)
            memory = memory_mb(process)
            lost = bursts * (1 + loops + loops // 2) - metric(client, "decisions_total")
        peers = {}
        if not subprocess.run(["/usr/bin/python3", "-c", "import gnuradio"], capture_output=True).returncode:
            peer = subprocess.Popen(
                ["/usr/bin/python3", "-P", HERE / "gnuradio_peer.py", address, str(total - period * bursts)],
                stdout=subprocess.PIPE,
            )
            sender.sndtimeo = 3000
            with suppress(zmq.Again):  # it goes once it has had its count
                send(loops)
            peers["gnuradio"] = (total - period * bursts) / float(peer.communicate()[0].split()[-1]) / 1e6
    row(f"Live cf32 over ZeroMQ, a burst every {period} samples, {lost:.0f} lost", rate / 1e6, "MS/s", **peers)
    row(
        "Burst closed to decision at half load, p99 under",
        1e3 * edges[np.argmax(after - before >= 0.99 * (after - before)[-1])],
        "ms",
    )
    row("Resident memory of the service and its workers", memory, "MB")


def rest(scratch):
    rows = Simulator(PRESETS["wifi"]).bursts(1, 256, seed=5)
    many, one = {}, {}
    for peer in filter(find_spec, ("fastapi", "litserve", "mosec")):
        body = (
            (json.dumps({"iq": rows[0].tobytes().hex()}).encode(), "application/json")
            if peer == "litserve"
            else (rows[0].tobytes(),)
        )
        with server([sys.executable, HERE / "peers.py", peer, model("wifi"), port := free_port()], port) as (client, _):
            many[peer], one[peer] = (wrk(scratch, client, body[0], count, *body[1:]) for count in (64, 1))
    np.save(npy := io.BytesIO(), rows)
    text = json.dumps({"bursts": [{"i": own.real.tolist(), "q": own.imag.tolist()} for own in rows]}).encode()
    with ours(scratch) as (client, _):
        row("`/classify`, one burst, 64 connections", wrk(scratch, client, rows[0].tobytes(), 64), "/s", **many)
        row("`/classify`, one burst, one connection", wrk(scratch, client, rows[0].tobytes(), 1), "/s", **one)
        batched, as_json = (
            256 * wrk(scratch, client, npy.getvalue(), 4),
            256 * wrk(scratch, client, text, 4, "application/json"),
        )
    row("`/classify`, 256 bursts as .npy", batched, "bursts/s", in_process=in_process("wifi", 256))
    row("`/classify`, 256 bursts as JSON", as_json, "bursts/s")


def history(scratch):
    store, count = Store(scratch / "history"), 10_000_000
    sqlite3.connect(scratch / "history" / FILE, isolation_level=None).execute(
        """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO decisions
        SELECT i, i, i, 'source-' || (i % 3), iif(i % 20, 'known', 'unknown'),
        iif(i % 20, 'emitter-' || (i % 1000), NULL), iif(i % 20, NULL, i / 10000), NULL, 0, zeroblob(300) FROM n""",
        (count,),
    )
    filters = [
        {},
        {"emitter": "emitter-7"},
        {"group": 3},
        {"decision": "undecided"},
        {"mismatch": True},
        {"source": "x"},
    ]
    slowest = max(
        best_seconds(lambda own=own: store.decisions.page(1000, count // 2, 5.0, **own), 0.1) for own in filters
    )
    row("A page of 1,000 from ten million decisions, slowest filter", 1e3 * slowest, "ms")


def large(scratch):
    captures = b"".join(path.read_bytes() for path in sorted((DATA / "sl109h").glob("*/*.cu8")))
    with (path := scratch / "large_433.92M_250k.cu8").open("wb") as file:
        file.writelines([captures] * (4_000_000_000 // len(captures) + 1))
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [COMMAND, "classify", "demo", path, "--json"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    while process.poll() is None:
        peak = max(peak, (memory := process.memory_info()).rss - memory.shared)
        time.sleep(0.1)
    assert process.returncode == 0
    assert b"%" in process.stderr.read()
    row(
        f"`classify` of 4 GB of busy cu8, in {peak / 1e6:.0f} MB of private memory",
        path.stat().st_size / 2e6 / (time.perf_counter() - started),
        "MS/s",
    )


if __name__ == "__main__":
    reuse_freed_memory(1_000_000_000)
    paths = {path.__name__: path for path in (cut, adsb, live, rest, history, large, jobs, formats)}
    for name in sys.argv[1:] or paths:
        with tempfile.TemporaryDirectory() as folder:
            paths[name](Path(folder))
