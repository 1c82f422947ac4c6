"""Bursts from many sensors through NATS, and what each costs on every node.

    python benchmarks/cluster.py [--preset wifi] [--sensors 50] [--rate 5000] [--seconds 30]

The broker, one worker and the service are real processes. The sensors are the real uplinks, each with its own backlog
and connection, but share this process and are handed simulated bursts that are already windowed.
"""

import argparse
import asyncio
import resource
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace
from servers import cpu_seconds, free_port, metric, model, node, ours

from emitterwatch.models.bundle import Bundle
from emitterwatch.service.cluster.backlog import Backlog
from emitterwatch.service.cluster.broker import Broker
from emitterwatch.service.cluster.deduplication import Envelope
from emitterwatch.service.cluster.heartbeat import Heartbeat, beat
from emitterwatch.service.cluster.messages import Bursts, pack
from emitterwatch.service.cluster.streams import Queue
from emitterwatch.service.cluster.uplink import GATHER_S, Uplink
from emitterwatch.service.ingest.reader import COUNTERS
from emitterwatch.service.settings import NodeSettings
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.frontend import Frontend
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.scene import stream


def detected(preset, count=500):
    """Bursts as a sensor finds them. One in fifty is a stranger's."""
    (kind,) = Bundle.load(model(preset)).kinds
    air = stream(Simulator(PRESETS[preset]), lambda turn: turn % 4 if turn % 50 else 4, 32_000, 3, count)
    frontend = Frontend(kind.windowing.watch, kind.band)
    bursts = [burst for chunk in air for burst in frontend.push(chunk)]
    return kind.windowing.trimmed(kind.windowing.detected(bursts))


async def sense(name, url, folder, batch, per_message, every_s, messages, rng):
    uplink, started = Uplink(Backlog(folder / name, 1 << 30)), time.time() + rng.random() * every_s
    status = {"name": name, "state": "running", "silent_s": 0, **dict.fromkeys(COUNTERS, 0)}

    async def session(client):
        sending = uplink.send(Queue(client, "emitterwatch", "bursts"))
        await asyncio.gather(sending, beat(client, "emitterwatch", lambda: Heartbeat(sources=[status])))

    task = asyncio.create_task(Broker(NodeSettings(nats=url)).keep(session))
    for due in (started + every_s * np.arange(messages)).tolist():
        await asyncio.sleep(due - time.time())
        part = batch.part(first := int(rng.integers(len(batch.bursts) - per_message)), first + per_message)
        times = np.sort(due - GATHER_S * rng.random(per_message)).tolist()
        bursts = [replace(burst, began_at=at, found_at=at) for burst, at in zip(part.bursts, times, strict=True)]
        uplink.add(name, replace(part, bursts=bursts))
        uplink.flush()
    while uplink.backlog.bursts:
        await asyncio.sleep(GATHER_S)
    task.cancel()


async def sense_all(sensors, *plan):
    await asyncio.gather(*(sense(f"sensor-{index}", *plan) for index in range(sensors)))


def measure(options, folder):
    batch, rng = detected(options.preset), np.random.default_rng(0)
    every_s = max(GATHER_S, options.sensors / options.rate)
    per_message, messages = round(options.rate * every_s / options.sensors), round(options.seconds / every_s)
    total, plan = per_message * options.sensors * messages, (folder, batch, per_message, every_s, messages, rng)
    line = [shutil.which("nats-server") or "/usr/sbin/nats-server", "-a", "127.0.0.1", "-p", str(port := free_port())]
    broker, url = psutil.Popen([*line, "-js", "-sd", folder], stderr=subprocess.DEVNULL), f"nats://127.0.0.1:{port}"
    try:
        with (
            ours(folder, "--nats", url, preset=options.preset) as (client, service),
            node("worker", "--nats", url) as (_, worker),
        ):
            while not metric(client, "workers"):
                time.sleep(0.1)
            processes = {"uplinks": psutil.Process(), "broker": broker, "worker": worker, "service": service}

            def spent():
                return np.array([time.process_time(), *map(cpu_seconds, list(processes.values())[1:])])

            before, started = spent(), time.perf_counter()
            asyncio.run(sense_all(options.sensors, url, *plan))
            while metric(client, "decisions_total") < total:
                time.sleep(0.05)
            seconds, costs = time.perf_counter() - started, (spent() - before) / total * 1e6
            with sqlite3.connect(path := next(folder.glob("*/emitterwatch.db"))) as database:
                query = "SELECT count(*), count(DISTINCT json_extract(CAST(record AS TEXT), '$.burst')), sum(repeat)"
                stored, distinct, repeats = database.execute(f"{query} FROM decisions").fetchone()
            disk = path.stat().st_size / stored
    finally:
        broker.kill()
    size = len(pack(Bursts(Envelope("", "", 0), batch.part(0, per_message)))) / per_message
    print(f"{options.sensors} sensors, {per_message} bursts a message, {size / 1e3:.1f} kB a burst")
    print(
        f"{total} bursts sent in {options.seconds:g} s; all were stored after {seconds:.1f} s: {total / seconds:.0f}/s"
    )
    print(f"{stored} in the store, {distinct} distinct, {repeats} taken for repeats; {disk:.0f} B each")
    print("CPU per burst:", ", ".join(f"{name} {cost:.0f} µs" for name, cost in zip(processes, costs, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="wifi")
    for name, default in (("sensors", 50), ("rate", 5000), ("seconds", 30)):
        parser.add_argument(f"--{name}", type=int, default=default)
    reuse_freed_memory()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))
