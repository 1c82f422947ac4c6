"""Jobs over many files, some of them bad."""

import json
import resource

import numpy as np
import pytest
from helpers import refusal, run, sensors, verdicts
from recordings import sigmf_meta

from emitterwatch.models.bundle import Bundle
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.simulator.presets import PRESETS, Simulator


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))


def partly(*arguments):
    result = run(*arguments, ok=False, preexec_fn=few_descriptors)
    assert result.returncode == 3, result.stderr
    passed_over = [line for line in result.stderr.splitlines() if line.startswith("passed over")]
    return [json.loads(line) for line in result.stdout.splitlines()], passed_over, result.stderr


@pytest.fixture
def shed(tmp_path):
    (shed := tmp_path / "data/emitter-00").mkdir(parents=True)
    (shed / "a_250k.cu8").write_bytes(b"")
    (shed / "b_250k.cf32").write_bytes(sensors([0] * 2).tobytes() + b"cut")
    (shed / "Icon\r").write_bytes(b"")
    return shed


@pytest.mark.parametrize("command", ["detect", "modulation", "classify demo"])
def test_the_rest_is_done_and_what_was_passed_over_is_named(command, shed):
    found, passed_over, stderr = partly(*command.split(), *sorted(shed.iterdir()), shed / "gone.cu8", "--json")
    assert [row["file"] for row in found] == [str(shed / "b_250k.cf32")] * 2
    assert ["a_250k.cu8: empty" in passed_over[0], "gone.cu8: No such file" in passed_over[1]] == [True, True]
    assert (len(passed_over), "b_250k.cf32: it ends within a cf32 sample" in stderr) == (2, True)


def test_a_file_cut_within_a_sample_is_no_failure_and_nothing_readable_is_one_line(shed):
    assert len(run("detect", shed / "b_250k.cf32", "--json").stdout.splitlines()) == 2
    assert "empty: there are no samples (nor could 1 more" in refusal("detect", shed / "a_250k.cu8", shed / "gone.cu8")


def test_a_capture_out_of_band_costs_only_itself(shed, tmp_path):
    captures = [{"core:sample_start": 32_000 * n, "core:frequency": hz} for n, hz in enumerate([868e6, 433.92e6] * 2)]
    (shed / "c.sigmf-meta").write_bytes(sigmf_meta(captures=captures))
    sensors([0] * 4).tofile(shed / "c.sigmf-data")
    found, (line,), _ = partly("classify", "demo", shed / "c.sigmf-meta", "--json")
    assert ([row["start"] // 32_000 for row in found], verdicts(found)) == ([1, 3], [("known", "emitter-00")] * 2)
    assert "2 of its 4 captures: the centre frequency is 868,000,000 Hz" in line
    _, passed_over, stderr = partly("enrol", "demo", "new", *shed.iterdir(), "--out", tmp_path / "new.bundle")
    assert (len(passed_over), "of 4 bursts" in stderr) == (2, True)
    (figures,), passed_over, _ = partly("evaluate", "demo", shed.parent, "--json")
    assert (figures["bursts"], len(passed_over)) == (4, 2)


def test_evaluating_more_recordings_than_a_process_may_open(shed):
    capture = sample_format("cu8").encode(sensors([0]))
    for number in range(150):
        (shed / f"g{number:03d}_433.92M_250k.cu8").write_bytes(capture)
    (figures,), _, _ = partly("evaluate", "demo", shed.parent, "--json")
    assert figures["bursts"] == 152


def test_training_on_a_thousand_files_onto_a_bundle_with_an_enrolment(shed, tmp_path):
    out, simulator = tmp_path / "sensors.bundle", Simulator(PRESETS["wifi"])
    run("enrol", "demo", "shed", shed / "b_250k.cf32", "--out", out)
    enrolled = out.read_bytes()
    for emitter in range(2):
        (folder := tmp_path / f"wifi/{emitter}").mkdir(parents=True)
        for number, row in enumerate(simulator.bursts(emitter, 525, seed=0)):
            np.save(folder / f"g{number}.npy", row[None])
    (folder / "empty.npy").touch()
    _, passed_over, stderr = partly("train", folder.parent, "--out", out, "--epochs", 1)
    training = Bundle.load(out).training
    assert (sum(training["bursts"].values()) + len(training["set_aside"]), len(passed_over)) == (1050, 1)
    kept = tmp_path / "sensors.replaced-1.bundle"
    assert (kept.read_bytes() == enrolled, f"kept as {kept}" in stderr) == (True, True)
