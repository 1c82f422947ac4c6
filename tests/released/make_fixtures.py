"""Makes one of everything that a release stores, from simulated signals, and notes what that release answers.

    python tests/released/make_fixtures.py /path/to/released/emitterwatch tests/released/VERSION

It uses only the release's command line, REST interface and broker. The results are committed and never made again,
since the simulator and the detector change. `stored.tar.xz` holds:

    bundles/      one of each profile and method; `pulses` has an enrolment from the command line
    inputs/       what was classified, and what the tests go on to send
    modulation.svm, recorded/
    data/         a service's folder after kill -9, served with bundles/pulses.bundle
    exported.bundle   that service's GET /model/bundle
    sensor/       a sensor's folder, with a backlog for that service
    decided.message   what a worker left in the broker for that service
    answers.json  what the release said about all of these
"""

import asyncio
import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import nats
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from cluster_helpers import NatsServer
from helpers import Service, until

NOISE = 0.025 / np.sqrt(2)  # the simulator's, in each of I and Q
ISM, WIFI = "433.92M_250k", "2462M_25000k"
# The simulated sensors' parts. The first four are trained on, and the others are unlike them.
GATE, SHED, GARAGE, STRANGER, DISMISSED = 4, 6, 5, 10, 13

COMMAND, OUT = (Path(argument).absolute() for argument in sys.argv[1:])
rng = np.random.default_rng(0)


