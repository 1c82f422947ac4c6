"""The generative model of a burst's features, in the manner of PLDA. docs/method.md derives it.

    x = identity + drift + session + noise

A template or a track holds identity and drift. This holds the rest: how far a burst may lie from its sender's centre.
The carrier and each block of the shape are independent, and each is Student-t about that centre.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...signals.arrays import Float32Array, FloatArray, IntArray
from ...signals.hopping import USUAL_CENTRE_HZ

NOISE, CARRIER = 0, 1  # feature columns
TAIL = 4.0  # (degrees of freedom + dimensions) / 2, of each block
SESSION_SHARE = 0.5  # of the variance, which the bursts of one occasion have in common, so that no pooling removes it
SESSION_PPM = 2.5  # what a receiver and a crystal move against each other from day to day
TEMPERATURE_PPM = 80.0  # what a resonator moves between a room and a freezer
KEYING_TOLERANCE = 0.005  # the share by which timing and deviation move from day to day
COVERAGE = 2.0  # a carrier's spread, in standard deviations of what it has been seen to do
FOREIGN_SCATTER = 0.04  # the variance of a stranger, as a share of its squared distance from the known
MAX_SCALE = 16.0  # of an emitter's own variance in a block, against the usual


class Readings(NamedTuple):
    """Bursts in the model's space. Shapes: (bursts,) for the first two, then (bursts, dimensions)."""

    carriers: FloatArray  # cycles per sample
    carrier_variances: FloatArray  # that noise adds
    points: FloatArray
    precisions: FloatArray  # 1 for a usual burst, less where noise or echoes hide a dimension

    def take(self, rows: slice | IntArray | list[int]) -> "Readings":
        return Readings._make(column[rows] for column in self)


class Centres(NamedTuple):
    """Transmitters in the model's space. Shapes: (centres,) for the first three, then a row for each."""

    carriers: FloatArray
    spreads: FloatArray  # of the carrier
    hops: FloatArray  # the spacing of the channels that it hops between, or 0
    points: FloatArray
    scales: FloatArray  # its variance in each block of the shape, against the usual

    def take(self, rows: slice | IntArray | list[int]) -> "Centres":
        return Centres._make(column[rows] for column in self)

    def offsets(self, carriers: FloatArray) -> FloatArray:
        """From each centre's nearest channel. The last axis of `carriers` runs along the centres, or has length 1."""
        offsets = carriers - self.carriers
        if self.hops.any():
            offsets -= self.hops * np.rint(offsets / np.where(self.hops, self.hops, np.inf))
        return offsets

    def breadths(self) -> FloatArray:
        """The logarithm of the volume that each fills, which a likelihood charges beside the score."""
        return np.log(self.spreads) + np.log(self.scales).sum(axis=1)


