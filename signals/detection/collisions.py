"""Transmissions that overlap in time."""

import numpy as np

from ..arrays import BoolArray, Complex64Array, Float32Array, FloatArray, IntArray, runs
from ..carrier import carrier_of

SAME_CARRIER = 0.008  # cycles per sample: the least spread allowed among one transmitter's pulses
MIN_TRAIN_PULSES = 8
MIN_STEADY_READINGS = 64


def separate_trains(steps: Complex64Array, blocks: IntArray) -> list[BoolArray]:
    """Share the active blocks of one stretch among pulse trains, by the carrier of each pulse.

    `steps` holds each block's sum of x[n] conj(x[n-1]). Returns a mask over `blocks` for each train, or nothing if
    the pulses are of one transmitter. Pulses that collide outright have neither carrier and go to no train.
    """
    starts, stops = runs(blocks)
    if len(starts) < 2 * MIN_TRAIN_PULSES:
        return []
    carriers = carrier_of(np.add.reduceat(steps, starts))
    least = max(MIN_TRAIN_PULSES, len(starts) // 8)
    if np.ptp(np.sort(carriers)[least - 1 : 1 - least]) < SAME_CARRIER:
        return []
    tolerance = max(SAME_CARRIER, 3 * float(np.sort(np.abs(np.diff(carriers)))[len(carriers) * 3 // 10]))
    left = np.ones(len(starts), bool)
    trains = []
    while left.sum() >= least:
        ordered = np.sort(carriers[left])
        crowd = np.searchsorted(ordered, ordered + 2 * tolerance) - np.arange(len(ordered))
        if crowd.max() < least:
            break
        distance = np.abs((carriers - ordered[crowd.argmax() + crowd.max() // 2] + 0.5) % 1 - 0.5)
        trains.append(left & (distance <= tolerance))
        left &= distance > 2.5 * tolerance
    trains = [train for train in trains if not _made_of_others(train, trains, carriers)]
    if len(trains) < 2 or not _differ_in_time(trains, blocks[starts]):
        return []
    return [np.repeat(train, stops - starts) for train in trains]


def _made_of_others(train: BoolArray, trains: list[BoolArray], carriers: FloatArray) -> bool:
    """Pulses that collide read as a carrier between their two, and only while both trains last."""
    carrier, pulses = np.median(carriers[train]), np.flatnonzero(train)
    slack = len(train) // 10
    around = [own for own in trains if own[: pulses[0] + slack + 1].any() and own[max(0, pulses[-1] - slack) :].any()]
    others = [np.median(carriers[own]) for own in around]
    return bool(min(others) < carrier < max(others))


def _differ_in_time(trains: list[BoolArray], pulse_starts: IntArray) -> bool:
    """One transmitter's long and short pulses can differ in carrier as it settles, but they span the same time."""
    spans = np.array([pulse_starts[train][[0, -1]] for train in trains])
    return bool(np.ptp(spans, axis=0).max() > 0.1 * np.ptp(pulse_starts))


def has_level_step(power: Float32Array, parts: int = 4) -> bool:
    """Whether a packet's power changes part-way, as when a second transmitter starts or stops."""
    if len(power) < MIN_STEADY_READINGS:
        return False
    levels = power[: len(power) // parts * parts].reshape(parts, -1).mean(axis=1)
    return bool(levels.max() > 1.6 * levels.min())
