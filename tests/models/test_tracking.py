"""Tracks, on the demo bundle's features of simulated bursts, with their carriers put where each case needs them."""

from functools import cache

import numpy as np
import pytest
from helpers import sensors

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.classifier import Classifier
from emitterwatch.models.decisions import decide
from emitterwatch.models.scoring.model import CARRIER
from emitterwatch.models.tracking.air import Air
from emitterwatch.models.tracking.claims import Claims, Notice
from emitterwatch.models.tracking.drift import drift_of
from emitterwatch.models.tracking.group import MAX_PENDING
from emitterwatch.models.tracking.receptions import receptions_of
from emitterwatch.models.tracking.tracker import Tracker
from emitterwatch.signals.detection.burst import Burst
from emitterwatch.signals.formats.recording import Capture, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.tuner import Band

BUNDLE, RATE = Bundle.load(locate("demo")), 250e3
GALLERY = BUNDLE.kinds[0].gallery


@cache
def measured(emitter):
    classifier, samples = Classifier(BUNDLE), sensors([emitter] * 24)
    content = Recording([Capture(samples.view(np.uint8), sample_format("cf32"), BUNDLE.kinds[0].band)])
    return np.concatenate([classifier.decide(batch).features for batch in classifier.windowing.batches(content)])


class Watcher:
    """Hears a burst a second."""

    def __init__(self):
        self.air, self.gallery, self.second = Air(), GALLERY, 0
        self.tracker, self.rng = Tracker(GALLERY, self.air, rate_hz=RATE), np.random.default_rng(0)

    def hear(self, emitter, moved_hz=0.0, steady=False, **burst):
        features = self.rng.choice(measured(emitter))
        if steady:
            features[CARRIER] = measured(emitter)[:, CARRIER].mean()
        features[CARRIER] += moved_hz / RATE
        return self.hear_features(features, **burst)

    def hear_features(self, features, **more):
        self.second += 1
        burst = Burst(round(self.second * RATE), 1, np.zeros(0, "c8"), Band(RATE), 0, 1, **more)
        (reception,) = receptions_of("air", decide([burst], [None], features[None], self.gallery, ""), "")
        self.tracker.observe(self.gallery, [reception])
        self.gallery = self.gallery.drifted(self.tracker.drifted(self.gallery))
        return reception.decision

    def states(self):
        return sorted(group.state for group in self.tracker.groups.values() if group.state != "pending")

    def usual(self, rounds=6, emitters=range(4), moved_hz=0.0):
        return [self.hear(e, moved_hz).emitter == GALLERY.names[e] for _ in range(rounds) for e in emitters]


def test_known_emitters_raise_nothing():
    watcher = Watcher()
    assert np.mean(watcher.usual(100)) > 0.9
    assert watcher.states() == []


def test_a_near_stranger_does_not_take_the_name_of_an_emitter_that_is_not_heard():
    watcher = Watcher()
    names = [watcher.hear(emitter).emitter for emitter in [0, 1, 5] * 20][2::3]
    assert (names[4:], watcher.states()) == ([None] * 16, ["alerting"])


def test_drift_is_followed_as_far_as_temperature_goes_and_no_further():
    watcher = Watcher()
    known = [watcher.hear(0, 200 * step).emitter == "emitter-00" for step in range(400)]
    assert np.mean(known[:150]) > 0.9
    assert not any(known[320:])
    assert drift_of(watcher.gallery)[0] > 0.9


@pytest.mark.parametrize(("stays", "state"), [(False, "changed"), (True, "alerting")])
def test_a_jump_is_a_change_only_if_the_old_track_is_silent(stays, state):
    watcher = Watcher()
    watcher.usual()
    jumped = []
    for _ in range(8):
        watcher.usual(1, range(0 if stays else 1, 4))
        jumped.append(watcher.hear(0, 25e3))
    assert watcher.states() == [state]
    assert {decision.decision for decision in jumped} == {"unknown"}
    assert watcher.tracker.groups[jumped[-1].group].nearest_id == GALLERY.ids[0]


@pytest.mark.parametrize(
    ("stays", "reading", "name"),
    [
        (False, {}, "emitter-00"),
        (False, {"temperature_F": 0}, "emitter-00"),
        (False, {"temperature_C": 18.0}, None),
        (True, {"temperature_C": -18.0}, None),
    ],
)
def test_an_id_follows_a_jump_unless_the_old_track_or_the_thermometer_denies_it(stays, reading, name):
    watcher = Watcher()
    watcher.air.claims.owners["sensor-7"] = GALLERY.ids[0]
    watcher.air.claims.note_reading("sensor-7", GALLERY.ids[0], {"temperature_C": 20})
    watcher.usual()
    for _ in range(8):
        watcher.usual(1, range(0 if stays else 1, 4))
        decision = watcher.hear(0, 33e3, claimed_id="sensor-7", decoded=reading)
    assert decision.emitter == name