@dataclass(frozen=True, kw_only=True)
class Model:
    """In its space, the median squared distance from a held-out burst to its sender is 1 in each block."""

    origin: FloatArray  # (features,)
    transform: FloatArray  # (features, dimensions)
    blocks: IntArray  # (blocks + 1,) edges among the dimensions
    block_names: list[str]
    between: FloatArray  # (blocks,) the usual squared distance from one transmitter to another
    ppm: float  # one part in a million of the radio frequency, in cycles per sample
    jitter: float = 0.0  # of a usual carrier from burst to burst, as a standard deviation
    noise_levels: FloatArray  # (levels,) rising shares of a window's power
    noise_variances: FloatArray  # (levels, 1 + dimensions): what each adds, to the carrier and then to the shape
    noise_limit: float = 1.0  # a noisier burst is never known
    stack: int = 1  # pulses averaged into each window, which has so much less noise than its burst
    # (features, dimensions), or empty: how a burst's own echoes scale the variance of each dimension.
    blur: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))

    @cached_property
    def _slices(self) -> list[slice]:
        return [slice(*edges) for edges in pairwise(self.blocks.tolist())]

    def project(self, features: Float32Array | FloatArray) -> FloatArray:
        return (features - self.origin) @ self.transform

    def read(self, features: Float32Array | FloatArray) -> Readings:
        """Shape of `features`: (bursts, features)."""
        levels = self.noise_levels
        place = np.interp(features[:, NOISE], levels, np.arange(len(levels)))
        below = place.astype(int)
        low, high = self.noise_variances[below], self.noise_variances[np.minimum(below + 1, len(levels) - 1)]
        added = low + (high - low) * (place - below)[:, None]
        variances = 1 + added[:, 1:]
        if self.blur.size:
            variances *= features @ self.blur + ~self.blur.any(axis=0)
        return Readings(features[:, CARRIER].astype(float), added[:, 0], self.project(features), 1 / variances)

    def squares(self, readings: Readings, centres: Centres) -> FloatArray:
        """Squared Mahalanobis distances: the carrier's, then each block's. Shape: (1 + blocks, bursts, centres)."""
        squares = np.empty((len(self.blocks), len(readings.points), len(centres.points)))
        offsets = centres.offsets(readings.carriers[:, None])
        np.divide(offsets * offsets, centres.spreads**2 + readings.carrier_variances[:, None], out=squares[0])
        weighted, far = readings.points * readings.precisions, centres.points * centres.points
        for block, part in enumerate(self._slices, 1):
            out = np.matmul(readings.precisions[:, part], far[:, part].T, out=squares[block])
            out -= 2 * weighted[:, part] @ centres.points[:, part].T
            out += np.vecdot(weighted[:, part], readings.points[:, part])[:, None]
            out /= centres.scales[:, block - 1]
        return np.maximum(squares, 0, out=squares)

    def paired_squares(self, readings: Readings, centres: Centres) -> FloatArray:
        """From each burst to a centre of its own. Shape: (1 + blocks, bursts)."""
        carriers = centres.offsets(readings.carriers) ** 2 / (centres.spreads**2 + readings.carrier_variances)
        return np.vstack([carriers, (self.shape_squares(readings, centres.points) / centres.scales).T])

    def shape_squares(self, readings: Readings, points: FloatArray) -> FloatArray:
        """From each burst to a point of its own, at the usual scale. Shape: (bursts, blocks)."""
        return np.add.reduceat((readings.points - points) ** 2 * readings.precisions, self.blocks[:-1], axis=1)

    def with_scatter(self, squares: FloatArray, bursts: FloatArray | int) -> FloatArray:
        """From those of the centre of so many bursts to those of a usual one among them. Shape: (1 + blocks, any)."""
        scatter = np.array([False, *(name != "keying" for name in self.block_names)])[:, None]
        return squares + scatter * (1 - 1 / np.maximum(bursts, 1))

    def evidence(self, squares: FloatArray, centres: Centres) -> FloatArray:
        """Log likelihood ratios, in nats, of each burst's own centre against another transmitter.

        Both are Student-t, and the second is as wide as transmitters lie apart. Shape: (1 + blocks, bursts), as given.
        """
        wider = 1 + np.vstack([(TEMPERATURE_PPM * self.ppm / centres.spreads) ** 2, (self.between / centres.scales).T])
        volumes = np.log(wider)
        volumes[0] /= 2  # the carrier has one dimension, and a block counts as two
        return volumes - TAIL * np.log((TAIL + squares) / (TAIL + squares / wider))

    def scales_at(self, squares: FloatArray) -> FloatArray:
        """How widely a transmitter's bursts may scatter, at these squared distances from the nearest known emitter.

        The further a signal is from what the network was trained on, the less steady its features are. Its keying is
        measured as well as any, unless the rest shows that it is keyed in another way. Shape: (blocks,), as given.
        """
        return 1 + FOREIGN_SCATTER * np.minimum(squares, squares[:2].max())

    def spread_of(self, deviation: FloatArray | float) -> FloatArray:
        """How far a carrier may be on another occasion, from its standard deviation so far."""
        return np.hypot(COVERAGE * deviation, SESSION_PPM * self.ppm)


def score_of(squares: FloatArray) -> FloatArray:
    """How far the log likelihood is below its peak, in nats, summed over the first axis: sum T log(1 + d^2 / T)."""
    return TAIL * np.log((1 + squares / TAIL).prod(axis=0))


def pooling(bursts: FloatArray | float) -> FloatArray | float:
    """The variance of the mean of so many bursts of one occasion, against that of one."""
    return SESSION_SHARE + (1 - SESSION_SHARE) / bursts


def ppm_of(rate_hz: float | None, centre_hz: float | None) -> float:
    """In cycles per sample. What is not known is taken to be as for 250 kS/s at 433.92 MHz, up to 6 GHz."""
    usual = USUAL_CENTRE_HZ / 250e3
    return 1e-6 * (usual if not rate_hz else centre_hz / rate_hz if centre_hz else min(usual, 6e9 / rate_hz))
