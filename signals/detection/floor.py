"""The receiver's noise level and DC offset, followed through time."""

from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Complex64Array, Float32Array, power
from .burst import BLOCK

HOLD_CELLS = 8  # a dip in the noise must last this long before the threshold follows it down
PATIENCE_CELLS = 32  # Gaussian power of a new colour is a transmission until it has lasted this long
GAUSSIAN_KURTOSIS = 1.6  # noise has 2, a constant envelope 1
MEASURED_BLOCKS = 128  # per cell; enough for a level within 2%
_MEAN = np.full(BLOCK, 1 / BLOCK, np.complex64)


class Levels(NamedTuple):
    """Measurements of whole cells."""

    power: Float32Array  # (cells, blocks), about the DC offset
    dc: Complex64Array  # (cells,)
    noise: Float32Array  # (cells,)
    threshold: Float32Array  # (cells,)

    @staticmethod
    def empty(blocks: int) -> "Levels":
        nothing = np.zeros(0, np.float32)
        return Levels(nothing.reshape(0, blocks), nothing.astype(np.complex64), nothing, nothing)


class NoiseFloor:
    """Measures each cell's quietest blocks, and keeps the last level while a transmission fills whole cells.

    A higher level is adopted only if it looks like the noise did, which tells a gain change from a long burst.
    """

    def __init__(self, least: float) -> None:
        self._least = max(least, TINY)  # below one quantisation step, noise arrives as isolated blips
        self._noise: float | None = None
        self._dc = 0j
        self._colour = 0j
        self._margin = 4.0
        self._gaussian_cells = 0
        self._recent = np.zeros(HOLD_CELLS - 1, np.float32)

    def measure(self, cells: Complex64Array) -> Levels:
        """Shape of `cells`: (cells, blocks, BLOCK)."""
        components = cells.view(np.float32)
        raw = np.vecdot(components, components) / BLOCK
        means = (cells.reshape(-1, BLOCK) @ _MEAN).reshape(raw.shape)
        stride = max(1, cells.shape[1] // MEASURED_BLOCKS)
        dcs, noises = _quiet_levels(raw[:, ::stride], means[:, ::stride])
        noises = np.maximum(noises, self._least)

        margins = np.full(len(cells), self._margin, np.float32)
        for index, (dc, noise) in enumerate(zip(dcs.tolist(), noises.tolist(), strict=True)):
            if self._noise is not None and self._noise / 2 <= noise <= self._noise * 2:
                self._noise, self._dc, self._gaussian_cells = noise, dc, 0
            else:
                self._reconsider(cells[index, ::stride], dc, noise)
                dcs[index], noises[index], margins[index:] = self._dc, self._noise, self._margin
        recent = np.concatenate([self._recent, noises * margins])
        self._recent = recent[len(cells) :]
        thresholds = recent[np.arange(HOLD_CELLS)[:, None] + np.arange(len(cells))].max(axis=0)
        return Levels(_about(raw, means, dcs), dcs, noises, thresholds)

    def _reconsider(self, blocks: Complex64Array, dc: complex, noise: float) -> None:
        blocks = blocks - dc
        strengths = np.vecdot(blocks, blocks).real
        quiet = blocks[strengths <= max(2 * BLOCK * noise, strengths.min())]
        quiet *= (float(np.vdot(quiet, quiet).real) / quiet.size + TINY) ** -0.5
        gaussian = np.vdot(squares := quiet * quiet, squares).real > GAUSSIAN_KURTOSIS * quiet.size
        colour = complex(np.vdot(quiet[:, :-1], quiet[:, 1:])) / (quiet.size - len(quiet))
        self._gaussian_cells = self._gaussian_cells + 1 if gaussian else 0

        if self._noise is None and not gaussian:
            # The stream starts inside a transmission, so read the noise between its spectral lines.
            spectrum = power(np.fft.fft(quiet * np.hanning(BLOCK))).mean(axis=0)
            self._noise = max(noise * float(np.quantile(spectrum, 0.25) / (spectrum.mean() + TINY)), self._least)
            self._dc = dc if self._noise > noise / 4 else 0j
        elif (
            self._noise is None
            or noise < self._noise
            or (gaussian and abs(colour - self._colour) < 0.35)
            or self._gaussian_cells > PATIENCE_CELLS
        ):
            self._noise, self._dc, self._colour, self._gaussian_cells = noise, dc, colour, 0
            # Narrow noise has fewer independent samples in a block, so its power swings more.
            independent = max(BLOCK * (1 - abs(colour) ** 2) / (1 + abs(colour) ** 2), 1.0)
            self._margin = 4 * max(1.0, 12 / independent) ** 0.75


def _about(raw: Float32Array, means: Complex64Array, dc: Complex64Array) -> Float32Array:
    """Block power once `dc` is taken out, without another pass over the samples."""
    dc = dc[:, None]
    return np.add(raw - 2 * (means * dc.conj()).real, power(dc))


def _quiet_levels(raw: Float32Array, means: Complex64Array) -> tuple[Complex64Array, Float32Array]:
    """DC offset and noise power of each cell, from its quietest tenth and whatever lies close to that."""
    tenth = raw.shape[1] // 10
    # Mostly variance, which DC does not touch. The rest tells the pauses from a carrier at exactly 0 Hz.
    unrest = raw - 0.95 * power(means)
    quietest = unrest <= np.partition(unrest, tenth, axis=1)[:, tenth, None]
    centred = _about(raw, means, (means * quietest).sum(axis=1) / quietest.sum(axis=1, dtype=np.float32))
    quiet = centred <= 2.5 * np.abs(np.partition(centred, tenth, axis=1)[:, tenth, None])
    count = quiet.sum(axis=1, dtype=np.float32)
    dc = (means * quiet).sum(axis=1) / count
    # Below a millionth of the DC power, the difference is float32 rounding.
    return dc, np.maximum((centred * quiet).sum(axis=1) / count, 1e-6 * power(dc))