def run(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def records(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").splitlines()]


def simulated(preset, emitters, bursts):
    """Each emitter's file."""
    run(
        "simulate",
        f"scratch/{preset}",
        "--preset",
        preset,
        "--emitters",
        emitters,
        "--bursts",
        bursts,
        "--impairments",
        3,
    )
    return sorted(Path("scratch", preset).glob("*/*"))


def short_trains(path):
    """The first pulses of each of the simulator's trains."""
    samples = np.fromfile(path, "<i2").astype("f4").view("c8") / 32768
    for train in samples[:-10_000].reshape(-1, 30_480)[:, 10_000:]:
        lit = np.convolve(np.abs(train), np.ones(40) / 40, "same") > 0.1
        yield train[: np.flatnonzero(lit[:-1] & ~lit[1:])[5] + 64]


def write_recording(path, bursts, gap):
    """Bursts between stretches of noise, in steps so coarse that they compress well."""
    quiet = [rng.normal(0, NOISE, 2 * gap).view(complex) for _ in range(len(bursts) + 1)]
    samples = np.concatenate([quiet[0], *(part for pair in zip(bursts, quiet[1:], strict=True) for part in pair)])
    return write(path, (4 * np.round(32 * samples.view(float))).clip(-128, 124).astype("i1").tobytes())


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)
    return path


class Air:
    """Simulated sensors, none of whose bursts is sent twice."""

    def __init__(self):
        self._trains = [short_trains(path) for path in simulated("ook", 14, 90)]

    def recording(self, stem, senders):
        return write_recording(f"{stem}_{ISM}.cs8", [next(self._trains[sender]) for sender in senders], 4500)


def make_bundles(air):
    """Returns each bundle's input."""
    rows = [np.load(path) for path in simulated("wifi", 4, 70)]
    for emitter, bursts in enumerate(rows[:3]):
        (folder := Path(f"scratch/cut/emitter-0{emitter}")).mkdir(parents=True)
        np.save(folder / f"rows_{WIFI}.npy", bursts[:60])
        write_recording(f"scratch/packet/emitter-0{emitter}/air_{WIFI}.cs8", bursts[:60], 1500)
    for emitter in range(GATE):
        air.recording(f"scratch/pulses/emitter-0{emitter}/air", [emitter] * 50)
    run("simulate", "scratch/frames", "--frames", "--emitters", 3, "--bursts", 60)
    run("simulate", "scratch/later-frames", "--frames", "--emitters", 4, "--bursts", 8, "--seed", 1)

    for kind in ("cut", "packet", "pulses"):
        run("train", f"scratch/{kind}", "--out", f"bundles/{kind}.bundle", "--epochs", 6)
    run("train", "scratch/frames", "--out", "bundles/adsb.bundle", "--epochs", 6, "--profile", "adsb")
    run("train", "scratch/cut", "--out", "bundles/psgrnn.bundle", "--method", "psgrnn", "--width", 0.05, "--epochs", 80)
    run("enrol", "bundles/pulses.bundle", "gate", air.recording("scratch/gate", [GATE] * 15))

    later = np.concatenate([bursts[60:] for bursts in rows])
    frames = b"".join(path.read_bytes() for path in sorted(Path("scratch/later-frames").iterdir()))
    inputs = {
        "adsb": write("inputs/frames_1090M_2400k.cu8", frames),
        "packet": write_recording(f"inputs/packets_{WIFI}.cs8", later, 1500),
        "pulses": air.recording("inputs/pulses", [0, 1, 2, 3, GATE, STRANGER] * 5),
        "cut": f"inputs/rows_{WIFI}.npy",
    }
    np.save(inputs["cut"], later)
    return {**inputs, "psgrnn": inputs["cut"]}


def make_modulation_model():
    """Returns its input."""
    alphabets = {"bpsk": [1, -1], "qpsk": [1, 1j, -1, -1j], "pam4": [1, 1 / 3, -1 / 3, -1]}
    later = []
    for name, alphabet in alphabets.items():
        rows = np.repeat(rng.choice(alphabet, (34, 128)), 4, axis=1) + rng.normal(0, 0.1, (34, 1024)).view(complex)
        rows = (np.round(16 * rows) / 16).astype("c8")
        (folder := Path("scratch/modulations", name)).mkdir(parents=True)
        np.save(folder / "rows.npy", rows[:30])
        later.append(rows[30:])
    run("train-modulation", "scratch/modulations", "--out", "modulation.svm")
    np.save("inputs/modulations.npy", np.concatenate(later))
    return "inputs/modulations.npy"


def make_recorded(air):
    for emitter in range(2):
        path = air.recording(f"scratch/record{emitter}", [emitter] * 10)
        run("record", "recorded", "--source", f"file:{path}", "--label", f"emitter-0{emitter}")
    return {str(path): records("detect", path) for path in sorted(Path("recorded").glob("*/*.sigmf-meta"))}


def make_history(service, air, stack):
    """Returns the edits in order, each with the id of the last decision before it."""
    edits = []

    def send(route, path):
        answer = service.http.post(route, files={"file": (Path(path).name, Path(path).read_bytes())})
        return answer.raise_for_status().json()

    def hear(senders):
        return send("/classify?source=roof", air.recording("scratch/roof", senders))["decisions"]

    def rename(old, new):
        edits.append({"after": service.history(1)[-1]["id"], "old": old, "new": new})
        body = {"json": {"name": new}} if new else {}
        service.http.request("PATCH" if new else "DELETE", f"/emitters/{old}", **body).raise_for_status()

    def group_of(sender):
        group = statistics.mode(decision["group"] for decision in hear([sender] * 10))
        assert service.get(f"/unknowns/{group}")["alerting"]
        return group

    hear([0, 1, 2, 3, GATE] * 4)
    service.http.post(f"/unknowns/{group_of(SHED)}/enrol", json={"name": "shed"}).raise_for_status()
    send("/emitters?name=garage", air.recording("scratch/garage", [GARAGE] * 10))
    groups = {"alerting": group_of(STRANGER), "dismissed": group_of(DISMISSED)}
    service.http.post(f"/unknowns/{groups['dismissed']}/dismiss").raise_for_status()
    until(lambda: all(service.get(f"/unknowns/{group}")["modulation"] for group in groups.values()), 60)
    rename("emitter-00", "old")
    hear([0, 1] * 2)
    time.sleep(3)  # for a checkpoint
    # While a reader is open, what follows cannot leave the write-ahead log.
    reader = stack.enter_context(open_database())
    reader.execute("BEGIN").execute("SELECT count(*) FROM decisions").fetchall()
    rename("emitter-01", "emitter-00")
    rename("emitter-02", "porch")
    rename("emitter-03", None)
    hear([0, 1, 2, GATE, SHED, GARAGE] * 3)
    return {"edits": edits, "groups": groups}


async def waiting_decisions(url):
    async with await nats.connect(url) as client:
        stream = client.jetstream()
        while not (state := (await stream.stream_info("emitterwatch-decisions")).state).messages:
            await asyncio.sleep(0.2)
        return (await stream.get_msg("emitterwatch-decisions", state.first_seq)).data


def open_database(immutable=0):
    """An immutable database is read without its write-ahead log."""
    return contextlib.closing(sqlite3.connect(f"file:data/emitterwatch.db?mode=ro&immutable={immutable}", uri=True))


def count_decisions(immutable=0):
    with open_database(immutable) as database:
        return database.execute("SELECT count(*) FROM decisions").fetchone()[0]


def make_nodes(air, stack):
    broker = NatsServer(Path("scratch/jetstream"))
    stack.callback(broker.kill)

    def node(*arguments):
        started = Service([*arguments, "--nats", broker.url], Path(f"scratch/{time.time()}.log"), COMMAND)
        stack.callback(started.stop)
        return started

    def sensor(folder, path, *names, more=""):
        sources = [part for name in names for part in ("--source", f"file:{path}?name={name}{more}")]
        return node("sensor", "--data-dir", folder, *sources)

    service = node("serve", "--model", "bundles/pulses.bundle", "--data-dir", "data")
    worker = node("worker")
    twins = sensor(
        "scratch/twins", air.recording("scratch/twins", [0, 1, 2, 3] * 2), "east", "west", more="&realtime=1"
    )
    for name in ("east", "west"):
        service.history(8, 60, source=name)
    twins.stop()
    answers = make_history(service, air, stack)
    answers |= {route: service.get(route) for route in ("/emitters", "/unknowns", "/decisions", "/model")}
    answers["by_source"] = {name: service.get("/decisions", source=name) for name in ("east", "west", "roof")}
    answers["examples"] = {name: service.get(f"/unknowns/{group}") for name, group in answers["groups"].items()}
    write("exported.bundle", service.http.get("/model/bundle").content)
    time.sleep(3)  # for the last gallery to reach the broker
    service.process.kill()
    service.process.wait()
    assert 0 < count_decisions(immutable=1) < count_decisions()

    worker.stop()
    node("worker")
    decided = air.recording("scratch/decided", [0, STRANGER, 1, SHED])
    first_run = sensor("sensor", decided, "cellar")
    message = asyncio.run(waiting_decisions(broker.url))
    write("decided.message", message)
    header, _ = json.JSONDecoder().raw_decode(message[8:].decode("latin-1"))  # it follows two lengths
    answers["decided"] = header[0]["records"]
    first_run.stop()
    broker.kill()
    backlog = air.recording("inputs/backlog", [0, 1, 2, GATE, SHED, GARAGE, STRANGER])
    second_run = sensor("sensor", backlog, "cellar", more="&realtime=1")
    until(lambda: second_run.metric("backlog_bursts") == 7)
    second_run.process.kill()

    later = {"old": 0, "emitter-00": 1, "porch": 2, "gate": GATE, "shed": SHED, "garage": GARAGE}
    later |= {"removed": 3, "alerting": STRANGER, "dismissed": DISMISSED}
    inputs = {name: air.recording(f"inputs/later-{name}", [sender] * 8) for name, sender in later.items()}
    inputs |= {"backlog": backlog}
    write_recording(f"inputs/quiet_{ISM}.cs8", [], 10_000)
    return {
        **answers,
        "exported": {name: records("classify", "exported.bundle", path) for name, path in inputs.items()},
    }


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    air, answers = Air(), {}
    inputs = make_bundles(air)
    answers["bundles"] = {name: records("classify", f"bundles/{name}.bundle", path) for name, path in inputs.items()}
    answers["modulation"] = records("modulation", make_modulation_model(), "--model", "modulation.svm")
    answers["recorded"] = make_recorded(air)
    with contextlib.ExitStack() as stack:
        answers["service"] = make_nodes(air, stack)
    Path("answers.json").write_text(json.dumps(answers, indent=1))
    OUT.mkdir(parents=True, exist_ok=True)
    with tarfile.open(OUT / "stored.tar.xz", "w:xz", preset=9) as archive:
        for path in sorted(set(Path().iterdir()) - {Path("scratch")}):
            archive.add(path, filter=anonymous)


os.environ.update(ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")
with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
    main()
