"""What a user gets on busy air, as whole processes with default settings. Run it on an idle machine.

    python benchmarks/busy_service.py [prepare wide latency rtl_sdr tracked rest start train]

Inputs and bundles are made once, by `prepare` or on first use, and kept in results/speed. Delete that folder after a
change to training. `rest` needs wrk and mosec, `rtl_sdr` needs rtl_433, and `train` GNU time.
"""

import io
import json
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import zmq
from busy_air import Air
from crowd import crowd
from jobs import cost
from servers import COMMAND, cpu_seconds, free_port, memory_mb, metric, model, node, ours, seconds, server, wrk
from tasks import DATA
from timing import row

from emitterwatch.signals.detection.segmentation import PAUSE_S
from emitterwatch.signals.simulator.presets import PRESETS, Simulator

WIDE = Air(61.44e6, 2), Air(30.72e6, 2), Air(23.04e6, 2), Air(15.36e6, 2)
RTL_SDR = Air(2.4e6, 15)
BASELINE = Air(2.4e6, 40, strangers=False)
VERDICTS = "known", "unknown", "undecided"
MESSAGE_S = 0.005  # at most, as is the next
MESSAGE_SAMPLES = 1 << 16


class Radio:
    """A PUSH socket waits for its reader, so a service that cannot keep up shows as a sender that is late."""

    def __init__(self, socket, rate_hz):
        self.socket, self.rate_hz = socket, rate_hz
        self.sent = [(0, 0.0)]  # samples so far, and when

    def play(self, data, loops=1, speed=1.0):
        """At `speed` times real time. Returns how late the last message was, in seconds."""
        size = 4 * min(MESSAGE_SAMPLES, round(MESSAGE_S * self.rate_hz))
        messages = [memoryview(data)[start : start + size] for start in range(0, len(data), size)]
        started, first = time.perf_counter(), self.sent[-1][0]
        for message in messages * loops:
            position = self.sent[-1][0] + len(message) // 4
            due = started + (position - first) / self.rate_hz / speed
            if (wait_s := due - time.perf_counter()) > 0:
                time.sleep(wait_s)
            self.socket.send(message, copy=False)
            self.sent.append((position, due))
        return time.perf_counter() - self.sent[-1][1]


@contextmanager
def listening(scratch, air, *options):
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.linger, socket.sndhwm, socket.sndtimeo = 0, 16, 60_000
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        url = f"zmq+tcp://127.0.0.1:{port}?socket=pull&format=cs16&rate={air.rate_hz:.0f}&freq=433.92M"
        with node("serve", "--data-dir", tempfile.mkdtemp(dir=scratch), "--source", url, *options) as (client, process):
            yield Radio(socket, air.rate_hz), client, process


def caught_up(radio, client):
    """Wait until all that was sent has been read, and all that was found is decided or dropped."""
    while (source := client.get("/sources").json()["sources"][0])["samples"] < radio.sent[-1][0]:
        time.sleep(0.05)
    while metric(client, "decisions_total") + metric(client, "bursts_dropped") < source["bursts"]:
        time.sleep(0.05)


def outcome(client):
    verdicts = (f"""{metric(client, f'decisions_total{{decision="{name}"'):.0f} {name}""" for name in VERDICTS)
    return f"{', '.join(verdicts)}, {metric(client, 'bursts_dropped'):.0f} dropped"


def wide(scratch, loops=3):
    """Narrower and narrower air, until one is taken in real time. A wider band holds more bursts at once."""
    for air in WIDE:
        data, title = air.samples(), f"Live at {air.rate_hz / 1e6:g} MS/s"
        with listening(scratch, air, "--model", air.bundle(scratch / "air.bundle")) as (radio, client, process):
            radio.play(data)
            caught_up(radio, client)
            started, spent = time.perf_counter(), cpu_seconds(process)
            radio.play(data, loops, speed=np.inf)
            caught_up(radio, client)
            pace = loops * air.loop_s / (time.perf_counter() - started)
            cores, sent = (cpu_seconds(process) - spent) / (loops * air.loop_s), sum(map(len, air.plan())) * (loops + 1)
            row(f"{title}, unpaced, {sent} sent: {outcome(client)}; needs {cores:.2f} cores", pace, "x real time")
            if pace >= 1:
                late_s = radio.play(data, 2 * loops)
                caught_up(radio, client)
                dropped, memory = metric(client, "bursts_dropped"), memory_mb(process, "pss")
                return row(
                    f"{title}, paced: {dropped:.0f} dropped; {memory:.0f} MB PSS; the sender ended", late_s, "s late"
                )


