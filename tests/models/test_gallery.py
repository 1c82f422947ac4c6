import numpy as np

from emitterwatch.models.bundle import Bundle, gallery_from_bytes, gallery_to_bytes, locate
from emitterwatch.models.scoring.gallery import CARRIER
from emitterwatch.models.scoring.modes import with_modes

GALLERY = Bundle.load(locate("demo")).kinds[0].gallery


def accepted_as(gallery, features):
    nearest, score, _ = gallery.judge(features[None].astype(np.float32))
    return gallery.names[nearest[0]] if score[0] <= gallery.threshold else None


def test_a_second_mode_stays_with_its_emitter_but_a_foreign_carrier_is_none():
    second, foreign = GALLERY.centroids[[2, 2]] + 3 * (GALLERY.centroids[0] - GALLERY.centroids[1])
    second[:2], foreign[:2] = GALLERY.centroids[2, :2], GALLERY.centroids[3, :2]
    foreign[CARRIER] += 0.3
    foreign[2:] *= -1
    features = np.vstack([GALLERY.centroids, second, second, foreign]).astype(np.float32)
    gallery = with_modes(GALLERY, features, np.array([0, 1, 2, 3, 2, 2, 3]))
    assert [accepted_as(own, second) for own in (GALLERY, gallery)] == [None, "emitter-02"]
    assert accepted_as(gallery, foreign) is None
    assert (
        accepted_as(gallery_from_bytes(gallery_to_bytes(gallery.keeping([False, True, True, True]))), second)
        == "emitter-02"
    )
    assert accepted_as(gallery.keeping([True, True, False, True]), second) is None
