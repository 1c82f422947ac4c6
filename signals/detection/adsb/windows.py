"""A frame with its data taken out, so that no address, position or parity bit can be learned from it."""

import numpy as np

from ...arrays import Complex64Array
from . import frames

TIMINGS = np.arange(-8, 9) / 8  # in chips
MAX_CARRIER = 0.2  # cycles per chip: 400 kHz
ENVELOPE_SHAPES = 4
ADDRESS_CHIPS = range(16 + 2 * 7, 16 + 2 * 33)  # with the bit on each side, which it touches


def without_data(samples: Complex64Array, lead: int, length: int) -> Complex64Array | None:
    """The carrier as it would have been with no keying, over the frame's `length` samples. None if it does not decode.

    The frame is decoded and remodulated. Each bit has exactly one pulse, whose phase is kept. Its height is not,
    since that depends on the neighbouring bits; a smooth envelope, fitted with the neighbours' effect, stands in.
    """
    per_chip = length / frames.CHIPS
    starts = lead + TIMINGS * per_chip
    levels = frames.chip_levels(frames.smoothed(np.abs(samples), per_chip), starts, per_chip)
    bits, sound, clarity = frames.decode(levels)
    if not sound.any():
        return None
    best = int(np.argmax(np.where(sound, clarity, -1)))
    chips = frames.chips_of(bits[best, None])[0]
    # The address is the same in every frame, so even a faint trace of it would add up. Its pulses are not read.
    lit = np.flatnonzero(chips)
    lit = lit[(lit < ADDRESS_CHIPS.start) | (lit >= ADDRESS_CHIPS.stop)]
    middles = starts[best] + (lit + 0.5) * per_chip

    index = np.arange(len(samples))
    mask = np.interp((index - starts[best]) / per_chip - 0.5, np.arange(frames.CHIPS), chips, 0, 0)
    size = 8 * 2 ** int(np.ceil(np.log2(len(samples))))
    frequencies = np.fft.fftfreq(size)
    lines = np.abs(np.fft.fft(samples * mask, size)) * (np.abs(frequencies) * per_chip < MAX_CARRIER)
    carrier = frequencies[lines.argmax()]
    still = frames.smoothed(samples * np.exp(-2j * np.pi * carrier * index), per_chip)
    pulses = np.interp(middles, index, still)

    phase = np.angle(pulses * pulses.sum().conj())

    # Heights and phases differ with whether a pulse touches another, and where the samples fall on it.
    touching, offset = np.pad(chips, 1), 2 * np.pi * middles
    neighbours = [np.ones(len(lit)), touching[lit], touching[lit + 2]]
    ripples = [own * wave for own in neighbours for wave in (np.cos(offset), np.sin(offset))]
    settling = [np.exp(-lit / chips_long) for chips_long in (10, 40, 160)]
    design = np.array([neighbours[0], *settling, *neighbours[1:], *ripples]).T
    ridge = np.diag([0, *[0.05] * (ENVELOPE_SHAPES - 1), *[0.01] * 8])
    weights = np.linalg.solve(design.T @ design + ridge, design.T @ np.array([np.abs(pulses), phase]).T)
    envelope = design[:, :ENVELOPE_SHAPES] @ weights[:ENVELOPE_SHAPES, 0]
    phase -= design[:, ENVELOPE_SHAPES:] @ weights[ENVELOPE_SHAPES:, 1]

    # Each pulse is placed at the middle of its bit, so that its position in the bit is gone too.
    places = np.where(lit < len(frames.PREAMBLE), lit + 0.5, lit // 2 * 2 + 1) * per_chip
    grid = np.arange(length)
    heights = np.interp(grid, middles - starts[best], envelope)
    return (heights * np.exp(1j * (np.interp(grid, places, phase) + 2 * np.pi * carrier * grid))).astype(np.complex64)