def latency(scratch):
    """From when the pause after a burst has passed on the air, to its decision reaching a client of /events."""
    for air, loops in ((WIDE[-1], 5), (RTL_SDR, 1)):
        data, heard = air.samples(), []
        with listening(scratch, air, "--model", air.bundle(scratch / "air.bundle")) as (radio, client, _):
            radio.play(data, 2, speed=np.inf)
            caught_up(radio, client)
            threading.Thread(target=_note_events, args=(client, heard), daemon=True).start()
            del radio.sent[:-1]
            radio.play(data, loops)
        positions, times = np.array(radio.sent[1:]).T
        events = [(at, json.loads(text)) for at, text in heard[:]]
        ends = np.array([(at, e["start"] + e["length"]) for at, e in events if e.get("start", 0) > positions[0]])
        delays_ms = 1e3 * (ends[:, 0] - np.interp(ends[:, 1], positions, times) - PAUSE_S)
        title = f"{len(ends)} bursts at {air.rate_hz / 1e6:g} MS/s, median {np.median(delays_ms):.0f} ms"
        row(f"From a burst's end to its decision, beyond the pause: {title}; p99", np.quantile(delays_ms, 0.99), "ms")


def _note_events(client, heard):
    with suppress(httpx.TransportError), httpx.stream("GET", f"{client.base_url}/events", trust_env=False) as events:
        heard.extend((time.perf_counter(), line[5:]) for line in events.iter_lines() if line.startswith("data:"))


def rtl_sdr(scratch):
    for options in ((), ("--ids", "rtl_433")):
        with listening(scratch, RTL_SDR, *options) as (radio, client, process):
            radio.play(BASELINE.samples(), speed=5)
            caught_up(radio, client)
            client.post("/baseline/end").raise_for_status()
            data, spent = RTL_SDR.samples(), cpu_seconds(process)
            radio.play(data)
            share = (cpu_seconds(process) - spent) / RTL_SDR.loop_s
            memory = f"{memory_mb(process):.0f} MB RSS and {memory_mb(process, 'pss'):.0f} MB PSS"
            title = f"2.4 MS/s with no model{' and `--ids`' * bool(options)}: {outcome(client)}; {memory}"
            row(title, 100 * share, "% of a core")


def tracked(scratch, at_once=256):
    bundle, opening, traffic = crowd()

    def bodies(rows):
        for start in range(0, len(rows), at_once):
            np.save(npy := io.BytesIO(), rows[start : start + at_once])
            yield npy.getvalue()

    with node("serve", "--model", bundle, "--data-dir", scratch / "data") as (client, process):

        def post(body):
            return client.post("/classify?source=air", content=body).raise_for_status()

        for body in bodies(opening):
            post(body)
        while not all(group["modulation"] for group in client.get("/unknowns").json()["groups"] if group["alerting"]):
            time.sleep(0.5)
        requests = list(bodies(traffic)) * 3
        started, spent = time.perf_counter(), cpu_seconds(process)
        with ThreadPoolExecutor(4) as senders:
            answers = list(senders.map(post, requests))
        rate, spent = 3 * len(traffic) / (time.perf_counter() - started), cpu_seconds(process) - spent
        verdicts = Counter(each["decision"] for answer in answers for each in answer.json()["decisions"])
        emitters, groups = metric(client, "known_emitters"), metric(client, "unknown_groups")
    title = f"{emitters:.0f} emitters and {groups:.0f} groups, {verdicts['known'] / verdicts.total():.0%} known"
    row(f"Bursts tracked and stored, {title}, {1e6 * spent / verdicts.total():.0f} µs of CPU each", rate, "/s")


def rest(scratch):
    body = Simulator(PRESETS["wifi"]).bursts(1, 1, seed=5).tobytes()
    line = [sys.executable, Path(__file__).with_name("peers.py"), "mosec", model("wifi"), port := free_port()]
    with server(line, port) as (peer, _), ours(scratch) as (client, _):
        rates = np.max([[wrk(scratch, each, body, 64) for each in (client, peer)] for _ in range(2)], axis=0)
    row("`/classify`, one burst, 64 connections", rates[0], "/s", mosec=rates[1])


def start(scratch):
    small = next((DATA / "ism").glob("Renault*"))
    row("`classify` of a small file", min(seconds(COMMAND, "classify", "demo", small) for _ in range(3)), "s")
    model("wifi")
    started = time.perf_counter()
    with ours(scratch) as (client, _):
        client.get("/readyz").raise_for_status()
        row("`serve` ready", time.perf_counter() - started, "s")


def train(scratch):
    """Five real sensors' captures, repeated to 200 MB each."""
    for sensor in sorted(folder for folder in (DATA / "sl109h").iterdir() if folder.is_dir()):
        captures = b"".join(path.read_bytes() for path in sorted(sensor.glob("*.cu8")))
        (folder := scratch / "data" / sensor.name).mkdir(parents=True)
        np.resize(np.frombuffer(captures, np.uint8), 200_000_000).tofile(folder / "g_433.92M_250k.cu8")
    print(f"| `train` on 1 GB of cu8 | {cost('train', scratch / 'data', '--out', scratch / 'own.bundle')} | |")


def prepare(scratch):
    for air in (RTL_SDR, BASELINE, *WIDE):
        air.samples()
    RTL_SDR.bundle(scratch / "air.bundle")
    crowd()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (prepare, wide, latency, rtl_sdr, tracked, rest, start, train)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
