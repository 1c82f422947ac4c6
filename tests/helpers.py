"""What the tests share: outside programs, the real command, and a real service on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.scene import stream

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
COMMAND = str(Path(sys.executable).with_name("emitterwatch"))


def lacking(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or lacking(name)


def shared(path):
    """Real captures, which cannot be part of the project."""
    return SHARED / path if (SHARED / path).exists() else pytest.skip(f"the recordings in shared/{path} are absent")


def run(*arguments, ok=True, **options):
    result = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert (result.returncode == 0) == ok, result.stderr
    return result


def records(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


def refusal(*arguments):
    """The one line with which the command refuses."""
    result = run(*arguments, ok=False)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def sensors(senders, seed=8):
    """A recording in which the demo's sensors transmit in the given order. Those from 4 up are strangers."""
    chunks = stream(Simulator(PRESETS["ook"]), lambda turn: senders[turn], 32_000, seed, len(senders))
    return np.concatenate(list(chunks))


def verdicts(decisions):
    return [(decision["decision"], decision["emitter"]) for decision in decisions]


class Service:
    def __init__(self, arguments, log, command=COMMAND, env=None, **options):
        with log.open("w") as file:
            line = [command, *map(str, arguments), "--port", "0"]
            self.process = subprocess.Popen(line, stderr=file, env={**os.environ, **(env or {})}, **options)
        self.log = log
        found = until(lambda: re.search(r"on http://[\d.]+:(\d+)", log.read_text()) or self.process.poll(), 60)
        assert self.process.poll() is None, log.read_text()
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)

    def get(self, path, **params):
        return self.http.get(path, params=params).raise_for_status().json()

    def classify(self, samples, **params):
        return (
            self.http.post("/classify", params=params, content=samples.tobytes()).raise_for_status().json()["decisions"]
        )

    def history(self, count, seconds=20, **params):
        """Waits for `count` decisions, and returns all there are, oldest first."""
        return until(
            lambda: len(found := self.get("/decisions", **params)["decisions"]) >= count and found[::-1], seconds
        )

    def source(self, name=None):
        return next(own for own in self.get("/sources")["sources"] if name in (None, own["name"]))

    def alerting(self):
        return [group for group in self.get("/unknowns")["groups"] if group["alerting"]]

    def metric(self, series):
        return float(re.search(rf"^emitterwatch_{re.escape(series)} (.+)$", self.http.get("/metrics").text, re.M)[1])

    def workers(self, kind=""):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if child.status() != "zombie" and kind in " ".join(child.cmdline())]

    def stop(self):
        self.process.terminate()
        self.process.wait(15)
        self.http.close()


def gone(processes):
    def alive(process):
        try:
            return process.status() != "zombie"
        except psutil.NoSuchProcess:
            return False

    return until(lambda: not any(map(alive, processes)))


def with_clock(folder, offset_s):
    """An environment whose Python processes run `offset_s` ahead, and a function that steps their clock."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(
        "import os, time\n"
        f"real, path = time.time, {str(folder / 'offset')!r}\n"
        "time.time = lambda: real() + float(os.readlink(path))\n"
    )

    def step(offset_s):
        (folder / "next").symlink_to(str(offset_s))
        (folder / "next").replace(folder / "offset")

    step(offset_s)
    return {"PYTHONPATH": str(folder)}, step


def played(service, count=0):
    """Waits until the service's one file has ended and all its bursts are decided, and returns their decisions."""
    until(lambda: service.source()["state"] == "finished", 120)
    return service.history(max(count, service.source()["bursts"]), source=service.source()["name"])
