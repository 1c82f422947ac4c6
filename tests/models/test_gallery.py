from dataclasses import replace

import numpy as np
import pytest

from emitterwatch.models.bundle import Bundle, gallery_from_bytes, gallery_to_bytes, locate
from emitterwatch.models.scoring.model import CARRIER, NOISE
from emitterwatch.signals.hopping import grid_of, hop_of

GALLERY = Bundle.load(locate("demo")).kinds[0].gallery
PPM_HZ = 433.92


def test_a_gallery_is_the_same_after_saving():
    saved = gallery_from_bytes(gallery_to_bytes(GALLERY))
    features = GALLERY.centroids + np.random.default_rng(0).normal(0, 0.01, GALLERY.centroids.shape)
    assert all(np.array_equal(*pair) for pair in zip(saved.judge(features), GALLERY.judge(features), strict=True))


def test_two_names_on_one_template_are_rivals_until_they_are_merged():
    twice = GALLERY.with_templates(["twin"], ["twin"], [GALLERY.template(1)])
    assert (twice.judge(GALLERY.centroids).rival >= 0).tolist() == [False, True, False, False]
    merged = replace(twice, merged_into={"twin": twice.ids[1]})
    assert (merged.judge(GALLERY.centroids).rival < 0).all()


def test_a_steady_carrier_may_move_less_than_a_wandering_one():
    def accepts_8_khz(wander_hz):
        features = np.tile(GALLERY.centroids[0], (20, 1))
        features[:, CARRIER] = 0.3 + np.random.default_rng(0).normal(0, wander_hz / 250e3, 20)
        gallery = GALLERY.with_emitter("new", features.astype(np.float32))
        features[0, CARRIER] = 0.3 + 8e3 / 250e3
        return gallery.judge(features[:1]).score[0] <= gallery.threshold

    assert (accepts_8_khz(50), accepts_8_khz(3000)) == (False, True)


def test_noise_never_raises_a_score():
    features = np.repeat((GALLERY.centroids[:1] + GALLERY.centroids[1:2]) / 2, 50, axis=0)
    features[:, NOISE] = np.geomspace(1e-5, 1, 50)
    scores = GALLERY.judge(features).score
    assert (np.diff(scores) <= 1e-9).all() and scores[-1] < scores[0] / 2


@pytest.mark.parametrize("seed", range(20))
def test_a_grid_is_found_among_a_hoppers_carriers_and_not_among_separate_transmitters(seed):
    rng = np.random.default_rng(seed)
    step_hz = rng.uniform(20e3, 200e3)
    hopper = rng.uniform(-1e5, 1e5) + step_hz * rng.integers(0, 10, 40) + rng.normal(0, 100, 40)
    assert hop_of(hopper, PPM_HZ) == pytest.approx(step_hz, abs=100)
    assert not grid_of(rng.uniform(-1e5, 1e5, rng.integers(4, 30)), PPM_HZ)[1].any()