@pytest.mark.parametrize(("knowns_stay", "states"), [(False, []), (True, ["alerting"] * 4)])
def test_a_shift_that_all_share_is_the_receivers(knowns_stay, states):
    watcher, right = Watcher(), []
    watcher.usual()
    for _ in range(12):
        for emitter in range(4):
            watcher.usual(knowns_stay, [emitter])
            right += watcher.usual(1, [emitter], moved_hz=30e3)
    assert watcher.states() == states
    assert np.mean(right) > 0.85 if not knowns_stay else not any(right)


def test_carriers_that_only_scatter_are_no_shift_of_the_receiver():
    watcher = Watcher()
    for emitter in watcher.rng.integers(0, 4, 1500).tolist():
        watcher.hear(emitter, watcher.rng.choice([0, 0, 0, 0, 9e3]))
    assert watcher.air.receivers.shifts == 0


def test_a_wholly_foreign_signal_alerts_at_its_second_burst():
    watcher, foreign = Watcher(), measured(0)[0] + 1e6 * (measured(1)[0] - measured(0)[0])
    foreign[:2] = measured(0)[0, 0], 0.4
    assert [watcher.hear_features(foreign) and watcher.states() for _ in range(2)] == [[], ["alerting"]]


def test_a_hopper_is_one_stranger():
    watcher = Watcher()
    groups = [watcher.hear(4, 50e3 * channel, steady=True).group for channel in watcher.rng.integers(1, 11, 60)]
    assert (watcher.states(), len(set(groups[30:]))) == (["alerting"], 1)


def test_a_flood_cannot_evict_an_alerting_group():
    watcher = Watcher()
    stranger = [watcher.hear(0, 75e3) for _ in range(10)][-1].group
    for _ in range(2 * MAX_PENDING):
        watcher.hear_features(
            (GALLERY.model.origin + np.append(0, watcher.rng.normal(size=len(GALLERY.model.origin) - 1))).astype("f4")
        )
    assert MAX_PENDING / 2 < len(watcher.tracker.groups) <= MAX_PENDING + 1
    assert (watcher.tracker.groups[stranger].state, watcher.states()) == ("alerting", ["alerting"])


def test_a_dismissal_silences_that_transmitter_alone():
    watcher = Watcher()
    first = [watcher.hear(4, 60e3) for _ in range(10)][-1].group
    watcher.tracker.groups[first].state = "dismissed"
    for emitter, moved_hz in [(4, 60e3), (5, 60e3), (4, 85e3)]:
        for _ in range(10):
            watcher.hear(emitter, moved_hz)
    assert watcher.states() == ["alerting", "alerting", "dismissed"]


@pytest.mark.parametrize(("causes", "states"), [([0] * 6, []), ([0, 1, 2, 3, 0, 1], ["alerting"])])
def test_what_is_heard_only_during_one_stronger_transmitter_is_no_stranger(causes, states):
    watcher = Watcher()
    for cause in causes:
        watcher.hear(4, 70e3, snr_db=5)
        span = Burst(round(watcher.second * RATE) - 10, 20, np.zeros(0, "c8"), Band(RATE), 0, 20, 20.0, cause / 5)
        watcher.air.products.note("air", span, None)
    assert watcher.states() == states


def test_a_stranger_is_not_taken_for_a_copy_of_another():
    watcher = Watcher()
    first, copy = watcher.hear(0, 50e3), watcher.hear(1)
    features = measured(0)[:2].copy()
    features[:, CARRIER] += np.array([-50e3, 50e3]) / RATE
    assert [watcher.tracker.note_copy(row, copy, first.group) for row in features] == [False, True]


def test_an_id_is_learnt_replaced_and_guarded():
    claims = Claims()
    heard = [("a", "porch")] * 3 + [("b", "shed")] * 3 + [("garbled", "porch")] + [("c", "porch")] * 3
    assert not any(claims.observe(key, emitter, False, 0) for key, emitter in heard)
    assert (claims.owners, claims.notices) == ({"b": "shed", "c": "porch"}, [Notice("new_id", "c", "porch", "a")])
    assert [claims.observe("b", "porch", False, 0) for _ in range(2)] == [False, True]
    assert [claims.observe("c", None, stranger, 0) for stranger in (False, True)] == [False, True]
    assert (list(claims.mismatched), claims.dismiss("b"), claims.dismiss("b")) == (["b", "c"], True, False)
