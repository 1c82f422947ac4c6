"""Profiles: which bursts are of a bundle's kind, and which part of each the network may look at."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, inf, isnan, nan
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from .arrays import MAX_AMPLITUDE, Complex64Array, Float32Array, FloatArray, IntArray, require_finite, slices
from .carrier import carrier_of, phase_steps
from .channel import in_band, in_channel, start_of
from .detection.adsb.frames import FRAME_S, require_adsb_rate
from .detection.adsb.windows import without_data
from .detection.burst import CUT_SHORT, Burst, rising_edges
from .dropouts import without_dropouts
from .errors import InputError
from .frontend import Watch
from .keying import KEYED_SAMPLES, packet_keying, pulse_keying
from .pulses import find_pulses, is_plain_carrier, realigned, stacked
from .tuner import Band

MAX_WINDOW = 8192
MAX_WINDOWS_PER_BURST = 128
MAX_WINDOWED_SAMPLES = 24_000  # per burst
MAX_REALIGNMENT = 4
MIN_POWER = 1e-24
MIN_QUIET = 32  # samples beside a burst, from which more can be made
MAX_UPSAMPLING = 16
CLEAR_SNR_DB = 6.0  # from here up, a brief burst's bandwidth and pulses can be trusted
MAX_BANDWIDTH = 1.2  # times the windows' rate
UNLIKE_BANDWIDTH = 2.5  # times that of the bundle's own bursts, either way

TOO_SHORT = "too short"
NO_SIGNAL = "no signal"
NO_FRAME = "not an ADS-B frame"
OTHER_KIND = "another kind of signal"


@dataclass(frozen=True)
class Windows:
    """The windows of a batch of bursts, in order. A burst with a `reason` has none."""

    samples: Complex64Array  # (windows, length)
    counts: IntArray  # (bursts,)
    reasons: list[str | None]
    # (bursts,), or empty for all 0: the centre of each burst's windows above the bundle's, in cycles per sample.
    centres: FloatArray = field(default_factory=lambda: np.zeros(0))
    keying: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))  # (bursts, measures), where the profile has it

    @property
    def every_centre(self) -> FloatArray:
        return self.centres if len(self.centres) else np.zeros(len(self.counts))

    @staticmethod
    def join(parts: Sequence["Windows"]) -> "Windows":
        if len(parts) == 1:
            return parts[0]
        return Windows(
            np.concatenate([part.samples for part in parts]),
            np.concatenate([part.counts for part in parts]),
            [reason for part in parts for reason in part.reasons],
            np.concatenate([part.every_centre for part in parts]),
            np.concatenate([part.keying for part in parts if part.keying.size] or [parts[0].keying]),
        )

    def take(self, bursts: IntArray) -> "Windows":
        """The given bursts, each with all its windows, so that no split can fall inside a burst."""
        counts = self.counts[bursts]
        firsts = (np.cumsum(self.counts) - self.counts)[bursts]
        rows = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        reasons, keying = [self.reasons[burst] for burst in bursts], self.keying[bursts if self.keying.size else []]
        return Windows(self.samples[rows], counts, reasons, self.every_centre[bursts], keying)


class _Cut(NamedTuple):
    windows: Complex64Array | str  # or the reason why a burst has none
    centre: float = 0.0
    keying: ArrayLike = (0.0, 0.0)


@dataclass(frozen=True)
class Profile:
    """Settings worked out from the training data.

    `cut`: the user cut the bursts, and each whole row is a window.
    `packet`: one window from the start of each burst.
    `pulses`: one window per stack of pulses. None reaches a second pulse, since the spacing of pulses carries the bits.
    `adsb`: one window per frame, with the decoded data taken out.
    """

    kind: Literal["cut", "packet", "pulses", "adsb"]
    window: int
    lead: int  # samples of a window that come before the turn-on
    pulse: int = 0  # length of the shortest usual pulse
    pulses: int = 0  # usual number in a burst
    stack: int = 1  # pulses that are averaged into each window
    rate: float = 1.0  # of the windows, as a share of the bundle's; all else here counts their samples
    bandwidth: float = 0.0  # of a usual burst, in cycles per sample, where it was measured
    channel: float = 1.0  # the width to which each burst is filtered about its carrier; 1 keeps the whole band
    keyed: bool = False  # whether the keying of each whole burst is measured too
    envelope: Sequence[float] = ()  # the start of the mean cut burst, to which detected bursts are aligned

    def __post_init__(self) -> None:
        if not (16 <= self.window <= MAX_WINDOW and 0 <= self.lead < self.window):
            raise InputError(f"a window must hold 16 to {MAX_WINDOW} samples, not {self.window}")
        if not (self.stack >= 1 and 1e-6 < self.rate <= 1 and 1e-3 < self.channel <= 1):
            raise InputError("the profile's rate, channel or stack of pulses is impossible")

    @staticmethod
    def for_adsb(band: Band) -> "Profile":
        return Profile("adsb", round(FRAME_S * require_adsb_rate(band.rate_hz)), 0)

    def windows(self, bursts: Sequence[Burst], band: Band) -> Windows:
        """Window detected bursts of any baseband at the rate of `band`, from whose centre their shifts are measured."""
        cuts = [_Cut(burst.flaw) if burst.flaw and not burst.lasting else self._cut(burst, band) for burst in bursts]
        results = [cut.windows for cut in cuts]
        found = [result for result in results if not isinstance(result, str)]
        return Windows(
            np.concatenate(found) if found else np.zeros((0, self.window), np.complex64),
            np.array([0 if isinstance(result, str) else len(result) for result in results], int),
            [result if isinstance(result, str) else None for result in results],
            np.array([cut.centre for cut in cuts], float),
            np.array([cut.keying for cut in cuts] if self.keyed else np.zeros((0, 0)), float),
        )

    def _cut(self, burst: Burst, band: Band) -> "_Cut":
        if not burst.band.rate_hz:
            burst = replace(burst, band=Band(band.rate_hz or 1.0))
        bundle_hz = band.rate_hz or burst.band.known_rate_hz
        rate_hz = self.rate * bundle_hz
        stretch = burst.band.known_rate_hz / rate_hz
        if burst.lasting or burst.bandwidth_hz > MAX_BANDWIDTH * rate_hz or stretch < 1 / MAX_UPSAMPLING:
            return _Cut(OTHER_KIND)
        if self.kind != "pulses":  # only its start is looked at
            burst = start_of(burst, round((self.span + 256) * stretch))
        burst = in_channel(burst, rate_hz, self.channel) if self.channel < 1 else in_band(burst, rate_hz)
        centre = burst.shift_hz / bundle_hz
        if self.kind == "pulses":
            pulses = find_pulses(burst.samples)
            return _Cut(self._pulse_windows(burst, *pulses), centre, pulse_keying(*pulses))
        window = self._frame_window(burst) if self.kind == "adsb" else self._packet_window(burst)
        if self.keyed and not isinstance(window, str):
            return _Cut(window, centre, packet_keying(burst.body))
        return _Cut(window, centre)

    @property
    def span(self) -> int:
        """How much of a packet is looked at."""
        return KEYED_SAMPLES if self.keyed else self.window

    def watch(self, band: Band, limits_hz: tuple[float, float] | None = None) -> Watch:
        rate_hz = self.rate * (band.rate_hz or 0)  # a bundle of no stated rate takes each stream at its own
        return Watch(band, self.kind == "adsb", limits_hz, rate_hz or inf, self.channel * rate_hz)

    @property
    def reads_ids(self) -> bool:
        return self.kind == "adsb"

    def fits(self, row_length: int) -> bool:
        return row_length == self.window if self.kind == "cut" else row_length * self.rate >= self.window

    def row_windows(self, rows: Complex64Array) -> Windows:
        """Window bursts that the user cut. Shape of `rows`: (bursts, samples)."""
        length = rows.shape[1]
        if not self.fits(length):
            wanted = "exactly" if self.kind == "cut" else "at least"
            raise InputError(
                f"bursts have {length} samples, but this model needs {wanted} {ceil(self.window / self.rate)}"
            )
        with np.errstate(all="ignore"):
            energies = np.vecdot(rows, rows).real
        if not energies.max(initial=0) < MAX_AMPLITUDE**2:  # which spares good rows a second pass
            require_finite(rows)
        alive = energies > MIN_POWER * length
        if self.kind != "cut":
            bursts = bursts_from_rows(rows, Band(1.0))
            for burst, has_signal in zip(bursts, alive, strict=True):
                burst.flaw = None if has_signal else NO_SIGNAL
            return self.windows(bursts, Band(1.0))
        reasons = [None if has_signal else NO_SIGNAL for has_signal in alive.tolist()]
        return Windows(without_dropouts(rows[alive] if NO_SIGNAL in reasons else rows), alive.astype(int), reasons)

    def _packet_window(self, burst: Burst) -> Complex64Array | str:
        if burst.extent < 0.8 * (self.window - self.lead):
            return self._brief(burst, unlike=not 1 / UNLIKE_BANDWIDTH < self._width(burst) < UNLIKE_BANDWIDTH)
        samples, first = burst.samples, burst.lead - self.lead
        early, late = max(-first, 0), max(first + self.window - len(samples), 0)
        if early or late:  # a user's rows may hold more quiet than the detector keeps
            before, after = samples[: burst.lead * 3 // 4], samples[burst.lead + burst.extent :]
            if (early and len(before) < MIN_QUIET) or (late and len(after) < MIN_QUIET):
                return CUT_SHORT
            samples = np.concatenate([np.resize(before, early), samples, np.resize(after[len(after) // 4 :], late)])
            first += early
        if len(self.envelope):
            first = self._best_match(samples, first)
        return samples[None, first : first + self.window]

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

    def _pulse_windows(self, burst: Burst, starts: IntArray, lengths: IntArray) -> Complex64Array | str:
        firsts = starts - self.lead
        quiet_from = np.concatenate(([0], (starts + lengths)[:-1]))
        quiet_until = np.concatenate((starts[1:], [len(burst.samples)]))
        usable = (firsts >= quiet_from) & (firsts + self.window <= quiet_until)
        if self.window - self.lead > self.pulse:  # the window shows the pulse's length, so pass over sync pulses
            usual = usable & (np.abs(lengths - self.pulse) < 0.2 * self.pulse)
        else:
            usual = usable & (lengths >= self.window - self.lead)
        firsts = firsts[usual if 3 * usual.sum() >= usable.sum() else usable]
        stack = self.stack
        if len(firsts) < (needed := max(1, min(self.pulses // 4, 8))):
            if lengths.sum() < needed * self.window:
                return self._brief(burst, unlike=not self._are_own_pulses(burst, starts, lengths))
            # Plenty of signal, but not this kind. It is a stranger, and any windows will show that.
            firsts = np.arange(starts[0], starts[-1] + lengths[-1] - self.window + 1, self.window)
            stack = 1
        most = min(MAX_WINDOWS_PER_BURST, MAX_WINDOWED_SAMPLES // self.window) * stack
        if len(firsts) > most:
            firsts = firsts[np.linspace(0, len(firsts) - 1, most).astype(int)]
        if stack == 1:
            return slices(burst.samples, firsts, self.window)
        return stacked(slices(burst.samples, realigned(burst.samples, firsts, self.window), self.window), stack)

    def _brief(self, burst: Burst, unlike: bool) -> str:
        """A fragment of this kind must raise no alert, and a faint one cannot be told from anything else."""
        return OTHER_KIND if unlike and burst.snr_db >= CLEAR_SNR_DB else TOO_SHORT

    def _width(self, burst: Burst) -> float:
        """The burst's bandwidth over the usual one, or 1 where either is not known."""
        ratio = burst.bandwidth_hz / burst.band.known_rate_hz / (self.bandwidth or nan)
        return 1.0 if isnan(ratio) else ratio

    def _are_own_pulses(self, burst: Burst, starts: IntArray, lengths: IntArray) -> bool:
        if self._width(burst) > UNLIKE_BANDWIDTH:
            return False
        if not len(starts):
            return True
        if len(starts) >= 8 and np.median(lengths) < self.pulse / 2:
            return False
        longest = lengths.argmax()
        return is_plain_carrier(burst.samples[starts[longest] :][: lengths[longest]])


def bursts_from_rows(rows: Complex64Array, band: Band) -> list[Burst]:
    """Treat each row as a burst that turns on where its power first reaches half the usual amplitude."""
    length = rows.shape[1]
    return [
        Burst(0, length - onset, row, band, onset, length - onset, 0.0, carrier)
        for row, onset, carrier in zip(rows, onsets(rows).tolist(), carrier_of(phase_steps(rows)).tolist(), strict=True)
    ]


def onsets(rows: Complex64Array) -> IntArray:
    strengths = np.abs(rows).astype(float) ** 2
    level = (strengths**2).sum(axis=1) / (strengths.sum(axis=1) + MIN_POWER)
    near = np.argmax(strengths > 0.4 * level[:, None], axis=1)
    columns = (near[:, None] + np.arange(-16, 4)).clip(0, rows.shape[1] - 1)
    edges = rising_edges(np.take_along_axis(strengths, columns, axis=1), 0.0, 0.5 * level)
    return np.take_along_axis(columns, edges[:, None], axis=1)[:, 0]
