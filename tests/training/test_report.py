import csv
import json
import shutil

import numpy as np
import pytest
from helpers import records, run, sensors
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from emitterwatch.training.metrics import UNKNOWN, Outcomes, auroc, wilson


def folder_of(root, **senders):
    for name, order in senders.items():
        (root / name).mkdir(parents=True)
        sensors(order).tofile(root / name / "air_433.92M_250k.cf32")
    return root


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilsons_interval_agrees_with_scipy(count, share):
    right = round(share * count)
    assert wilson(right / count, count) == pytest.approx(
        binomtest(right, count).proportion_ci(0.95, "wilson"), abs=1e-6
    )


def test_forty_bursts_all_right_prove_only_so_much():
    truth = np.repeat([0, UNKNOWN], 40)
    intervals = Outcomes(truth, truth, np.zeros(80, int), -1.0 * truth).intervals()
    for name in ("known_accuracy", "unknown_accuracy", "auroc", "oscr"):
        assert intervals[name] == pytest.approx((0.912, 1), abs=1e-3)


def test_weighted_auroc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, unknown, weights = rng.integers(0, 9, 200), rng.random(200) < 0.3, rng.random(200)
    assert auroc(scores, unknown, weights) == pytest.approx(roc_auc_score(unknown, scores, sample_weight=weights))


def test_a_talkative_emitter_hides_no_others_errors(tmp_path):
    senders = {"emitter-00": [0] * 40, "emitter-01": [2] * 4, "emitter-02": [5] * 4, "=<b>shed": [3] * 4}
    data = folder_of(tmp_path / "data", **senders)
    (result,) = records("evaluate", "demo", data, "--report", tmp_path / "r.html")
    rows = {row["emitter"]: row for row in result["emitters"]}
    assert result["known_accuracy"] > 0.7
    assert result["balanced"]["known_accuracy"] == pytest.approx(rows["emitter-00"]["accuracy"] / 3)
    assert (rows["emitter-01"]["confused_with"], rows["emitter-02"]["unknown"]) == ("emitter-02", 4)
    page = (tmp_path / "r.html").read_text()
    opening = page[: page.index("<table")]
    for words in ("falls short on 3 of the 4", "at most 0.2%", "emitter-01 is confused", "emitter-02 is weak"):
        assert words in opening
    assert "The stranger =&lt;b&gt;shed gets in" in opening
    assert "no bursts from them: emitter-03" in opening
    assert "<b>" not in page

    assert {line.split()[0] for line in run("evaluate", "demo", data).stdout.splitlines()[1:5]} == set(senders)
    table = list(csv.DictReader(run("evaluate", "demo", data, "--csv").stdout.splitlines()))
    assert [(row["emitter"], row["bursts"]) for row in table][::3] == [("emitter-00", "40"), ("'=<b>shed", "4")]


@pytest.mark.parametrize(("name", "words"), [("emitter-00", "no strangers"), ("other", "no known emitters")])
def test_half_a_test_is_called_so(tmp_path, name, words):
    (result,) = records("evaluate", "demo", folder_of(tmp_path, **{name: [0] * 4}))
    assert words in result["verdict"][0]


def test_all_undecided_is_explained(tmp_path):
    (tmp_path / "data/emitter-00").mkdir(parents=True)
    np.save(tmp_path / "data/emitter-00/silence.npy", np.zeros((5, 4096), np.complex64))
    result = run("evaluate", "demo", tmp_path / "data", "--json", "--report", tmp_path / "r.html")
    headline = json.loads(result.stdout)["verdict"][0]
    assert "every burst was undecided (no signal: 5)" in headline
    assert headline in result.stderr
    assert headline in (tmp_path / "r.html").read_text()


def test_training_data_is_known_under_any_name(wifi, tmp_path):
    shutil.copytree(wifi / "train/emitter-01", tmp_path / "copy")
    for data, seen in ((tmp_path, True), (wifi / "train", True), (wifi / "test", False)):
        (result,) = records("evaluate", wifi / "model.bundle", data)
        assert ("trained on" in result["verdict"][0]) == seen
