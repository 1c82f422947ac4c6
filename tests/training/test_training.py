import os
import pickle
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
from helpers import records, run, sensors, shared, verdicts
from recordings import sigmf_meta
from scipy.ndimage import uniform_filter1d
from sklearn.metrics import roc_auc_score

from emitterwatch.signals.errors import InputError
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.recording import Capture, CutBursts, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.propagation import complex_noise
from emitterwatch.signals.simulator.scene import stream
from emitterwatch.signals.tuner import Band
from emitterwatch.training import loop
from emitterwatch.training.dataset import Piece, build_dataset, named_bursts
from emitterwatch.training.evaluation import evaluate
from emitterwatch.training.folders import Selection, find_pieces
from emitterwatch.training.loop import Run
from emitterwatch.training.metrics import UNDECIDED, UNKNOWN, Outcomes, auroc
from emitterwatch.training.psgrnn.class_loss import ClassLoss
from emitterwatch.training.psgrnn.generator import discriminator_loss, generator_loss
from emitterwatch.training.psgrnn.method import Recipe
from emitterwatch.training.trainer import train


def load(path, **selection):
    return build_dataset(find_pieces(path, Hints(), Selection(**selection)))


def recorded(name, samples):
    capture = Capture(samples.astype(np.complex64).view(np.uint8), sample_format("cf32"), Band(250e3))
    return Piece(name, name, Recording([capture]))


def test_metrics_follow_the_paper():
    truth, predicted = [0, 0, 1, 1, UNKNOWN, UNKNOWN], [0, UNKNOWN, 0, UNDECIDED, UNKNOWN, 1]
    figures = Outcomes(*map(np.array, (truth, predicted, [0, 0, 0, 1, 0, 1], [1.0, 5, 2, 2, 6, 3]))).figures()
    names = ("known_accuracy", "unknown_accuracy", "average_accuracy", "false_unknown_rate", "auroc", "oscr")
    assert [figures[name] for name in names] == pytest.approx([1 / 4, 1 / 2, 2 / 6, 1 / 4, 7 / 8, 5 / 8])


def test_auroc_agrees_with_scikit_learn():
    scores, unknown = np.random.default_rng(0).integers(0, 9, 200), np.random.default_rng(1).random(200) < 0.3
    assert auroc(scores, unknown) == pytest.approx(roc_auc_score(unknown, scores))


def test_the_papers_losses():
    real, fake = torch.tensor(0.3), torch.tensor(-1.2)
    assert discriminator_loss(real, fake) == pytest.approx(-real.sigmoid().log() - (1 - fake.sigmoid()).log())
    assert generator_loss(torch.ones(4), torch.zeros(4), fake) == pytest.approx(1 - (1 - fake.sigmoid()).log())
    loss, features, labels = ClassLoss(2, 1), torch.tensor([[2.0], [4.0]]), torch.tensor([0, 0])
    loss.update(features, labels)
    assert loss.centres.ravel().tolist() == [0.5 * (2 + 4) / (1 + 2), 0]
    assert loss(torch.tensor([[0.5]]), labels[:1]) == pytest.approx(0.25 + (1 - 0.25))


def test_the_default_finds_strangers_that_the_carrier_does_not(wifi, tmp_path):
    (figures,) = records("evaluate", wifi / "model.bundle", wifi / "test", "--report", tmp_path / "r.html")
    assert figures["auroc"] > 0.95 > 0.8 > figures["carrier_only_auroc"]
    assert figures["false_unknown_rate"] < 0.1
    page = (tmp_path / "r.html").read_text()
    assert page.count("data:image/png") == 3
    assert f"{figures['oscr']:.4f}" in page
    assert "http" not in page.split("<figure>")[0]


