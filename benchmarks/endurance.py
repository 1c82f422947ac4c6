"""One host under strain, with default settings.

python benchmarks/endurance.py [recovery overload soak]
"""

import asyncio
import io
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import zmq
from servers import memory_mb, metric, ours

from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.scene import stream

SIMULATOR = Simulator(PRESETS["wifi"])
OVERLOAD_S, SOAK_S = 30, 1800


def npy(rows):
    np.save(body := io.BytesIO(), rows)
    return body.getvalue()


def recovery(scratch):
    """From `kill -9` of each child until it has been replaced and its work is being done again."""
    body = npy(SIMULATOR.bursts(1, 256, seed=5))
    with ours(scratch, "--source", "sim:") as (client, process):
        client.post("/modulation", content=body)
        time.sleep(2)
        workers = {"ingest.worker": None, "inference.worker": "/classify", "modulation_worker": "/modulation"}
        for worker, route in workers.items():
            next(child for child in process.children() if child.cmdline()[-1].endswith(worker)).kill()
            started = time.perf_counter()
            if route:
                client.post(route, content=body).raise_for_status()
            for state in () if route else ("failed", "running"):
                while client.get("/sources").json()["sources"][0]["state"] != state:
                    time.sleep(0.01)
            print(f"{worker} works again after {time.perf_counter() - started:.2f} s")


async def offer(port, body, rate, seconds):
    """Requests at a fixed rate, whether or not earlier ones are answered. Returns the waits, by status."""
    head = b"POST /classify HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(body)
    waits = defaultdict(list)

    async def ask():
        started = time.perf_counter()
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(head)
        writer.write(body)
        try:
            status = (await reader.readline())[9:12].decode()
        except OSError as error:
            status = type(error).__name__
        waits[status].append(time.perf_counter() - started)
        writer.transport.abort()

    async with asyncio.TaskGroup() as requests:
        for due in time.perf_counter() + np.arange(0, seconds, 1 / rate):
            await asyncio.sleep(due - time.perf_counter())
            requests.create_task(ask())
    return waits


def watched(client, process, work):
    """Run `work`, and report on memory and on the routes that must keep answering."""
    memory, waits, thread = [], [], threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        for route in ("/healthz", "/metrics"):
            waits.append(client.get(route).raise_for_status().elapsed.total_seconds())
        memory.append(memory_mb(process))
        time.sleep(0.25)
    thirds = ", ".join(f"{part.max():.0f}" for part in np.array_split(np.array(memory), 3))
    print(f"  Peak memory in each third: {thirds} MB. Slowest /healthz or /metrics: {max(waits):.2f} s")


@contextmanager
def transmitted(bursts_per_s, seconds):
    """A source's URL, and what sends it known emitters' bursts, close together."""
    period, count = 2048, 1024
    air = np.concatenate(list(stream(SIMULATOR, lambda turn: turn % 4, period, 3, count)))[: period * count]
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:

        def transmit():
            times = time.perf_counter() + np.arange(0, seconds, 128 / bursts_per_s)
            for due, part in zip(times, cycle(air.reshape(-1, 128 * period)), strict=False):
                time.sleep(max(0, due - time.perf_counter()))
                sender.send(part)

        sender.linger = 0
        yield f"zmq+tcp://127.0.0.1:{sender.bind_to_random_port('tcp://127.0.0.1')}?socket=pull", transmit


def overload(scratch):
    """The paper's network is slow enough for two cores to offer it ten times what it can take."""
    body = npy(SIMULATOR.bursts(1, 256, seed=5))
    with ours(scratch, method="psgrnn") as (client, process):
        waits = [client.post("/classify", content=body).elapsed.total_seconds() for _ in range(8)]
        capacity = 256 / min(waits)
        print(f"Capacity: {capacity:.0f} bursts/s. REST at ten times that:")

        def flood():
            for status, own in asyncio.run(offer(client.base_url.port, body, capacity / 25.6, OVERLOAD_S)).items():
                print(f"  {len(own)} answered {status}, p99 after {np.quantile(own, 0.99):.3f} s")

        watched(client, process, flood)

    with transmitted(10 * capacity, OVERLOAD_S) as (source, transmit):
        with ours(scratch, "--source", source, method="psgrnn") as (client, process):
            print("A live source at ten times that:")
            watched(client, process, transmit)
            names, counts = ("bursts_detected", "decisions_total", "bursts_dropped"), None
            while counts != (counts := [metric(client, name) for name in names]):
                time.sleep(3)
        print("  {:.0f} detected, {:.0f} decided, {:.0f} dropped".format(*counts))


def soak(scratch):
    """A live source of 1,000 known bursts a second, a new stranger every second, and a page that has frozen."""
    with (
        transmitted(1000, SOAK_S) as (source, transmit),
        ours(scratch, "--source", source) as (client, process),
        client.stream("GET", "/events?waterfall=true"),
    ):
        threading.Thread(target=transmit, daemon=True).start()
        print("| Minute | Decisions | Groups | Alerting | Memory, MB | Descriptors | Series | Disk, MB |")
        for second, due in enumerate(time.time() + np.arange(SOAK_S + 1)):
            time.sleep(max(0, due - time.time()))
            # Closer to each other, most would share groups.
            stranger = npy(replace(SIMULATOR, impairments=2.5).bursts(100 + second, 20, seed=5))
            client.post(f"/classify?source=visitor-{second}", content=stranger).raise_for_status()
            if second % 180 == 0:
                figures = (
                    second / 60,
                    *(metric(client, name) for name in ("decisions_total", "unknown_groups", "alerting_groups")),
                    memory_mb(process),
                    sum(map(psutil.Process.num_fds, [process, *process.children()])),
                    sum(line[:1] != "#" for line in client.get("/metrics").text.splitlines()),
                    sum(path.stat().st_size for path in scratch.glob("*/*")) / 1e6,
                )
                print("|", " | ".join(f"{own:.0f}" for own in figures), "|", flush=True)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (recovery, overload, soak)}
    for name in sys.argv[1:] or checks:
        with tempfile.TemporaryDirectory() as folder:
            checks[name](Path(folder))
