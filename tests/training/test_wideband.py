"""Training and recognition in a band that is wider than the bundle's, or busy."""

from pathlib import Path

import numpy as np
import pytest
from helpers import records, run, sensors, shared, verdicts
from scenes import GRAIN, MARGIN, RATE, Scene, Transmission, fm, fsk, qpsk, transmissions

from emitterwatch.models.batch import Windowing
from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.classifier import Classifier, burst_features
from emitterwatch.models.decisions import decide
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.recording import Capture, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import scan
from emitterwatch.signals.profile import OTHER_KIND
from emitterwatch.signals.tuner import Band
from emitterwatch.training.dataset import build_dataset
from emitterwatch.training.folders import Selection, find_pieces
from emitterwatch.training.loop import Run
from emitterwatch.training.trainer import train

CENTRE_HZ = 433.92e6


def lay(scene, samples, offset_hz):
    """Simulated sensors from the scene's start, whose own noise takes the place of the floor."""
    samples, noise = samples[: len(samples) // GRAIN * GRAIN], float(samples[:10_000].var())
    scene.lay(Transmission(Path(), samples, len(samples), 0, 100 * noise, noise), MARGIN / RATE, offset_hz, 20)
    return scene


def recording(scene, centre_hz=CENTRE_HZ):
    return Recording([Capture(scene.samples.view(np.uint8), sample_format("cf32"), Band(scene.rate_hz, centre_hz))])


def verdicts_of(decisions):
    return [(decision.decision, decision.emitter) for decision in decisions]


def by_frequency(decisions):
    return sorted(decisions, key=lambda decision: (round(decision.frequency_hz / 100e3), decision.start))


def classified(content):
    return by_frequency(Classifier(Bundle.load(locate("demo"))).classify(content))


@pytest.mark.parametrize("rate_hz", [2.4e6, 10e6])
def test_a_narrow_bundle_watches_all_of_a_wide_recording(rate_hz):
    """The receiver is tuned 500 kHz under the bundle's centre. Below that, a twin of a known sensor is a stranger."""
    scene = lay(lay(Scene(rate_hz, 0.44), sensors([0, 4, 1], seed=2), 500e3), sensors([2], seed=1), -800e3)
    twin, *rest = classified(recording(scene, CENTRE_HZ - 500e3))
    assert verdicts_of([twin, *rest]) == [
        ("unknown", None),
        ("known", "emitter-00"),
        ("unknown", None),
        ("known", "emitter-01"),
    ]
    assert (twin.carrier_offset_hz, twin.frequency_hz) == pytest.approx((-1.3e6, CENTRE_HZ - 1.3e6), abs=12e3)
    assert rest[0].start == pytest.approx(11_584 * rate_hz / 250e3, rel=1e-3)


def test_a_known_sensor_is_recognised_during_a_neighbour_40_khz_away():
    known = sensors([0, 1, 2, 3])
    neighbour = np.roll(sensors([4] * 4, seed=1), 700) * np.exp(2j * np.pi * 50e3 / 250e3 * np.arange(len(known)))
    samples = (known + neighbour).astype(np.complex64)
    content = Recording([Capture(samples.view(np.uint8), sample_format("cf32"), Band(250e3, CENTRE_HZ))])
    found = sorted(classified(content), key=lambda decision: (decision.carrier_offset_hz > 25e3, decision.start))
    assert verdicts_of(found) == [*(("known", f"emitter-0{sender}") for sender in range(4)), *[("unknown", None)] * 4]


def test_what_cannot_be_windowed_is_unknown_unless_it_may_be_a_fragment():
    scene = Scene(2.4e6, 2.4)
    scene.add(fsk(scene, 0.001), -600e3, 25, at_s=0.1)  # too brief
    scene.add(qpsk(scene, baud=480e3, seconds=0.01), 0, 30, at_s=0.2)  # too wide
    scene.add(np.ones(1200, np.complex64), 300e3, 20, at_s=0.3)  # one of the demo's pulses
    scene.add(fm(scene), 800e3, 25)
    found = classified(recording(scene))
    assert [(decision.decision, decision.reason, decision.lasting) for decision in found] == [
        ("unknown", OTHER_KIND, False),
        ("unknown", OTHER_KIND, False),
        ("undecided", "too short", False),
        ("unknown", OTHER_KIND, True),
    ]
    assert {(decision.nearest, decision.outlier_score) for decision in found} == {(None, None)}


def test_modulation_counts_in_the_recordings_own_samples(tmp_path):
    scene = Scene(2.4e6, 0.2)
    scene.add(fsk(scene, 0.03), -600e3, 25, at_s=0.05)
    scene.add(fsk(scene, 0.03, baud=10e3), 700e3, 25, at_s=0.05)
    scene.samples.tofile(path := tmp_path / "x_433.92M_2400k.cf32")
    (burst,) = records("modulation", path, "--band", "434.5M:435M")
    assert (burst["modulation"], burst["symbol_rate_hz"]) == ("2fsk", pytest.approx(10e3, rel=0.01))
    assert (burst["symbol_rate"], burst["carrier"]) == pytest.approx((10e3 / 2.4e6, 700e3 / 2.4e6), rel=0.01)
    assert (burst["carrier_offset_hz"], burst["frequency_hz"]) == pytest.approx((700e3, CENTRE_HZ + 700e3), abs=2e3)
    tones_hz = [(2 * tone_hz + 1.2e6) % 2.4e6 - 1.2e6 for tone_hz in (670e3, 730e3)]
    assert burst["cyclic_frequencies_hz"] == pytest.approx([10e3, *tones_hz], abs=500)


def test_training_on_wide_recordings_sets_neighbours_aside_and_serves_narrow_files(tmp_path):
    for sender in (0, 1):
        scene = lay(Scene(1e6, 1.6, sender), sensors([sender] * 12), 300e3)
        for index in range(15):  # more often than the sensor, but weaker
            scene.add(fsk(scene, 0.01), -250e3, 12, at_s=0.05 + 0.1 * index)
        (tmp_path / f"data/{sender}").mkdir(parents=True)
        scene.samples.tofile(tmp_path / f"data/{sender}/x_433.62M_1000k.cf32")
    told = run("train", tmp_path / "data", "--out", tmp_path / "model", "--epochs", 5).stderr
    assert "a neighbour at 433.37" in told
    model = Bundle.load(tmp_path / "model").kinds[0]
    assert (model.band, model.profile.kind, model.profile.rate) == (Band(1e6, 433.62e6), "pulses", 0.25)
    assert sum("neighbour" in aside["reason"] for aside in model.training["set_aside"]) == 30

    sensors([0, 1, 4] * 10, seed=1).tofile(narrow := tmp_path / "later_433.92M_250k.cf32")
    found = records("classify", tmp_path / "model", narrow)
    expected = [("known", "0"), ("known", "1"), ("unknown", None)] * 10
    assert sum(now == wanted for now, wanted in zip(verdicts(found), expected, strict=True)) >= 27
    assert [decision["carrier_offset_hz"] for decision in found] == pytest.approx([300e3] * 30, abs=12e3)

    run("enrol", tmp_path / "model", "again", tmp_path / "data/0/x_433.62M_1000k.cf32")
    centroids = Bundle.load(tmp_path / "model").kinds[0].gallery.centroids
    assert centroids[-1, 1] == pytest.approx(centroids[0, 1], abs=1e-3)


def test_real_sensors_are_told_apart_at_4_db_in_a_wide_band():
    """The first partition of benchmarks/wideband.py."""
    known, captures = ("sensor-134", "sensor-140", "sensor-188"), {}
    for piece in find_pieces(shared("data/sl109h"), Hints(), Selection()):
        captures.setdefault(piece.emitter, []).append(piece)
    model = train(build_dataset([piece for name in known for piece in captures[name][:9]]), Run())
    windowing, right = Windowing(model.data.profile, model.data.band, ""), {True: [], False: []}
    for seed, piece in enumerate(piece for pieces in captures.values() for piece in pieces[9:13]):
        scene = Scene(1e6, 0.7, seed)
        scene.lay(max(transmissions(Path(piece.origin)), key=lambda sent: sent.length), 0.06, 300e3, 4)
        (burst,), _ = scene.match(
            [b for part in scan(recording(scene, CENTRE_HZ - 300e3), windowing.watch) for b in part]
        )
        batch = windowing.detected([burst])
        features = burst_features(model, batch.windows)
        (decision,) = decide(batch.bursts, batch.windows.reasons, features, model.gallery, "").decisions
        is_known = piece.emitter in known
        right[is_known].append(decision.emitter == piece.emitter if is_known else decision.decision == "unknown")
    assert (sum(right[True]) >= 10, sum(right[False]) >= 7) == (True, True), [*map(sum, right.values())]  # of 12 and 8
