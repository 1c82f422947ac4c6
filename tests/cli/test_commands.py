import json
import subprocess
import sys

import numpy as np
import pytest
import sigmf
from helpers import ROOT, Service, records, refusal, run, sensors, shared, until, verdicts

from emitterwatch.models.bundle import locate
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.simulator.aircraft import aircraft_samples

BAD_FILES = {
    "empty": ("x_250k.cu8", b""),
    "less than one cf32 sample": ("x_250k.cf32", bytes(7)),
    "in doubt": ("x_250k_first_100k.cu8", bytes(4096)),
    "NaN": ("x_250k.cf32", np.full(9000, np.nan, np.float32).tobytes()),
    "sample rate is 24,000": ("x_24k.cu8", bytes(4096)),
    "format is not known": ("x.bin", bytes(4096)),
    "not a readable .npy": ("x.npy", b"hello"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line(cause, tmp_path):
    name, content = BAD_FILES[cause]
    (tmp_path / name).write_bytes(content)
    line = refusal("classify", "demo", tmp_path / name)
    assert cause in line
    assert name in line


@pytest.mark.parametrize(
    ("cause", "arguments"),
    [
        ("No such file", "classify absent.bundle x.cu8"),
        ("damaged", "classify README.md x.cu8"),
        ("needs a token", "serve --model demo --host 0.0.0.0"),
        ("name a bundle", "serve"),
        ("setting port", "serve --model demo --port 70000"),
        ("starts with soapy://", "serve --model demo --source tcp://127.0.0.1:1"),
        ("unknown option 'sockets'", "serve --model demo --source zmq+tcp://127.0.0.1:1?sockets=sub"),
        ("needs at least", "serve --model demo --source zmq+tcp://127.0.0.1:1?rate=10k"),
        ("does not cover", "serve --model demo --source zmq+tcp://127.0.0.1:1?freq=868M"),
        ("one subfolder", "train docs --out /dev/null/x"),
    ],
)
def test_bad_arguments_get_one_line(cause, arguments, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert cause in refusal(*arguments.split())


def test_a_missing_soapysdr_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("SOAPY_SDR_LIBRARY", "/absent.so")
    assert "apt install" in refusal("serve", "--model", "demo", "--source", "soapy://?driver=rtlsdr")


def test_the_settings_file_is_checked(tmp_path):
    (tmp_path / "s.toml").write_text('\ufeffModel = "demo"\r\nprot = 1\r\n')
    assert "prot: no such setting" in refusal("serve", "--config", tmp_path / "s.toml")


def test_detect_lists_and_draws(tmp_path):
    sensors([0, 1]).tofile(tmp_path / "x.bin")
    found = records("detect", tmp_path / "x.bin", "--format", "CF32", "--rate", "250k", "--plot", tmp_path / "x.png")
    assert [own["start"] for own in found] == pytest.approx([11_584, 43_584], abs=2)
    assert (tmp_path / "x.png").stat().st_size > 10_000
    assert len(run("detect", tmp_path / "x.bin", "--format", "cf32", "--rate", "250k").stdout.splitlines()) == 3


def test_record_then_enrol(tmp_path):
    sensors([4] * 10).tofile(tmp_path / "a_433.92M_250k.cf32")
    sensors([4] * 10 + [5], seed=1).tofile(tmp_path / "b.cf32")
    run("record", tmp_path / "data", "--source", f"file:{tmp_path}/a_433.92M_250k.cf32", "--label", "../shed")
    (meta,) = tmp_path.glob("data/*/*.sigmf-meta")
    sigmf.sigmffile.fromfile(meta).validate()
    (bundle := tmp_path / "model").write_bytes(locate("demo").read_bytes())
    run("enrol", bundle, "shed", meta)
    found = verdicts(records("classify", bundle, tmp_path / "b.cf32"))
    assert (found.count(("known", "shed")) >= 9, found[-1]) == (True, ("unknown", None))
    assert "--replace" in refusal("enrol", bundle, "shed", meta)


def saved(folder):
    return sorted(len(json.loads(meta.read_text())["annotations"]) for meta in folder.glob("*/*.sigmf-meta"))


def test_record_sorts_real_sensors(tmp_path):
    captures = [
        sorted(shared(f"data/sl109h/sensor-{n}").iterdir())[:count] for n, count in ((188, 3), (197, 4), (201, 5))
    ]
    (tmp_path / "x_250k.cu8").write_bytes(b"".join(path.read_bytes() for own in captures for path in own))
    run("record", tmp_path / "data", "--source", f"file:{tmp_path}/x_250k.cu8")
    assert saved(tmp_path / "data") == [3, 4, 5]


def test_record_labels_aircraft(tmp_path):
    samples = np.concatenate([aircraft_samples(n, 0xABC000 + n, 5, seed=0) for n in range(2)])
    (tmp_path / "x_2400k.cu8").write_bytes(sample_format("cu8").encode(samples))
    run("record", tmp_path / "data", "--source", f"file:{tmp_path}/x_2400k.cu8", "--label-with", "adsb")
    assert (sorted(path.name for path in tmp_path.glob("data/*")), saved(tmp_path / "data")) == (
        ["ABC000", "ABC001"],
        [5, 5],
    )


def test_an_install_from_git_runs_the_demo_without_torch(tmp_path, nats_server, node):
    """Installing builds a wheel of the last commit, so this covers both ways of getting the package."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", "--no-compile", f"git+{ROOT.as_uri()}"], check=True)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/torch"))
    command = tmp_path / "venv/bin/emitterwatch"
    service = Service(["demo"], tmp_path / "log", command=command, cwd=tmp_path)
    try:
        assert until(lambda: any(group["modulation"] == "ook" for group in service.alerting()), 120)
        assert service.http.get("/page.js").status_code == 200
    finally:
        service.stop()
    line = ("--nats", nats_server().url)
    service = node("serve", "--model", "demo", *line, command=command)
    node("worker", *line, command=command)
    node("sensor", "--source", "sim:", *line, command=command)
    assert service.history(1)
    assert ".[train]" in subprocess.run([command, "train", "x", "--out", "y"], capture_output=True, text=True).stderr


def test_real_devices_of_other_kinds_are_strangers():
    found = records("classify", "demo", *sorted(shared("data/ism").glob("*.cu8")))
    assert verdicts([burst for burst in found if burst["snr_db"] > 3]) == [("unknown", None)] * 13
    assert {burst["emitter"] for burst in found} == {None}  # there are faint ones too, which rtl_433 does not decode
