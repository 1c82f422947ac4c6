import csv
import pickle

import numpy as np
import pytest
from helpers import records, run
from sklearn.svm import SVC

from emitterwatch.training.modulation.fitting import fit_svm
from emitterwatch.training.modulation.search import particle_swarm
from emitterwatch.training.modulation.simulated import plain_burst


@pytest.mark.parametrize("classes", [2, 5])
def test_the_stored_arrays_predict_as_scikit_learn_does(classes):
    rng = np.random.default_rng(0)
    labels = np.arange(600) % classes
    features = (rng.normal(size=(600, 6)) + 1.5 * np.eye(6)[labels]).astype(np.float32)
    svm = fit_svm(features[:300], labels[:300], 10.0, 2.0)
    expected = SVC(C=10, gamma=2).fit(svm.scaled(features[:300]), labels[:300]).predict(svm.scaled(features[300:]))
    margins = svm.margins(features[300:])
    clear = margins.max(axis=1) > 0.01
    assert clear.mean() > 0.9
    assert (margins.argmax(axis=1) == expected)[clear].all()


def test_the_swarm_climbs_to_a_peak():
    box = np.array([[-5.0, -5], [5, 5]])
    searched = particle_swarm(lambda at: -((at - [3, -1]) ** 2).sum(), box, np.random.default_rng(0), rounds=40)
    assert searched.best == pytest.approx([3, -1], abs=0.01)


def test_training_on_a_radioml_pickle(tmp_path):
    rng = np.random.default_rng(0)

    def frames(name, count):
        return np.array([plain_burst(name, rng, 18, 128).samples for _ in range(count)])

    content = {(name.upper(), 18): frames(name, 60) for name in ("bpsk", "wbfm")}
    planes = {key: np.stack([rows.real, rows.imag], axis=1) for key, rows in content.items()}
    (tmp_path / "RML2016.10a_dict.pkl").write_bytes(pickle.dumps(planes, protocol=2))
    run("train-modulation", tmp_path / "RML2016.10a_dict.pkl", "--out", tmp_path / "own.svm")
    np.save(tmp_path / "later.npy", frames("bpsk", 20))
    found = records("modulation", tmp_path / "later.npy", "--model", tmp_path / "own.svm")
    assert [own["modulation"] for own in found].count("bpsk") >= 17


def test_the_papers_experiments_write_their_tables(tmp_path):
    run("experiment", "modulation", "--out", tmp_path, "--bursts", 3, "--epochs", 1)
    with (tmp_path / "modulation/field-snr.csv").open() as file:
        accuracy = {(row["method"], int(row["snr_db"])): float(row["accuracy"]) for row in csv.DictReader(file)}
    assert {method for method, _ in accuracy} == {"PSO-SVM", "SVM", "decision tree", "CNN"}
    assert accuracy["PSO-SVM", 10] > 0.8
    assert len(list(tmp_path.glob("modulation/*-precision-recall.png"))) == 3
