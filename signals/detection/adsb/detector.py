"""Finding extended squitters by their preamble and checksum."""

import math

import numpy as np

from ...arrays import Complex64Array, FloatArray, IntArray, decibels, require_finite, slices
from ...carrier import carrier_of, phase_steps
from ...tuner import Band
from ..burst import Burst
from . import frames

STEP_S = 0.06  # searched at a time, on a grid counted from the first sample
MAX_CANDIDATES = 4000  # per step
CONTRAST = 2.8  # of eight chips about the preamble's pulses to six quiet ones; noise has 1.3
PAD_CHIPS = 16
TIMINGS = np.arange(-4, 5)  # tried about each candidate
TIMINGS_PER_CHIP = 5
RELAYED = "sent by a ground station about other traffic"


class AdsbDetector:
    def __init__(self, band: Band, quantum: float = 0.0) -> None:
        self._band, rate_hz = band, band.known_rate_hz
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
        weakest = np.min([pulse[found] for pulse in pulses], axis=0)
        found = found[(weakest > 0.45 * level) & (loudest < 0.7 * level)]
        # Every bit has a pulse as strong as the preamble's, to the end of the frame.
        bits = [chip(index)[found] + chip(index + 1)[found] + chip(index + 2)[found] for index in range(16, 238, 20)]
        found = found[np.min(bits, axis=0) > total[found] / 8]
        if len(found) > MAX_CANDIDATES:
            found = np.sort(found[np.argsort(-total[found], kind="stable")[:MAX_CANDIDATES]])
        return self._pad + found * stride

    def _search(self, samples: Complex64Array) -> list[Burst]:
        require_finite(samples)
        samples = samples - _dc_offset(samples)
        magnitudes = frames.smoothed(np.abs(samples), self._per_chip)
        grain = self._per_chip / TIMINGS_PER_CHIP
        starts = np.unique(np.rint(self._candidates(magnitudes) / grain)[:, None] + TIMINGS) * grain
        # Only timings at which the preamble stands out, and the first bits may be a squitter's, are read in full.
        head = frames.chip_levels(magnitudes, starts, self._per_chip, 22).T
        keyed = head[0] + head[2] + head[7] + head[9] > head[1] + head[3] + head[6] + head[8]
        starts = starts[keyed & (head[16] > 0.8 * head[17]) & (head[19] > 0.8 * head[18]) & (head[21] > 0.7 * head[20])]
        levels = frames.chip_levels(magnitudes, starts, self._per_chip)
        bits, sound, clarity = frames.decode(levels)

        # Several timings read the same frame. Keep the clearest of each.
        rows = np.flatnonzero(sound & (self._origin + starts >= self._free_from))
        if not len(rows):
            return []
        frame = np.cumsum(np.diff(starts[rows], prepend=-np.inf) > 4 * self._per_chip)
        order = np.lexsort((-clarity[rows], frame))
        rows = rows[order[np.unique(frame[order], return_index=True)[1]]]
        firsts = np.rint(starts[rows]).astype(int)
        self._free_from = self._origin + firsts[-1] + self._length - 4 * self._per_chip

        cut = slices(samples, firsts - self._pad, self._length + 2 * self._pad)
        lit, strengths = frames.chips_of(bits[rows]), levels[rows] ** 2
        noise = np.maximum(strengths[:, 11:15].mean(axis=1), self._least_noise)
        snr_db = decibels((strengths * lit).sum(axis=1) / lit.sum(axis=1) / noise).tolist()
        carriers = carrier_of(phase_steps(cut)).tolist()
        places, ids = (self._origin + firsts).clip(0).tolist(), map(frames.address_of, bits[rows])
        length, pad = self._length, self._pad
        return [
            Burst(start, length, iq, self._band, pad, length, snr, carrier, None if address else RELAYED, address)
            for start, snr, carrier, iq, address in zip(places, snr_db, carriers, cut, ids, strict=True)
        ]


def _dc_offset(samples: Complex64Array) -> np.complex64:
    """The mean of the pauses. That of all samples would take in the carriers, which do not cancel in a few frames."""
    probe = samples[:: max(1, len(samples) // 4096)]
    rough = np.median(probe.real) + 1j * np.median(probe.imag)
    distances = np.abs(probe - rough)
    return np.complex64(probe[distances <= 2 * np.median(distances)].mean())
