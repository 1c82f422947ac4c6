import numpy as np
import pytest
from helpers import records, shared

from emitterwatch.signals.detection.adsb import frames
from emitterwatch.signals.detection.adsb.detector import RELAYED
from emitterwatch.signals.finding import find_bursts
from emitterwatch.signals.formats.files import open_file
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.frontend import Frontend, Watch
from emitterwatch.signals.profile import Profile
from emitterwatch.signals.simulator.aircraft import BAND, aircraft_samples
from emitterwatch.training.metrics import auroc


def detect(samples, edges=()):
    frontend = Frontend(Watch(BAND, adsb=True), BAND)
    return [burst for chunk in np.split(samples, edges) for burst in frontend.push(chunk)] + frontend.finish()


def test_the_checksum_of_a_published_frame():
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("8D4840D6202CC371C32CE0576098"), np.uint8))[None]
    assert (frames.build(np.array([0x4840D6]), bits[:, 32:88]) == bits).all()
    assert frames.address_of(bits[0]) == "4840D6"
    assert frames.syndromes(bits ^ np.eye(112, dtype=np.uint8)).any(axis=1).all()


def test_only_a_frames_own_transmitter_claims_its_address(tmp_path):
    headers = [17 << 3 | 5, 17 << 3 | 1, *(18 << 3 | control for control in range(8))]
    rng = np.random.default_rng(0)
    bits = frames.build(np.full(len(headers), 0xABCDEF), rng.integers(0, 2, (len(headers), 56)))
    bits[:, :8], bits[:, 88:] = np.unpackbits(np.array(headers, np.uint8)[:, None], axis=1), 0
    bits[:, 88:] = frames.syndromes(bits)
    keyed = np.pad(frames.chips_of(bits), ((0, 0), (100, 100))).repeat(6).reshape(-1, 5).mean(axis=1)
    samples = 0.5 * keyed + 0.005 * rng.standard_normal(2 * len(keyed)).view(complex)
    samples.astype(np.complex64).tofile(tmp_path / "x_1090M_2400k.cf32")
    found = records("classify", "adsb", tmp_path / "x_1090M_2400k.cf32")
    assert [frame["claimed_id"] for frame in found] == ["ABCDEF"] * 3 + ["~ABCDEF"] + [None] * 6
    assert [frame["reason"] == RELAYED for frame in found] == [False] * 4 + [True] * 6
    assert {frame["decision"] for frame in found[4:]} == {"undecided"}


def test_the_real_capture():
    content = open_file(shared("data/adsb/modes1_1090M_2000k.cu8"), Hints())
    ids = [burst.claimed_id for part in find_bursts(content, Watch(adsb=True)) for burst in part]
    assert len(ids) >= 170
    assert set(ids) == {"4D2023"}


def test_chunking_changes_nothing():
    samples = aircraft_samples(0, 0xABCDEF, 400, seed=0)
    starts = [burst.start for burst in detect(samples)]
    assert len(starts) >= 390
    assert np.diff(starts).min() == pytest.approx(400, abs=3)
    assert [burst.start for burst in detect(samples, range(777, len(samples), 777))] == starts


def test_the_address_cannot_be_learned_from_the_windows():
    """The best linear reader of two opposite addresses is perfect on raw frames and at chance on windows."""
    bursts = [detect(aircraft_samples(3, address, 600, seed)) for seed, address in enumerate((0, 0xFFFFFF))]
    labels = np.repeat([False, True], list(map(len, bursts)))

    def reader_auroc(rows):
        steps = np.angle(rows[:, 1:] * rows[:, :-1].conj())
        columns = np.hstack([np.abs(rows) / np.abs(rows).mean(axis=1, keepdims=True), steps, np.abs(steps)])
        columns = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-9)
        gram = columns[::2].T @ columns[::2] + 500 * np.eye(columns.shape[1])
        return auroc(columns[1::2] @ np.linalg.solve(gram, columns[::2].T @ (labels[::2] - 0.5)), labels[1::2])

    every = [burst for own in bursts for burst in own]
    assert reader_auroc(np.array([burst.samples for burst in every])) > 0.99
    assert reader_auroc(Profile.for_adsb(BAND).windows(every, BAND).samples) < 0.58