@pytest.mark.parametrize("paper", [None, Recipe(width=0.05, epochs=4)])
def test_an_interrupted_run_resumes_to_the_same_model(wifi, tmp_path, monkeypatch, paper):
    monkeypatch.setattr(loop, "SAVE_EVERY_S", 0)
    data, rounds = load(wifi / "train"), []

    def interrupt(stage, done, total):
        if (stage, done) == ("network", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(data, Run(checkpoint=tmp_path, progress=interrupt), paper=paper, rounds=4)
    resumed = train(data, Run(checkpoint=tmp_path, progress=lambda *now: rounds.append(now)), paper=paper, rounds=4)
    assert 0 < len(rounds) < 4
    assert (resumed.gallery.centroids == train(data, Run(), paper=paper, rounds=4).gallery.centroids).all()


def test_a_psgrnn_bundle_serves_like_any_other(wifi, tmp_path, serve):
    run("train", wifi / "train", "--out", tmp_path / "p", "--method", "psgrnn", "--width", 0.1, "--epochs", 20)
    service, files = serve(model=tmp_path / "p"), sorted(wifi.glob("test/*/*.npy"))
    assert service.get("/model")["method"] == "psgrnn"
    served = [decision for path in files for decision in service.classify(np.frombuffer(path.read_bytes(), np.uint8))]
    expected = records("classify", tmp_path / "p", *files)
    assert (len(served), verdicts(served)) == (600, verdicts(expected))
    assert [row["nearest"] for row in served] == [row["nearest"] for row in expected]
    for field in ("outlier_score", "outlier_probability"):
        assert [row[field] for row in served] == pytest.approx([row[field] for row in expected], rel=1e-3, abs=1e-4)
    # So small and young a network is a poor one, but a constant or random answer would get 100 of the 400 known.
    right = sum(row["nearest"] == f"emitter-{index // 100:02d}" for index, row in enumerate(served[:400]))
    assert right > 160
    assert {row["decision"] for row in served} >= {"known", "unknown"}


def test_table_6_runs_on_a_wisig_file(tmp_path):
    def pairs(tx, day):
        return Simulator(PRESETS["wifi"], day=day).bursts(tx, 40, seed=0).view(np.float32).reshape(40, 256, 2)

    data = [[[[pairs(tx, day)] for day in range(3)]] for tx in range(6)]
    lists = {"tx_list": list("abcdef"), "rx_list": ["1-1"], "capture_date_list": ["1", "2", "3"], "equalized_list": [0]}
    (tmp_path / "x.pkl").write_bytes(pickle.dumps({**lists, "data": data}))
    run("experiment", "days", "--wisig", tmp_path / "x.pkl", "--out", tmp_path, "--width", 0.03, "--epochs", 1)
    assert len((tmp_path / "days/days.csv").read_text().splitlines()) == 1 + 2 * 3
    assert len(list(tmp_path.glob("days/*.png"))) == 2


def test_one_emitter_and_ten_bursts_are_enough_and_a_stray_is_reported():
    stray = sensors([1]) * np.exp(0.6j * np.arange(len(sensors([1]))))
    trained = train(build_dataset([recorded("a", sensors([0] * 10)), recorded("a", stray)]), Run(), rounds=5)
    assert [own["reason"] for own in trained.report["set_aside"]] == ["unlike the rest of its emitter's"]
    test = [recorded("a", sensors([0] * 30, seed=1)), recorded("b", sensors([4] * 10))]
    figures = evaluate(trained, trained.gallery, build_dataset(test, trained.data.profile)).figures()
    assert (figures["known_accuracy"] >= 0.9, figures["unknown_accuracy"]) == (True, 1)


def test_a_fading_emitter_becomes_undecided_not_unknown(wifi, tmp_path):
    rows = np.load(next(wifi.glob("test/emitter-01/*")))
    for fade_db in (6, 10, 15):
        noise = 0.025 * np.sqrt(10 ** (fade_db / 10) - 1) * complex_noise(np.random.default_rng(0), rows.shape)
        np.save(tmp_path / "x.npy", rows + noise)
        decisions = [own["decision"] for own in records("classify", wifi / "model.bundle", tmp_path / "x.npy")]
        assert decisions.count("unknown") <= 5
    assert decisions.count("undecided") >= 95


def test_no_real_window_reaches_a_second_pulse():
    def pulses_in(windows):
        envelope = uniform_filter1d(np.abs(windows), 16, axis=1)
        lit = envelope > 0.6 * envelope.max(axis=1, keepdims=True)
        starts = (np.flatnonzero(np.diff(np.flatnonzero(row), prepend=-1000) > 60) for row in lit)
        return {len(found) for found in starts}

    pieces = find_pieces(shared("data/sl109h"), Hints(), Selection(["sensor-140", "sensor-197"]))
    data = build_dataset(pieces)
    singly = build_dataset(pieces, replace(data.profile, stack=1)).windows.samples  # a mean could hide one
    assert (len(singly) > 2000, pulses_in(singly)) == (True, {1})
    ((burst, *_), _), *_ = named_bursts(pieces[0], data.profile.watch(data.band))
    assert min(pulses_in(burst.body[None, :5000])) > 1  # so a longer window would have been caught


def test_windows_end_before_pulse_widths_can_spell_an_id():
    def sensor(bits):
        packet = np.concatenate(
            [np.repeat([1, 0], (100, 300) if bit else (300, 100)) for bit in bits] + [np.zeros(9000)]
        )
        keyed = np.tile(np.pad(packet, (9000, 0)), 5) * np.exp(0.3j * np.arange(5 * (len(packet) + 9000)))
        return keyed + 0.05 * complex_noise(np.random.default_rng(0), keyed.shape)

    profile = build_dataset([recorded("a", sensor([1, 1, 0] * 8)), recorded("b", sensor([0, 0, 1] * 8))]).profile
    assert profile.window - profile.lead < 100


def test_windows_end_before_a_packets_address():
    def sender(seed):
        rng = np.random.default_rng(seed)
        header = np.append(np.tile([0, 1], 20), rng.integers(0, 2, 32))
        packets = [np.append(header, rng.integers(0, 2, 60)).repeat(10) * 0.6 - 0.3 for _ in range(12)]
        samples = np.concatenate([np.pad(np.exp(1j * (own + 0.05 * seed).cumsum()), 9000) for own in packets])
        return recorded(str(seed), samples + 0.1 * complex_noise(rng, samples.shape))

    profile = build_dataset([sender(seed) for seed in range(3)]).profile
    assert (profile.kind, 250 < profile.window - profile.lead <= 400) == ("packet", True)


def test_sigmf_annotations_are_labels_and_stray_files_do_no_harm(tmp_path):
    sensors([0, 1, 0, 2]).tofile(tmp_path / "x.sigmf-data")
    notes = [
        {"core:sample_start": 11_000 + 32_000 * n, "core:sample_count": 21_000, "core:label": name}
        for n, name in enumerate("aba")
    ]
    (tmp_path / "x.sigmf-meta").write_bytes(sigmf_meta(annotations=notes))
    (tmp_path / "notes").mkdir()
    for name in (".DS_Store", "notes/README.md", "notes/._x.cu8", "notes/Thumbs.db"):
        (tmp_path / name).write_text("not IQ")
    assert load(tmp_path).emitters.tolist() == ["a", "b", "a"]
    assert load(tmp_path, emitters=["B"]).emitters.tolist() == ["b"]


def test_wisig_splits_by_day_and_receiver(tmp_path):
    def rows(tx, rx, day):
        return np.full((0 if (tx, rx) == (1, 1) else 3, 256, 2), 1.0 + 100 * tx + 10 * rx + day)

    data = [[[[rows(tx, rx, day), None] for day in range(2)] for rx in range(2)] for tx in range(2)]
    lists = {
        "tx_list": ["14-10", "20-15"],
        "rx_list": ["1-1", "2-1"],
        "capture_date_list": ["2021_03_01", "2021_03_08"],
    }
    (tmp_path / "ManySig.pkl").write_bytes(pickle.dumps({**lists, "equalized_list": [0, 1], "data": data}))
    chosen = load(tmp_path / "ManySig.pkl", receivers=["2-1"], days=["2021-03-08"])
    assert (chosen.names, set(chosen.windows.samples.ravel())) == (["14-10"], {12 + 12j})


def test_radioml_layouts(tmp_path):
    frames = np.stack([np.ones((5, 128)), np.full((5, 128), 2)], axis=1).astype(np.float32)
    (tmp_path / "RML2016.pkl").write_bytes(pickle.dumps({("QPSK", 0): frames}, protocol=2))
    assert set(load(tmp_path / "RML2016.pkl").windows.samples.ravel()) == {1 + 2j}
    with h5py.File(tmp_path / "GOLD.hdf5", "w") as file:
        file["X"], file["Y"] = np.ones((4, 1024, 2), np.float32), np.eye(24, dtype=int)[[0, 3, 21, 23]]
        file["Z"] = np.zeros((4, 1), int)
    assert load(tmp_path / "GOLD.hdf5").names == ["OOK", "BPSK", "FM", "OQPSK"]


@pytest.mark.parametrize("protocol", range(6))
def test_radioml_2016_as_a_dat_file(protocol, tmp_path):
    frames = {(name, 0): np.ones((5, 2, 128), np.float32) for name in ("BPSK", "QPSK")}
    (tmp_path / "RML2016.10b.dat").write_bytes(pickle.dumps(frames, protocol))
    assert load(tmp_path / "RML2016.10b.dat").names == load(tmp_path).names == ["BPSK", "QPSK"]


def test_a_pickle_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "x.pkl").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(InputError, match="only NumPy arrays"):
        load(tmp_path / "x.pkl")
    assert not (tmp_path / "ran").exists()


