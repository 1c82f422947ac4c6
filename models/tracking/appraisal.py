"""What a track that belongs to nobody is: somebody's tail, somebody who has moved, or a stranger."""

from collections.abc import Collection
from math import exp, inf, log
from typing import Literal, NamedTuple

import numpy as np

from ...signals.arrays import FloatArray
from ..scoring.gallery import Gallery
from ..scoring.model import (
    COVERAGE,
    KEYING_TOLERANCE,
    TAIL,
    TEMPERATURE_PPM,
    Centres,
    Model,
    Readings,
    pooling,
    score_of,
)
from .tracks import UNTIMED_BURSTS, Track, TrackTable

FALSE_ALERT = 1e-4  # the chance that a transmitter's own outliers gather as a track has
TEMPERATURE_SHARE = 0.1  # of the variance between transmitters, by which a freezer changes the shape of one
TEMPERATURE_TIMING = 0.1  # the share by which it changes pulses that an RC circuit times
CLOSEST = 24
WORSE_DAY = 4.0  # times the outliers of training, which a known emitter may have on another day
THINNING = 1.5  # the shape of the outliers' tail past the threshold, which is heavier than the fitted one
SAME = 0.5  # of the threshold: a track whose centre is nearer than this to another's is a part of it


class Rival(NamedTuple):
    """A known emitter's template, an established track, or both."""

    row: int  # in the gallery, or -1
    track: Track | None


class Appraisal(NamedTuple):
    """A track may be `part` of a rival that is sending. It `continues` a silent one, or has `jumped` from it."""

    finding: Literal["unclear", "waiting", "part", "continues", "jumped", "stranger"]
    rival: Rival = Rival(-1, None)


def shape_scores(model: Model, squares: FloatArray, centres: Centres, carrier: FloatArray) -> FloatArray:
    """With as much allowed for temperature as the carrier or the timing has moved, and infinite past what it can do."""
    heat = np.maximum(np.abs(centres.offsets(carrier)) - TAIL * centres.spreads, 0) / (TEMPERATURE_PPM * model.ppm)
    if "keying" in model.block_names:
        heat = np.maximum(heat, np.sqrt(2 * squares[-1]) * KEYING_TOLERANCE / TEMPERATURE_TIMING)
    return np.where(heat <= 1, score_of(squares[1:] / (1 + TEMPERATURE_SHARE * model.between[:, None] * heat)), inf)


def closest(model: Model, reading: Readings, centres: Centres) -> list[int]:
    """Those that a track is nearest to as it is, and those that it is nearest to at another temperature."""
    if len(centres.carriers) <= 2 * CLOSEST:
        return list(range(len(centres.carriers)))
    squares = model.squares(reading, centres._replace(spreads=model.spread_of(centres.spreads / COVERAGE)))[:, 0]
    scores = (score_of(squares), shape_scores(model, squares, centres, reading.carriers))
    return np.unique([np.argpartition(each, CLOSEST)[:CLOSEST] for each in scores]).tolist()


def surprise(bursts: int, log_expected: float) -> float:
    """The log likelihood ratio of a Poisson count at its own rate against the expected one, if it is higher."""
    expected = exp(log_expected)
    return bursts * (log(bursts) - log_expected - 1) + expected if bursts > expected else 0.0


def appraise(
    track: Track, table: TrackTable, gallery: Gallery, rivals: list[Rival], heard: Collection[str], now_s: float
) -> Appraisal:
    """`heard` holds the emitters that were heard before the tracker began."""
    if not rivals:
        return Appraisal("stranger")
    model, threshold, reading = gallery.model, gallery.threshold, gallery.model.read(table.centroids[track.row, None])
    tracks = [rival.track for rival in rivals if rival.track]
    live = np.array([other.sends_beside(track) for other in tracks], bool)
    # A transmitter that this receiver hears now is known to be where its track is. Any other may be elsewhere.
    centres, placed = (
        table.centres([t.row for t in tracks]),
        live & np.array([t.source == track.source for t in tracks], bool),
    )
    centres = centres._replace(spreads=np.where(placed, centres.spreads, model.spread_of(centres.spreads / COVERAGE)))
    free = [rival for rival in rivals if rival.row >= 0 and not (rival.track and rival.track.sends_beside(track))]
    templates = (each.centres.take([rival.row for rival in free]) for each in (gallery, gallery.as_enrolled))
    centres = Centres._make(map(np.concatenate, zip(centres, *templates, strict=True)))
    rivals = [*(rival for rival in rivals if rival.track), *free, *free]  # one for each of the centres

    squares = model.squares(reading, centres)[:, 0]
    sending, grouped = np.append(live, np.zeros(2 * len(free), bool)), np.array([rival.row < 0 for rival in rivals])
    # A second way of sending is likelier than a second stranger on the very carrier of the first.
    squares[1:, sending & grouped & (squares[0] < 1)] /= TAIL
    if track.weak:  # noise that hides a difference in each burst does not hide it in their centre
        squares[1:] /= pooling(len(track.turns))
    scores = score_of(squares)
    nearest = int(scores.argmin())
    rival, share = rivals[nearest], float(scores[nearest]) / threshold
    if sending[nearest] and share <= SAME:
        return Appraisal("part", rival)
    if not sending[nearest] and score_of(model.with_scatter(squares, track.averaged)[:, nearest]) <= threshold:
        return Appraisal("waiting" if rival.track and not rival.track.gave_way_to(track, now_s) else "continues", rival)

    # A faded emitter's bursts all go to such a track, and not only its outliers, so their number proves nothing.
    if track.weak and share <= 2 and score_of(squares[1:, nearest]) <= threshold:
        return Appraisal("unclear", rival)
    traffic = float(len(track.turns))
    if rival.track and sending[nearest]:
        turns, now = rival.track.turns, max(track.turns[-1], rival.track.turns[-1])
        traffic += len(turns) * (now - track.turns[0] + 1) / (now - turns[0] + 1)
    thinning = THINNING if rival.row >= 0 else 1.0  # the network was not trained to keep a stranger's bursts together
    rarity = (threshold / gallery.weibull_scale) ** gallery.weibull_shape * share**thinning
    if surprise(len(track.turns) - 1, log(WORSE_DAY * traffic) - rarity) < -log(FALSE_ALERT):
        return Appraisal("unclear", rival)

    # Only an emitter may have jumped: nobody would confirm that a group has, and a second stranger would be missed.
    shapes = np.where(sending | grouped, inf, shape_scores(model, squares, centres, reading.carriers))
    waiting = None
    for index in np.flatnonzero(shapes <= threshold)[np.argsort(shapes[shapes <= threshold])].tolist():
        row, other = candidate = rivals[index]
        if other.gave_way_to(track, now_s) if other else track.bursts >= UNTIMED_BURSTS:
            if other or gallery.emitter_ids[row] in heard:
                return Appraisal("jumped", candidate)
        else:
            waiting = waiting or candidate
    return Appraisal("waiting", waiting) if waiting else Appraisal("stranger", rival)
