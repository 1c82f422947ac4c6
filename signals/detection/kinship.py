"""Whether two boxes are one transmission: two tones of an FSK packet, or a burst and what it stirs up."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array

TONE_SPACING_HZ = 200e3  # the most between the tones of one packet, and as far as splatter is expected
TONE_BALANCE = 10.0  # the most by which the power of one tone exceeds the other's
SLACK = 2  # frames by which edges may differ and still be the same edge


class Trace(NamedTuple):
    """A box's bins over a stretch of frames that takes in both boxes."""

    excess: Float32Array  # power over the noise, less one, summed over the bins; (frames,)
    first: int  # its own frames in that stretch, which it may have begun before
    stop: int
    bins: int

    @property
    def inside(self) -> Float32Array:
        return self.excess[max(self.first, 0) : self.stop]

    def level(self) -> float:
        """The power while on: a mean in which each frame counts by its own power."""
        positive = np.maximum(self.inside, 0, dtype=np.float64)
        return float(positive @ positive / (positive.sum() + 1e-9))

    def edges(self, level: float) -> tuple[int, int]:
        (on,) = (self.inside >= level / 8).nonzero()
        if not len(on):
            return self.first, self.stop
        return self.first + (int(on[0]) if self.first >= 0 else 0), max(self.first, 0) + int(on[-1]) + 1


def are_tones(one: Trace, other: Trace) -> bool:
    """Tones are about equally strong, and either take turns or, if keyed faster than the frames, come and go as one."""
    levels = one.level(), other.level()
    if max(levels) > TONE_BALANCE * min(levels):
        return False
    (first, stop), (other_first, other_stop) = one.edges(levels[0]), other.edges(levels[1])
    both = slice(max(first, other_first, 0), min(stop, other_stop))
    if both.stop - both.start < 1:
        return False
    mine, theirs = one.excess[both] / levels[0], other.excess[both] / levels[1]
    if np.mean(mine + theirs < 0.25) > 0.25:
        return False  # keyed on and off
    slack = SLACK + (4 if min(levels) < 20 * one.bins else 0)
    if abs(first - other_first) <= slack and abs(stop - other_stop) <= slack:
        return True
    mine, theirs = mine - mine.mean(), theirs - theirs.mean()
    correlation = float(mine @ theirs) / (float(mine @ mine) * float(theirs @ theirs) + 1e-30) ** 0.5
    return len(mine) >= 12 and correlation < -max(0.3, 3.5 / len(mine) ** 0.5)


def is_echo(weak: Trace, strong: Trace, near: bool, on_skirt: bool) -> bool:
    """Whether the weak box is splatter, an image or a harmonic, which are there only while their cause is."""
    level, cause = weak.level(), strong.level()
    if level > cause and not on_skirt:
        return False
    first, stop = weak.edges(level)
    cause_first, cause_stop = strong.edges(cause)
    lit = strong.excess > cause / 100
    lit[: max(strong.first - 1, 0)] = lit[strong.stop + 1 :] = False
    inside, covered = weak.excess[max(first, 0) : stop], lit[max(first, 0) : stop]
    if not covered.any():
        return False
    usual, uncovered = float(inside[covered].mean()), inside[~covered]
    doubt = 3 * (2 * weak.bins / max(len(uncovered), 1)) ** 0.5  # three standard errors of a mean of noise
    if len(uncovered) and uncovered.mean() > (0.2 if near else 0.1) * usual + doubt:
        return False
    # An unrelated train would be silent through so many of the strong one's pauses with a chance of exp(-this).
    surprise = np.count_nonzero(covered[1:] < covered[:-1]) * usual / level
    if on_skirt or (surprise > (2 if near else 6) and 0.5 * usual > doubt):
        return True
    shared = (abs(first - cause_first) <= SLACK) + (abs(stop - cause_stop) <= SLACK)
    if level > cause / TONE_BALANCE:
        return near and shared == 2
    brief = stop - first <= 2 * SLACK
    if shared + near + brief >= 2:
        return True
    # A piece of something that is in these bins for as long as the strong one lasts, mostly too faint to be marked.
    if not (near or level < 30 * weak.bins):
        return False
    lit[max(weak.first, 0) : weak.stop] = False
    return bool(lit.any() and weak.excess[lit].mean() > max(0.15 * usual, 3 * (2 * weak.bins / lit.sum()) ** 0.5))
