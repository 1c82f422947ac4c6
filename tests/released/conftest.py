"""What the release c5ea10b stored and answered. make_fixtures.py lists the contents."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """Shared by all tests, so only to be read."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "c5ea10b" / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def answers(stored):
    return json.loads((stored / "answers.json").read_text())


@pytest.fixture
def data_folder(stored, tmp_path):
    """A copy of the killed service's folder, where the `serve` fixture looks for it."""
    return shutil.copytree(stored / "data", tmp_path / "state")


@pytest.fixture
def serve_released(serve, stored, data_folder):
    """Starts services on that copy, with the bundle that it was served with."""
    return lambda *more: serve(model=stored / "bundles/pulses.bundle", more=more)
