"""An endless stream in which simulated emitters take turns."""

from collections.abc import Callable, Iterator

import numpy as np

from ..arrays import Complex64Array
from .presets import Simulator

CHUNK = 1 << 14


def stream(
    simulator: Simulator, senders: Callable[[int], int], period: int, seed: int, count: int | None = None
) -> Iterator[Complex64Array]:
    """One burst every `period` samples, the nth from emitter `senders(n)`, with noise in between."""
    rng = np.random.default_rng([seed, senders(0), simulator.day, simulator.receiver, 1])
    quiet = max(period - simulator.preset.length, 512)
    turn = 0
    while True:
        for done in range(0, quiet, CHUNK):
            yield simulator.noise((min(CHUNK, quiet - done),), rng)
        if turn == count:
            return
        yield simulator.clean(senders(turn), 1, rng)[0] + simulator.noise((simulator.preset.length,), rng)
        turn += 1
