"""Profiles: how bursts are found, and which part of each the network may look at."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from .arrays import Complex64Array, Float32Array, IntArray, power, slices
from .detection.adsb.frames import FRAME_S, require_adsb_rate
from .detection.adsb.windows import without_data
from .detection.burst import BLOCK, CUT_SHORT, OVERLAP, Burst, rising_edges
from .detection.collisions import has_level_step
from .detection.detector import MAX_AMPLITUDE, Spacing, require_finite
from .dropouts import without_dropouts
from .errors import InputError
from .pulses import find_pulses
from .tuner import Band

MAX_WINDOW = 8192
MAX_WINDOWS_PER_BURST = 128
MAX_WINDOWED_SAMPLES = 24_000  # per burst
MAX_REALIGNMENT = 4
MIN_POWER = 1e-24

TOO_SHORT = "too short"
NO_SIGNAL = "no signal"
NO_FRAME = "not an ADS-B frame"


@dataclass(frozen=True)
class Windows:
    """The windows of a batch of bursts, in order. A burst with a `reason` has none."""

    samples: Complex64Array  # (windows, length)
    counts: IntArray  # (bursts,)
    reasons: list[str | None]

    @staticmethod
    def join(parts: Sequence["Windows"]) -> "Windows":
        if len(parts) == 1:
            return parts[0]
        return Windows(
            np.concatenate([part.samples for part in parts]),
            np.concatenate([part.counts for part in parts]),
            [reason for part in parts for reason in part.reasons],
        )

    def take(self, bursts: IntArray) -> "Windows":
        """The given bursts, each with all its windows, so that no split can fall inside a burst."""
        counts = self.counts[bursts]
        firsts = (np.cumsum(self.counts) - self.counts)[bursts]
        rows = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        return Windows(self.samples[rows], counts, [self.reasons[burst] for burst in bursts])


@dataclass(frozen=True)
class Profile:
    """Settings worked out from the training data.

    `cut`: the user cut the bursts, and each whole row is a window.
    `packet`: one window from the start of each burst.
    `pulses`: one window per pulse. None reaches a second pulse, since the spacing of pulses carries the bits.
    `adsb`: one window per frame, with the decoded data taken out.
    """

    kind: Literal["cut", "packet", "pulses", "adsb"]
    window: int
    lead: int  # samples of a window that come before the turn-on
    gap: int = Spacing.gap
    pulse: int = 0  # length of the shortest usual pulse
    pulses: int = 0  # usual number in a burst
    fixed_length: int = 0  # of packets, where all have one length
    envelope: Sequence[float] = ()  # the start of the mean cut burst, to which detected bursts are aligned

    def __post_init__(self) -> None:
        if not (16 <= self.window <= MAX_WINDOW and 0 <= self.lead < self.window and self.gap > 0):
            raise InputError(f"a window must hold 16 to {MAX_WINDOW} samples, not {self.window}")

    @staticmethod
    def for_adsb(band: Band) -> "Profile":
        return Profile("adsb", round(FRAME_S * require_adsb_rate(band.rate_hz)), 0)

    @property
    def spacing(self) -> Spacing:
        if self.kind == "adsb":
            return Spacing(adsb=True)
        tail = {"cut": self.window // 4, "packet": 0, "pulses": self.window - self.lead - self.pulse}[self.kind]
        return Spacing(self.gap, self.kind == "pulses", max(Spacing.pad, self.lead + MAX_REALIGNMENT, tail + BLOCK))

    def windows(self, bursts: Sequence[Burst]) -> Windows:
        """Window detected bursts."""
        cut = {"pulses": self._pulse_windows, "adsb": self._frame_window}.get(self.kind, self._packet_window)
        results = [burst.flaw or cut(burst) for burst in bursts]
        found = [result for result in results if not isinstance(result, str)]
        return Windows(
            np.concatenate(found) if found else np.zeros((0, self.window), np.complex64),
            np.array([0 if isinstance(result, str) else len(result) for result in results], int),
            [result if isinstance(result, str) else None for result in results],
        )

    @property
    def reads_ids(self) -> bool:
        return self.kind == "adsb"

    def fits(self, row_length: int) -> bool:
        return row_length == self.window if self.kind == "cut" else row_length >= self.window

    def row_windows(self, rows: Complex64Array) -> Windows:
        """Window bursts that the user cut. Shape of `rows`: (bursts, samples)."""
        length = rows.shape[1]
        if not self.fits(length):
            wanted = "exactly" if self.kind == "cut" else "at least"
            raise InputError(f"bursts have {length} samples, but this model needs {wanted} {self.window}")
        with np.errstate(all="ignore"):
            energies = np.vecdot(rows, rows).real
        if not energies.max(initial=0) < MAX_AMPLITUDE**2:  # which spares good rows a second pass
            require_finite(rows)
        alive = energies > MIN_POWER * length
        if self.kind != "cut":
            bursts = bursts_from_rows(rows, Band())
            for burst, has_signal in zip(bursts, alive, strict=True):
                burst.flaw = None if has_signal else NO_SIGNAL
            return self.windows(bursts)
        reasons = [None if has_signal else NO_SIGNAL for has_signal in alive.tolist()]
        return Windows(without_dropouts(rows[alive] if NO_SIGNAL in reasons else rows), alive.astype(int), reasons)

    def _packet_window(self, burst: Burst) -> Complex64Array | str:
        first = burst.lead - self.lead
        if burst.extent < 0.8 * (self.window - self.lead):
            return TOO_SHORT
        if first < 0 or first + self.window > len(burst.samples):
            return CUT_SHORT
        if len(self.envelope):
            first = self._best_match(burst.samples, first)
        # Too long for one of ours, it is two that overlap if its level steps, and otherwise a stranger.
        too_long = self.fixed_length and burst.extent > 1.1 * self.fixed_length + BLOCK
        if too_long and has_level_step(power(burst.body), parts=8):
            return OVERLAP
        return burst.samples[None, first : first + self.window]

    def _best_match(self, samples: Complex64Array, first: int) -> int:
        """The user's cutter may have been more exact than a rising edge, and the model then relies on that."""
        low, high = max(0, first - MAX_REALIGNMENT), min(first + MAX_REALIGNMENT, len(samples) - self.window)
        return low + int(np.correlate(np.abs(samples[low : high + len(self._pattern)]), self._pattern).argmax())

    @cached_property
    def _pattern(self) -> Float32Array:
        return (np.array(self.envelope) - np.mean(self.envelope)).astype(np.float32)

    def _frame_window(self, burst: Burst) -> Complex64Array | str:
        window = without_data(burst.samples, burst.lead, self.window)
        return NO_FRAME if window is None else window[None]

    def _pulse_windows(self, burst: Burst) -> Complex64Array | str:
        starts, lengths = find_pulses(burst.samples)
        firsts = starts - self.lead
        quiet_from = np.concatenate(([0], (starts + lengths)[:-1]))
        quiet_until = np.concatenate((starts[1:], [len(burst.samples)]))
        usable = (firsts >= quiet_from) & (firsts + self.window <= quiet_until)
        if self.window - self.lead > self.pulse:  # the window shows the pulse's length, so pass over sync pulses
            usual = usable & (np.abs(lengths - self.pulse) < 0.2 * self.pulse)
        else:
            usual = usable & (lengths >= self.window - self.lead)
        firsts = firsts[usual if 3 * usual.sum() >= usable.sum() else usable]
        if len(firsts) < (needed := max(1, min(self.pulses // 4, 8))):
            if lengths.sum() < needed * self.window:
                return TOO_SHORT
            # Plenty of signal, but not this kind. It is a stranger, and any windows will show that.
            firsts = np.arange(starts[0], starts[-1] + lengths[-1] - self.window + 1, self.window)
        most = min(MAX_WINDOWS_PER_BURST, MAX_WINDOWED_SAMPLES // self.window)
        if len(firsts) > most:
            firsts = firsts[np.linspace(0, len(firsts) - 1, most).astype(int)]
        return slices(burst.samples, firsts, self.window)


def bursts_from_rows(rows: Complex64Array, band: Band) -> list[Burst]:
    """Treat each row as a burst that turns on where its power first reaches half the usual amplitude."""
    length = rows.shape[1]
    return [
        Burst(0, length - onset, row, band, onset, length - onset, 0.0, 0.0)
        for row, onset in zip(rows, onsets(rows).tolist(), strict=True)
    ]


def onsets(rows: Complex64Array) -> IntArray:
    strengths = np.abs(rows).astype(float) ** 2
    level = (strengths**2).sum(axis=1) / (strengths.sum(axis=1) + MIN_POWER)
    near = np.argmax(strengths > 0.4 * level[:, None], axis=1)
    columns = (near[:, None] + np.arange(-16, 4)).clip(0, rows.shape[1] - 1)
    edges = rising_edges(np.take_along_axis(strengths, columns, axis=1), 0.0, 0.5 * level)
    return np.take_along_axis(columns, edges[:, None], axis=1)[:, 0]
