"""Sending each burst to the one kind that fits it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from math import inf, isfinite
from operator import itemgetter

from msgspec import json
from msgspec.structs import replace

from ..signals.arrays import Complex64Array, require_finite
from ..signals.detection.burst import Burst
from ..signals.errors import InputError
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import USUAL_RATE_HZ, Progress, Watch, scan
from ..signals.kinds import describe
from ..signals.profile import CLEAR_SNR_DB, OTHER_KIND, TOO_SHORT, bursts_from_rows
from ..signals.pulses import find_pulses
from ..signals.tuner import Band
from .batch import Batch, Windowing

FAINT_DB = 0.0  # a fainter burst's description cannot rule its own kind out
MIN_SYMBOLS = 32  # time on the air, times bandwidth: less holds no packet
SAME_BAND = 0.05  # of the frequency; no receiver sees more at once


class Sorter:
    """The windowings of all the kinds that run together, whichever bundles they came from.

    A batch holds one kind, so bursts come back as runs of one kind each, in their order.
    """

    def __init__(self, kinds: Iterable[Windowing]) -> None:
        self.kinds = tuple(kinds)
        self.by_key = {kind.key: kind for kind in self.kinds}
        self._covering: tuple[Band, Sorter] | None = None

    def to_json(self) -> bytes:
        return json.encode(self.kinds)

    @staticmethod
    def from_json(text: bytes | str) -> "Sorter":
        """The first release saved one windowing."""
        kinds = json.decode(text, type=list[Windowing] | Windowing)
        return Sorter(kinds if isinstance(kinds, list) else [kinds])

    def limited(self, limits_hz: tuple[float, float] | None) -> "Sorter":
        return Sorter(replace(kind, limits_hz=limits_hz or kind.limits_hz) for kind in self.kinds)

    @property
    def models(self) -> str:
        return ", ".join(kind.model for kind in self.kinds)

    @cached_property
    def watch(self) -> Watch:
        """What finds the bursts of every kind. Where the kinds lie in several bands, see `covering` first."""
        first, watches = self.kinds[0].watch, [kind.watch for kind in self.kinds]
        least_rate_hz = max(watch.least_rate_hz or 0 for watch in watches)
        return Watch(first.band, first.adsb, first.limits_hz, least_rate_hz, min(watch.channel_hz for watch in watches))

    def covering(self, given: Band) -> "Sorter":
        """The kinds that a stream can hold. If it holds none, the first, whose watch will say why."""
        if len(self.kinds) == 1:
            return self
        if not self._covering or self._covering[0] != given:
            able = [kind for kind in self.kinds if _accepts(kind.watch, given)] or self.kinds[:1]
            able = [kind for kind in able if given.filled_from(kind.band).overlaps(kind.band)] or able
            # One detector reads a stream. It is ADS-B's where the stream is tuned to that, or else the first kind's.
            adsb = any(kind.profile.reads_ids for kind in (able[:1] if given.centre_hz is None else able))
            self._covering = given, Sorter(kind for kind in able if kind.profile.reads_ids == adsb)
        return self._covering[1]

    def batches(self, content: Recording | CutBursts, advance: Progress | None = None) -> Iterator[Batch]:
        """Everything in a file or a request, a bounded batch at a time."""
        if isinstance(content, CutBursts):
            done = 0
            for rows in content.batches():
                yield from self.precut(rows, content.band, done)
                done += rows.size
                if advance:
                    advance(rows.size)
            return
        first = content.captures[0] if content.captures else None
        sorter = self.covering(first.band) if first and not first.burst else self
        watch = sorter.watch
        if len({kind.band.centre_hz for kind in sorter.kinds}) > 1:  # so that each kind supplies a missing centre
            watch = Watch(Band(watch.band.rate_hz), watch.adsb, watch.limits_hz, watch.least_rate_hz, watch.channel_hz)
        for bursts in scan(content, watch, advance):
            yield from sorter.detected(bursts)

    def detected(self, bursts: Sequence[Burst]) -> list[Batch]:
        return self._runs(bursts, Windowing.detected)

    def converted(self, bursts: Sequence[Burst]) -> list[Batch]:
        """Window bursts that were kept, whatever their baseband, and whoever cut them."""
        return self._runs(bursts, Windowing.converted)

    def adapted(self, batch: Batch) -> list[Batch]:
        """The batch, windowed again if that was done for a model that is not here."""
        return [batch] if batch.model in self.by_key else self.converted(batch.bursts)

    def trimmed(self, batch: Batch) -> Batch:
        return self.by_key[batch.model].trimmed(batch)

    def precut(self, rows: Complex64Array, band: Band, start: int = 0, step: int | None = None) -> list[Batch]:
        """Window bursts that a user cut, which begin `step` samples apart. Shape of `rows`: (bursts, samples)."""
        length = rows.shape[1]
        able = [kind for kind in self.kinds if band.same_rate(kind.band) and band.overlaps(kind.band)] or self.kinds
        if len(able := _taking_rows(able, length)) == 1:
            return [able[0].precut(rows, band, start, step)]
        require_finite(rows)
        sorter, batches, first = Sorter(able), [], 0
        bursts = bursts_from_rows(rows, Band(band.rate_hz or able[0].band.rate_hz or USUAL_RATE_HZ, band.centre_hz))
        for kind, run in groupby(sorter._choose(replace(burst, precut=True))[0] for burst in bursts):
            begins = start + first * (length if step is None else step)
            batches.append(kind.precut(rows[first : (first := first + len(list(run)))], band, begins, step))
        return batches

    def _runs(self, bursts: Sequence[Burst], window: Callable[[Windowing, list[Burst]], Batch]) -> list[Batch]:
        if len(self.kinds) == 1 and not self.kinds[0].scope:
            return [window(self.kinds[0], list(bursts))] if bursts else []
        runs = groupby(zip(map(self._choose, bursts), bursts, strict=True), itemgetter(0))
        return [
            kind.refused(alike, reason) if reason else window(kind, alike)
            for (kind, reason), run in runs
            for alike in [[burst for _, burst in run]]
        ]

    def _choose(self, burst: Burst) -> tuple[Windowing, str | None]:
        """The nearest kind, and any reason why it does not take the burst."""
        kinds = [kind for kind in self.kinds if _apart_hz(kind, burst) <= SAME_BAND * abs(burst.band.centre_hz or 0)]
        kinds = kinds or self.kinds
        if burst.precut:
            kinds = _taking_rows(
                [kind for kind in kinds if burst.band.same_rate(kind.band)] or kinds, len(burst.samples)
            )
        describable = burst.extent and len(burst.samples) and burst.band.rate_hz and not burst.lasting
        if not describable or (len(kinds) == 1 and not kinds[0].scope):
            return kinds[0], None
        description = describe(burst)

        def rank(kind: Windowing) -> tuple[bool, bool, float, float]:
            """Of the kinds that fit, one that was trained at this frequency goes first."""
            distance, apart_hz = kind.usual_scope.distance(description), _apart_hz(kind, burst)
            elsewhere = kind.band.centre_hz is None or apart_hz > (kind.band.rate_hz or inf) / 2
            return distance > 1, elsewhere and distance <= 1, distance, apart_hz

        kinds = sorted(kinds, key=rank)
        trains = [kind for kind in kinds if kind.profile.kind == "pulses"]
        if trains and kinds[0].profile.kind == "packet" and not (burst.flaw or burst.precut) and _is_fragment(burst):
            return trains[0], TOO_SHORT
        if not rank(kinds[0])[0] or burst.flaw or burst.precut or burst.snr_db < FAINT_DB:
            return kinds[0], None
        for kind in () if isfinite(description.pulse_s) else kinds:  # a few pulses on their own read as a packet
            if kind.detected([burst]).windows.reasons == [TOO_SHORT]:
                return kind, None
        return next(((kind, None) for kind in kinds if not kind.scope), (kinds[0], OTHER_KIND))


def clashing(first: Sorter, second: Sorter) -> Windowing | None:
    """A kind that both know in one band, so that its bursts could not be shared out between them."""
    for one, other in ((one, other) for one in first.kinds for other in second.kinds):
        if (one.band.centre_hz is None) != (other.band.centre_hz is None):
            continue
        apart_hz = abs((one.band.centre_hz or 0) - (other.band.centre_hz or 0))
        if "cut" in (one.profile.kind, other.profile.kind):
            alike = one.band.same_rate(other.band) and one.profile.window == other.profile.window
        else:
            alike = one.usual_scope.overlaps(other.usual_scope)
        if alike and apart_hz <= min(one.band.rate_hz or 0, other.band.rate_hz or 0) / 2:
            return one
    return None


def _is_fragment(burst: Burst) -> bool:
    """Whether it is a few stray pulses, which are too few to read as a train."""
    on = find_pulses(burst.samples)[1].sum() if burst.snr_db >= CLEAR_SNR_DB else burst.extent
    return 0 < on / burst.band.known_rate_hz * burst.bandwidth_hz < MIN_SYMBOLS


def _accepts(watch: Watch, given: Band) -> bool:
    with contextlib.suppress(InputError):
        return bool(watch.check(given))
    return False


def _apart_hz(kind: Windowing, burst: Burst) -> float:
    """From the kind's centre; 0 where that or the burst's frequency is not known."""
    if kind.band.centre_hz is None or burst.band.centre_hz is None:
        return 0.0
    return abs(burst.band.centre_hz - kind.band.centre_hz)


def _taking_rows(kinds: Sequence[Windowing], length: int) -> Sequence[Windowing]:
    """Those trained on cut bursts of just this length, or else all for which it is enough."""
    able = [kind for kind in kinds if kind.profile.fits(length)] or kinds[:1]
    return [kind for kind in able if kind.profile.kind == "cut"] or able
