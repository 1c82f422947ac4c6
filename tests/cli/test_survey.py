import csv

import numpy as np
import pytest
from helpers import records, refusal, run, shared
from hypothesis import given
from hypothesis import strategies as st
from no_model_scenes import air
from scenes import Scene, transmissions

from emitterwatch.models.naming import period_of


def test_each_transmitter_gets_a_row(tmp_path):
    path = air(tmp_path / "air_433.92M_250k.cs16", [*["door", "tank", "gate", "tank"] * 5, "rain"])
    found = [
        (round(r["frequency_hz"], -4), r["modulation"], r["period_s"], r["count"]) for r in records("survey", path)
    ]
    assert found == [
        (433.86e6, "ook", None, 1),
        (433.91e6, "2fsk", 0.5, 10),
        (433.95e6, "ook", 1, 5),
        (433.99e6, "ook", 1, 5),
    ]

    path = path.rename(tmp_path / "air.cs16")
    assert "rate" in refusal("survey", path)
    (row,) = csv.DictReader(run("survey", path, "--rate", "250k", "--band=-20k:0", "--csv").stdout.splitlines())
    assert (row["name"], row["frequency_hz"]) == ("2FSK at -10 kHz, every 0.5 s", "")


def test_stray_pulses_are_no_transmitter(tmp_path):
    scene, pulse = Scene(250e3, 2.5), np.r_[np.ones(120), np.zeros(500)]
    for turn in range(8):
        scene.add(np.tile(pulse, 1 + turn % 3), 30e3, 15, 0.25 * (turn + 1))
    scene.samples.tofile(path := tmp_path / "air_433.92M_250k.cf32")
    assert (len(records("detect", path)), records("survey", path)) == (8, [])


def test_two_real_units_of_one_model_are_told_apart():
    files = [path for unit in (1, 2) for path in sorted(shared(f"data/neighbourhood/oil-{unit}").iterdir())[:6]]
    sent = [sum(len(transmissions(path)) for path in part) for part in (files[6:], files[:6])]  # oil-2 is the lower
    assert [row["count"] for row in records("survey", *files) if row["duration_s"] > 0.1] == sent


@given(st.floats(1, 600), st.integers(1, 3), st.integers(0, 99))
def test_a_period_is_found_through_repeats_and_missed_reports(period_s, repeats, seed):
    rng = np.random.default_rng(seed)
    reports = np.delete(np.arange(20) + rng.normal(0, 0.005, 20), rng.choice(20, 4))
    times = period_s * (reports[:, None] + 0.02 * np.arange(repeats)).ravel()
    assert period_of([times[:9], times[9:] - times[9]]) == pytest.approx(period_s, rel=0.03)


def test_what_is_sent_at_random_has_no_period():
    runs = np.random.default_rng(0).exponential(60, (200, 12)).cumsum(axis=1)
    assert sum(period_of([times]) is not None for times in runs) <= 2
