"""Real processes on loopback, for the benchmarks."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import httpx
import psutil

MODELS = Path("results/speed")
COMMAND = str(Path(sys.executable).with_name("emitterwatch"))


def seconds(*line):
    started = time.perf_counter()
    subprocess.run(list(map(str, line)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


@cache
def model(preset, method="default"):
    if not (MODELS / preset).exists():
        seconds(COMMAND, "simulate", MODELS / preset, "--preset", preset, "--emitters", 4, "--bursts", 200)
    if not (path := MODELS / f"{preset}-{method}.bundle").exists():
        size = ("--width", 1, "--epochs", 3) if method == "psgrnn" else ()  # only its cost matters
        seconds(COMMAND, "train", MODELS / preset, "--out", path, "--method", method, *size)
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def server(line, port):
    process = subprocess.Popen(
        list(map(str, line)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
            while process.poll() is None:
                try:
                    client.get("/readyz")
                    break
                except httpx.TransportError:
                    time.sleep(0.02)
            yield client, psutil.Process(process.pid)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def node(*line):
    port = free_port()
    return server([COMMAND, *line, "--port", port], port)


def ours(scratch, *more, preset="wifi", method="default"):
    return node("serve", "--model", model(preset, method), "--data-dir", tempfile.mkdtemp(dir=scratch), *more)


def metric(client, name):
    """The sum over the series whose names begin so."""
    return sum(map(float, re.findall(rf"^emitterwatch_{name}\S* (.+)$", client.get("/metrics").text, re.M)))


def memory_mb(process, measure="rss"):
    """Summed over it and all that it started. `pss` counts a page that they share only once."""
    return sum(getattr(each.memory_full_info(), measure) for each in [process, *process.children(True)]) / 1e6


def cpu_seconds(process):
    return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children(True)])


def wrk(scratch, client, body, connections, kind="application/octet-stream"):
    (scratch / "body").write_bytes(body)
    script = (
        f'wrk.method="POST"; wrk.body=io.open("{scratch}/body","rb"):read("*a"); wrk.headers["Content-Type"]="{kind}"'
    )
    (scratch / "post.lua").write_text(script)
    while not client.post("/classify?cut=true", content=body, headers={"content-type": kind}).is_success:
        time.sleep(0.2)
    line = [
        "wrk",
        "-t1",
        f"-c{connections}",
        "-d3s",
        "-s",
        scratch / "post.lua",
        f"{client.base_url}/classify?cut=true",
    ]
    report = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])
