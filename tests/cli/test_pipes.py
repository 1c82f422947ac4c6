import csv
import json
import os
import select
import subprocess
import time
from datetime import datetime

import numpy as np
import psutil
import pytest
import sigmf
from helpers import COMMAND, played, records, run, sensors, until, verdicts
from hypothesis import given
from hypothesis import strategies as st
from recordings import wav

from emitterwatch.signals.formats.pipe import Pipe
from emitterwatch.signals.formats.samples import sample_format

TUNING = ("--rate", "250k", "--freq", "433.92M")
HEARD = [("known", "emitter-00"), ("unknown", None), ("known", "emitter-01")]


def nearly(record):
    """A network's sums round differently in batches of another size."""
    return {key: pytest.approx(value, rel=1e-4) if "outlier" in key else value for key, value in record.items()}


@pytest.fixture
def air(tmp_path):
    (path := tmp_path / "air.cu8").write_bytes(sample_format("cu8").encode(sensors([0, 5, 1])))
    return path


@pytest.mark.parametrize("command", [["detect"], ["classify", "demo"], ["modulation"]])
def test_a_pipe_gives_what_the_file_gives_in_json_and_csv(command, air, spawn):
    expected = [row | {"file": "-"} for row in records(*command, air, *TUNING)]
    assert len(expected) == 3

    def piped(option):
        sender = spawn("dd", f"if={air}", "bs=4099", "status=none", stdout=subprocess.PIPE)
        with sender.stdout:
            return run(*command, "-", *TUNING, option, stdin=sender.stdout).stdout.splitlines()

    assert list(map(json.loads, piped("--json"))) == list(map(nearly, expected))
    rows = list(csv.DictReader(piped("--csv")))
    assert list(rows[0]) == list(expected[0])
    assert [float(row["carrier_offset_hz"]) for row in rows] == [row["carrier_offset_hz"] for row in expected]


@given(st.lists(st.integers(1, 20), min_size=1, max_size=9))
def test_a_read_may_end_within_a_sample(sizes):
    data, parts = np.random.default_rng(0).bytes(sum(sizes)), []
    reading, writing = os.pipe()
    pipe, done = Pipe(reading, "cs16"), 0
    for size in sizes:
        os.write(writing, data[done : (done := done + size)])
        parts.append(pipe.read())
    os.close(writing)
    assert pipe.read() is None
    os.close(reading)
    assert np.array_equal(np.concatenate(parts), sample_format("cs16").decode(data[: done // 4 * 4]))


@pytest.mark.parametrize("style", [[], ["--json"], ["--csv"]])
def test_decisions_are_printed_while_the_pipe_is_open(style, air, spawn):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    process, printed = spawn(COMMAND, "classify", "demo", "-", *TUNING, *style, env=env, **pipes), b""
    process.stdin.write(air.read_bytes())
    while b"unknown" not in printed:
        assert select.select([process.stdout], [], [], 30)[0], printed
        printed += (more := process.stdout.read(9999))
        assert more


def test_memory_does_not_grow_with_the_stream(air, spawn):
    process = spawn(COMMAND, "detect", "-", *TUNING, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    data, sizes = air.read_bytes() * 100, []  # 19 MB
    for _ in range(4):
        process.stdin.write(data)
        sizes.append(psutil.Process(process.pid).memory_info().rss)
    assert sizes[-1] - sizes[0] < len(data)


@pytest.mark.parametrize(
    ("line", "data", "words"),
    [
        ("detect - --rate 250k", b"", "empty"),
        ("detect -", bytes(99), "--rate"),
        ("detect - --rate 250k", wav(bytes(400)), "name the file"),
        ("detect - --annotate", bytes(99), "needs files"),
        ("detect - --plot x.png", bytes(99), "needs files"),
        ("serve --model demo --source - --source file:- --data-dir state", b"", "only one source"),
        ("record out --source file:-?rate=250k&loop=true", b"", "read once"),
    ],
    ids=range(7),
)
def test_what_a_pipe_cannot_do_is_said(line, data, words, tmp_path):
    result = subprocess.run([COMMAND, *line.split()], input=data, capture_output=True, cwd=tmp_path, timeout=60)
    (message,) = result.stderr.decode().splitlines()
    assert (result.returncode, result.stdout) == (1, b"")
    assert words in message


def test_a_terminal_is_not_waited_for():
    master, terminal = os.openpty()
    assert "nothing is piped in" in run("detect", "-", *TUNING, stdin=terminal, ok=False).stderr
    os.close(master), os.close(terminal)


def test_recorded_bursts_carry_their_time(air, tmp_path):
    began = time.time()
    with air.open("rb") as file:
        run("record", tmp_path / "data", "--source", "file:-?rate=250k", "--label", "shed", stdin=file)
    (meta,) = tmp_path.glob("data/shed/*-meta")
    (recording := sigmf.fromfile(meta)).validate()
    times = [datetime.fromisoformat(capture["core:datetime"]).timestamp() for capture in recording.get_captures()]
    assert began - 1 < times[0] < times[1] < times[2] < time.time()


def test_a_groups_examples_carry_the_times_of_its_decisions(serve, tmp_path):
    service = serve()
    found = service.classify(sensors([4] * 16), source="roof")
    (group,) = until(service.alerting)
    (path := tmp_path / "x.sigmf").write_bytes(service.http.get(f"/unknowns/{group['id']}/examples").content)
    (recording := sigmf.fromfile(path)).validate()
    times = [datetime.fromisoformat(capture["core:datetime"]).timestamp() for capture in recording.get_captures()]
    assert times == pytest.approx([datetime.fromisoformat(found[0]["time"]).timestamp()] * len(times), abs=1)
    assert times


def test_a_sensor_reads_standard_input(air, nats_server, serve, node):
    broker = nats_server()
    service = serve(more=["--nats", broker.url])
    node("worker", "--nats", broker.url)
    with air.open("rb") as file:
        node("sensor", "--nats", broker.url, "--source", "file:-?rate=250k&freq=433.92M", stdin=file)
    assert verdicts(service.history(3)) == HEARD


def test_the_service_reads_on_when_its_worker_is_replaced(air, serve):
    service = serve("-", stdin=subprocess.PIPE)
    with service.process.stdin as pipe:
        pipe.write(air.read_bytes())
        pipe.flush()
        assert verdicts(service.history(3)) == HEARD
        (worker,) = service.workers("ingest")
        worker.kill()
        until(lambda: [other for other in service.workers("ingest") if other != worker])
        pipe.write(air.read_bytes())
    assert service.source()["name"] == "stdin"
    assert verdicts(played(service, 6)) == HEARD * 2
