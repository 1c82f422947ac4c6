"""The shipped general bundle, which knows no emitter and no frequency, and pinning its kinds to a band."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from ..signals.tuner import Band
from .bundle import SHIPPED, Bundle, Kind
from .scoring.model import ppm_of
from .sorter import SAME_BAND

GENERAL = SHIPPED / "general.bundle"


@cache
def _shipped() -> Bundle:
    return Bundle.load(GENERAL)


def general_kinds(centre_hz: float | None) -> list[Kind]:
    """With carriers measured from `centre_hz`, and allowed as many parts in a million as anywhere else."""
    kinds = []
    for kind in _shipped().kinds:
        model, band = kind.gallery.model, Band(kind.band.rate_hz, centre_hz)
        ppm = ppm_of(band.rate_hz, centre_hz and max(abs(centre_hz), band.known_rate_hz))
        model = replace(model, ppm=ppm, jitter=model.jitter * ppm / model.ppm)
        kinds.append(replace(kind, band=band, gallery=replace(kind.gallery, model=model)))
    return kinds


def pin_for(centre_hz: float | None, pins: Iterable[float | None]) -> float | None:
    """The centre whose kinds take what is heard at `centre_hz`: one of `pins` in its band, or else itself."""
    if centre_hz is None:
        return None
    near = (pin for pin in pins if pin is not None and abs(pin - centre_hz) <= SAME_BAND / 2 * abs(centre_hz))
    return next(near, centre_hz)
