import os
import subprocess
import sys
from itertools import islice

import pytest
from cluster_helpers import NatsServer
from helpers import Service, run
from hypothesis import settings

from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.simulator import busy_band
from emitterwatch.signals.simulator.presets import PRESETS, Simulator

WARM_UP = "emitterwatch.signals.detection.warm_up"

os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Compile the detector once, so that no test's patience has to cover that."""
    if not hasattr(session.config, "workerinput"):
        subprocess.run([sys.executable, "-P", "-c", f"from {WARM_UP} import warm_up; warm_up()"], check=True)


@pytest.fixture
def node(tmp_path):
    """Starts real services, sensors and workers."""
    started = []

    def start(*arguments, env=None, **options):
        env = {"XDG_STATE_HOME": str(tmp_path / "home"), **(env or {})}
        started.append(Service(arguments, tmp_path / f"{arguments[0]}{len(started)}.log", env=env, **options))
        return started[-1]

    yield start
    for service in started:
        service.stop()
        assert "Traceback" not in service.log.read_text()


@pytest.fixture
def serve(node, tmp_path):
    """Starts services. Those of one test share a data folder, as one that is restarted would."""

    def start(*sources, model="demo", more=(), **options):
        named = [part for source in sources for part in ("--source", source)]
        return node("serve", "--model", model, "--data-dir", tmp_path / "state", *more, *named, **options)

    return start


@pytest.fixture
def nats_server(tmp_path):
    started = []

    def start(*options):
        started.append(NatsServer(tmp_path / "jetstream", *options))
        return started[-1]

    yield start
    for server in started:
        server.kill()


@pytest.fixture
def spawn():
    """Starts outside programs, and ends them with the test."""
    started = []

    def start(*line, **options):
        started.append(subprocess.Popen(list(map(str, line)), **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def wifi(tmp_path_factory):
    """A folder with `model.bundle`, which knows four emitters, and `test`, which holds those and two strangers."""
    folder = tmp_path_factory.mktemp("wifi")
    run("simulate", folder / "train", "--preset", "wifi", "--emitters", 4, "--bursts", 100)
    run("simulate", folder / "test", "--preset", "wifi", "--emitters", 6, "--bursts", 100, "--seed", 1)
    run("train", folder / "train", "--out", folder / "model.bundle", "--epochs", 8)
    return folder


@pytest.fixture(scope="session")
def busy_air(tmp_path_factory):
    """Twelve seconds of the demo's busy band, in which the four known sensors and a stranger take turns."""
    path, seconds = tmp_path_factory.mktemp("busy") / "air_433.92M_2400k.cs16", 12
    chunks = busy_band.busy_band(Simulator(PRESETS["ook"]), lambda turn: turn % 5, 0.2, seed=1)
    with path.open("wb") as file:
        file.writelines(map(sample_format("cs16").encode, islice(chunks, int(seconds * 2.4e6 / busy_band.CHUNK))))
    return path
