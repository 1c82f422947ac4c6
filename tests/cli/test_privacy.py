"""Nothing leaves the machine, and nothing is kept to be sent later.

Every command here runs with a fresh home, in a network namespace that has only loopback, under strace, which sees
native libraries and child processes too.
"""

import ipaddress
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, lacking, program, sensors

# The service can be reached only from inside its namespace.
SERVE = """
import pathlib, sys, time
from helpers import Service, sensors

service = Service(["serve", "--model", "demo", "--source", "sim:"], pathlib.Path("serve.log"), sys.argv[1])
try:
    assert service.history(3)
    assert service.classify(sensors([0, 4] * 10), source="roof")
    service.http.post("/modulation", content=sensors([0]).tobytes()).raise_for_status()
    time.sleep(10)  # ONNX Runtime's first upload would begin 9 s after it is loaded
finally:
    service.stop()
"""
CLUSTER = """
import contextlib, pathlib, sys
from cluster_helpers import NatsServer
from helpers import Service

with contextlib.ExitStack() as stack:
    stack.callback((broker := NatsServer("jetstream")).kill)
    for line in (["worker"], ["sensor", "--source", "sim:"], ["serve", "--model", "demo"]):
        node = Service([*line, "--nats", broker.url], pathlib.Path(f"{line[0]}.log"), sys.argv[1])
        stack.callback(node.stop)
    assert node.history(1, 60)
"""
LIBRARY = """
from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.network.engines import open_engine

open_engine(Bundle.load(locate("demo")).kinds[0], "cpu")
"""
# The test gives its own namespace this address, so that there is one beyond loopback to be noticed.
LEAK = """
import pathlib, socket

(pathlib.Path.home() / "id").touch()
with socket.create_server(("10.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname())
"""


@pytest.fixture
def traces_of(tmp_path):
    """Runs command lines. Returns the files that they left, and the addresses beyond loopback that they tried."""
    isolate = [program("unshare"), "--map-root-user", "--net"]
    watch = [program("strace"), "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-s", "0"]
    if subprocess.run([*isolate, *watch, "true"], capture_output=True).returncode:
        lacking("a kernel that lets users make network namespaces and trace their programs")
    home, log = tmp_path / "home", tmp_path / "strace.log"
    (home / "tmp").mkdir(parents=True)
    env = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PYTHONPATH": str(Path(__file__).parents[1])}
    env |= {"PATH": "/usr/bin:/bin", "OMP_NUM_THREADS": "1"}  # and no variable that might turn telemetry off

    def run(*lines):
        lines = [[program("ip"), "link", "set", "lo", "up"], *lines]
        script = " && ".join(shlex.join(map(str, line)) for line in lines)
        result = subprocess.run(
            [*isolate, *watch, "-o", log, "sh", "-c", script], env=env, cwd=tmp_path, capture_output=True, timeout=300
        )
        assert result.returncode == 0, result.stderr.decode()
        calls = log.read_text()
        tried = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.+?)"', calls))
        outside = {address for address in tried if not ipaddress.ip_address(address).is_loopback}
        if "htons(53)" in calls or "io.systemd.Resolve" in calls:  # a resolver on loopback would pass it on
            outside.add("a name server")
        files = {path for path in home.rglob("*") if path.is_file()}
        return {
            str(path.relative_to(home)) for path in files - set(home.glob(".local/state/emitterwatch/*/*"))
        }, outside

    return run


def test_the_watch_sees_files_and_addresses(traces_of):
    assert traces_of([program("ip"), "address", "add", "10.0.0.1/32", "dev", "lo"], [sys.executable, "-c", LEAK]) == (
        {"id"},
        {"10.0.0.1"},
    )


def test_classify(traces_of, tmp_path):
    sensors([0, 4]).tofile(tmp_path / "air_250k.cf32")
    assert traces_of([COMMAND, "classify", "demo", "air_250k.cf32"]) == (set(), set())


def test_train_and_evaluate(traces_of):
    files, outside = traces_of(
        [COMMAND, "simulate", "data", "--preset", "wifi", "--emitters", 2, "--bursts", 20],
        [COMMAND, "train", "data", "--out", "model", "--epochs", 1],
        [COMMAND, "evaluate", "model", "data", "--report", "report.html"],
    )
    assert ({name for name in files if not name.startswith(".cache/matplotlib/fontlist")}, outside) == (set(), set())


def test_serve(traces_of):
    assert traces_of([sys.executable, "-c", SERVE, COMMAND]) == (set(), set())


def test_a_sensor_and_a_worker(traces_of):
    program("nats-server")
    assert traces_of([sys.executable, "-c", CLUSTER, COMMAND]) == (set(), set())


def test_use_as_a_library(traces_of):
    assert traces_of([sys.executable, "-c", LIBRARY]) == (set(), set())
