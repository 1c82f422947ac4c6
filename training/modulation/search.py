"""Searches for the point of highest fitness in a box: the paper's particle swarm, and two plain rivals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...signals.arrays import FloatArray

Fitness = Callable[[FloatArray], float]

PARTICLES, ROUNDS = 8, 8
FIRST_INERTIA, LAST_INERTIA = 0.9, 0.4
OWN_PULL = SWARM_PULL = 1.5
TOP_SPEED = 0.3  # of the box, in one round


class Searched(NamedTuple):
    best: FloatArray
    curve: list[float]  # the best fitness so far, after each trial


def particle_swarm(fitness: Fitness, box: FloatArray, rng: np.random.Generator, rounds: int = ROUNDS) -> Searched:
    """v = w v + h1 r1 (own best - x) + h2 r2 (swarm's best - x), with the inertia w falling linearly.

    Shape of `box`: (2, dimensions), the lower corner and the upper.
    """
    limit = TOP_SPEED * (box[1] - box[0])
    positions = rng.uniform(box[0], box[1], (PARTICLES, box.shape[1]))
    speeds = rng.uniform(-limit, limit, positions.shape)
    bests, records, trials = positions.copy(), np.full(PARTICLES, -np.inf), []
    for inertia in np.linspace(FIRST_INERTIA, LAST_INERTIA, rounds):
        trials += (scores := [fitness(position) for position in positions])
        better = np.array(scores) > records
        bests[better], records = positions[better], np.maximum(records, scores)
        pulls = rng.random((2, *positions.shape))
        speeds = inertia * speeds + OWN_PULL * pulls[0] * (bests - positions)
        speeds = (speeds + SWARM_PULL * pulls[1] * (bests[records.argmax()] - positions)).clip(-limit, limit)
        positions = (positions + speeds).clip(*box)
    return Searched(bests[records.argmax()], np.maximum.accumulate(trials).tolist())


def grid_search(fitness: Fitness, box: FloatArray, rng: np.random.Generator, rounds: int = ROUNDS) -> Searched:
    """As many trials as the swarm has, in random order, over two dimensions."""
    axes = [np.linspace(low, high, count) for (low, high), count in zip(box.T, (PARTICLES, rounds), strict=True)]
    return _best_of(fitness, rng.permutation(np.stack(np.meshgrid(*axes), axis=2).reshape(-1, 2)))


def random_search(fitness: Fitness, box: FloatArray, rng: np.random.Generator, rounds: int = ROUNDS) -> Searched:
    return _best_of(fitness, rng.uniform(box[0], box[1], (PARTICLES * rounds, box.shape[1])))


def _best_of(fitness: Fitness, points: FloatArray) -> Searched:
    scores = [fitness(point) for point in points]
    return Searched(points[np.argmax(scores)], np.maximum.accumulate(scores).tolist())
