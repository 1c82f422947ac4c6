"""Finding extended squitters by their preamble and checksum."""

import math

import numpy as np

from ..arrays import Complex64Array, FloatArray, IntArray, decibels, slices
from ..detection.burst import Burst
from ..detection.detector import Spacing, require_finite
from . import frames

STEP_S = 0.03  # searched at a time, on a grid counted from the first sample
MAX_CANDIDATES = 2000  # per step
CONTRAST = 2.8  # of eight chips about the preamble's pulses to six quiet ones; noise has 1.3
PAD_CHIPS = 16
TIMINGS = np.arange(-4, 5)  # tried about each candidate
TIMINGS_PER_CHIP = 5


class AdsbDetector:
    def __init__(self, rate_hz: float, spacing: Spacing, quantum: float = 0.0) -> None:
        self.spacing = spacing
        self._per_chip = frames.require_adsb_rate(rate_hz) * frames.CHIP_S
        self._step = int(rate_hz * STEP_S)
        self._pad = math.ceil(PAD_CHIPS * self._per_chip)
        self._length = round(frames.CHIPS * self._per_chip)
        self._least_noise = quantum**2 / 6 + 1e-20
        self._waiting = [np.zeros(self._pad, np.complex64)]
        self._count = self._pad
        self._origin = -self._pad
        self._free_from = -math.inf

    def push(self, samples: Complex64Array) -> list[Burst]:
        self._waiting.append(samples)
        self._count += len(samples)
        needed, bursts = self._step + self._length + 2 * self._pad, []
        if self._count >= needed:
            held = np.concatenate(self._waiting)
            while len(held) >= needed:
                bursts += self._search(held[:needed])
                held, self._origin = held[self._step :], self._origin + self._step
            self._waiting, self._count = [held], len(held)
        return bursts

    def finish(self) -> list[Burst]:
        return self._search(np.concatenate([*self._waiting, np.zeros(2 * self._pad, np.complex64)]))

    def _candidates(self, magnitudes: FloatArray) -> IntArray:
        count = len(magnitudes) - self._length - 2 * self._pad
        stride = max(1, int(self._per_chip / 2))

        def chip(index: int, later: int = 0) -> FloatArray:
            first = self._pad + int(index * self._per_chip + 0.5) + later * round(self._per_chip)
            return magnitudes[first : first + max(count, 0) : stride]

        # A pulse that falls between two samples is shared by them, so each is looked for in a pair of chips.
        pulses = [chip(index) + chip(index, 1) for index in (0, 2, 7, 9)]
        quiet = chip(4) + chip(5) + chip(11) + chip(12) + chip(13) + chip(14)
        total = pulses[0] + pulses[1] + pulses[2] + pulses[3]
        found = np.flatnonzero(total > CONTRAST * quiet)
        level, loudest = total[found] / 4, np.max([chip(index)[found] for index in (4, 5, 11, 12, 13, 14)], axis=0)
        # Every bit has a pulse as strong as the preamble's, to the end of the frame.
        bits = [chip(index)[found] + chip(index + 1)[found] + chip(index + 2)[found] for index in range(16, 238, 20)]
        weakest = np.min([pulse[found] for pulse in pulses], axis=0)
        found = found[(weakest > 0.45 * level) & (loudest < 0.7 * level) & (np.min(bits, axis=0) > 0.5 * level)]
        if len(found) > MAX_CANDIDATES:
            found = np.sort(found[np.argsort(-total[found], kind="stable")[:MAX_CANDIDATES]])
        return self._pad + found * stride

    def _search(self, samples: Complex64Array) -> list[Burst]:
        require_finite(samples)
        samples = samples - samples.mean()
        magnitudes = frames.smoothed(np.abs(samples), self._per_chip)
        grain = self._per_chip / TIMINGS_PER_CHIP
        starts = np.unique(np.rint(self._candidates(magnitudes) / grain)[:, None] + TIMINGS) * grain
        # Only timings at which the preamble stands out are worth reading in full.
        head = frames.chip_levels(magnitudes, starts, self._per_chip, 11)
        starts = starts[head[:, [0, 2, 7, 9]].sum(axis=1) > head[:, [1, 3, 6, 8]].sum(axis=1)]
        levels = frames.chip_levels(magnitudes, starts, self._per_chip)
        bits, sound, clarity = frames.decode(levels)
        rows = np.flatnonzero(sound)
        rows = rows[np.argsort(starts[rows], kind="stable")]

        bursts = []
        for row in rows.tolist():
            if self._origin + starts[row] < self._free_from:
                continue
            same = rows[np.abs(starts[rows] - starts[row]) < 4 * self._per_chip]
            best = same[clarity[same].argmax()]
            start = round(float(starts[best]))
            self._free_from = self._origin + start + self._length - 4 * self._per_chip
            own = slices(samples, np.array([start - self._pad]), self._length + 2 * self._pad)[0]
            level = float(np.mean(levels[best][frames.chips_of(bits[best, None])[0] > 0] ** 2))
            noise = max(float(np.mean(levels[best, 11:15] ** 2)), self._least_noise)
            carrier = float(np.angle(np.vdot(own[:-1], own[1:]))) / (2 * np.pi)
            snr_db, claimed_id = float(decibels(np.array(level / noise))), frames.address_of(bits[best])
            place = (max(0, self._origin + start), self._length)
            bursts.append(Burst(*place, snr_db, carrier, own, self._pad, self._length, None, claimed_id))
        return bursts
