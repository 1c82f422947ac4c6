import runpy
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from helpers import ROOT, records, sensors, shared, verdicts

import emitterwatch
from emitterwatch.signals.formats.samples import sample_format


@pytest.fixture(scope="module")
def demo():
    return emitterwatch.load("demo")


def fields(results):
    """A network's sums round differently in batches of another size."""
    return [
        {
            key: pytest.approx(value, rel=1e-4) if isinstance(value, float) and "_hz" not in key else value
            for key, value in row.items()
        }
        for row in msgspec.json.decode(msgspec.json.encode(results))
    ]


def printed(*arguments):
    return [{key: value for key, value in row.items() if key != "file"} for row in records(*arguments)]


def test_library_command_and_service_agree(demo, serve, tmp_path):
    samples, service = sensors([0, 5, 1, 2]), serve()
    samples.flags.writeable = False
    samples.tofile(path := tmp_path / "air_433.93M_250k.cf32")
    decisions = demo.classify(samples, rate_hz=250e3, frequency_hz=433.93e6)
    assert len(decisions) == 4
    assert all(isinstance(decision, emitterwatch.Decision) for decision in decisions)
    assert fields(decisions) == printed("classify", "demo", path) == service.classify(samples, freq="433.93M")
    assert fields(emitterwatch.detect(samples, 250e3, 433.93e6)) == printed("detect", path)
    answer = service.http.post("/modulation?freq=433.93M", content=samples.tobytes()).json()
    assert fields(emitterwatch.modulation(path)) == printed("modulation", path) == next(iter(answer.values()))

    samples.tofile(path := tmp_path / "air_433.92M_250k.cf32")
    decisions = fields(demo.classify(samples, rate_hz=250e3))
    assert decisions == printed("classify", "demo", path) == service.classify(samples)
    assert [emitter for _, emitter in verdicts(decisions)] == ["emitter-00", None, "emitter-01", "emitter-02"]


def test_they_agree_on_real_captures(demo, serve):
    service, paths = serve(), sorted(shared("data/sl109h").glob("*/*.cu8"))[::7]
    decisions = fields([decision for path in paths for decision in demo.classify(path)])
    assert len(decisions) >= len(paths)
    assert decisions == printed("classify", "demo", *paths)
    assert decisions == [row for path in paths for row in service.classify(np.fromfile(path, np.uint8), format="cu8")]


def test_every_form_of_the_same_samples(demo):
    data = sample_format("cs16").encode(sensors([0, 1]))
    samples, integers = sample_format("cs16").decode(data), np.frombuffer(data, np.int16)
    forms = [
        samples,
        samples.astype(complex),
        samples.repeat(2)[::2],
        samples.tolist(),
        integers,
        integers.reshape(-1, 2),
    ]
    results = [demo.classify(form, np.float32(250e3)) for form in forms]
    results += [demo.classify(form, format="cs16") for form in (data, np.frombuffer(data, np.uint8))]
    assert {tuple(decision.emitter for decision in result) for result in results} == {("emitter-00", "emitter-01")}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: emitterwatch.load("absent.bundle"), "absent.bundle: No such file"),
        (lambda model: emitterwatch.load("demo", device="gpu"), "device is one of"),
        (lambda model: emitterwatch.load("demo", band_hz=(2, 1)), r"\(low, high\)"),
        (lambda model: emitterwatch.detect(np.zeros(9999, complex)), "give it with rate_hz=$"),
        (lambda model: emitterwatch.train({}, "absent.bundle"), "no samples"),
        (lambda model: model.classify(np.zeros(9999, complex), "250k"), "rate_hz takes a number"),
        (lambda model: model.classify(np.zeros(9999, complex), -1), "impossible"),
        (lambda model: model.classify(np.zeros(9999, complex), 250e3, 868e6), "band_hz="),
        (lambda model: model.classify(np.full(9999, np.nan, complex)), "NaN"),
        (lambda model: model.classify(np.zeros(9999)), "format="),
        (lambda model: model.classify(bytes(9998)), "format="),
        (lambda model: model.classify([np.ones(3), np.ones(4)]), "differ in length"),
        (lambda model: model.classify(np.zeros(0, complex)), "expected an array"),
        (lambda model: model.classify(None), "expected an array"),
    ],
)
def test_mistakes_are_named_in_pythons_words(demo, call, words):
    with pytest.raises(emitterwatch.InputError, match=words) as caught:
        call(demo)
    assert "--" not in str(caught.value)


def test_training_on_a_folder_gives_the_commands_bundle_and_warns_of_bad_files(wifi, tmp_path):
    (data := tmp_path / "data").mkdir()
    for folder in (wifi / "train").glob("emitter-*"):
        (data / folder.name).symlink_to(folder)
    (data / "shed").mkdir()
    (data / "shed/empty.cu8").touch()
    with pytest.warns(UserWarning) as warnings:
        model = emitterwatch.train(data, tmp_path / "model.bundle", epochs=8)
    assert any("empty.cu8" in str(warning.message) and warning.filename == __file__ for warning in warnings)
    (path,) = (wifi / "test/emitter-01").glob("*.npy")
    assert fields(model.classify(path)) == printed("classify", wifi / "model.bundle", path)


def test_the_example(capsys):
    runpy.run_path(ROOT / "examples/classify.py")
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == [
        "kitchen",
        "garden",
        "garage",
        "unknown",
    ]


def test_importing_loads_nothing_and_classifying_no_torch():
    code = (
        "import sys, emitterwatch; assert 'numpy' not in sys.modules and 'load' in dir(emitterwatch);"
        "from emitterwatch import *; load('demo'); assert not {'torch', 'fastapi', 'typer'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