def test_a_model_trained_on_cut_bursts_recognises_them_in_a_stream():
    simulator, band = Simulator(PRESETS["adsb"]), Band(32e6)
    pieces = [Piece(str(own), "", CutBursts(simulator.bursts(own, 80, seed=0), band)) for own in range(2)]
    trained = train(build_dataset(pieces), Run(), rounds=3)
    samples = np.concatenate(list(stream(simulator, lambda _: 0, 12_000, seed=1, count=60)))
    live = Piece("0", "", Recording([Capture(samples.view(np.uint8), sample_format("cf32"), band)]))
    figures = evaluate(trained, trained.gallery, build_dataset([live], trained.data.profile)).figures()
    assert (figures["bursts"], figures["known_accuracy"] > 0.85) == (60, True)


@pytest.mark.parametrize(("preset", "preamble"), [("wifi", 400), ("adsb", 256 + 5 * 32)])
def test_packet_windows_hold_the_preamble_and_no_payload(preset, preamble):
    simulator = Simulator(PRESETS[preset])
    streams = [stream(simulator, lambda _, own=own: own, 9000, seed=0, count=20) for own in range(3)]
    profile = build_dataset([recorded(str(n), np.concatenate(list(own))) for n, own in enumerate(streams)]).profile
    assert preamble - 50 < profile.window - profile.lead <= preamble
