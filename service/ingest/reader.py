"""Keeping one source open, and finding its bursts."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...signals.arrays import Complex64Array, require_finite
from ...signals.clock import WRONG_RATE, RateMeter
from ...signals.detection.burst import CUT_SHORT, Burst
from ...signals.errors import InputError
from ...signals.frontend import Frontend, Watch
from ...signals.profile import bursts_from_rows
from ...signals.stream import End, Event, Gap, Garbage, Packet, Retune
from ...signals.tuner import Band
from .decoding import Decoding
from .sources.base import POLL_S, Source, SourceError
from .sources.url import SourceUrl

IDLE_S = 1.0  # a stream that pauses this long has ended, so its last burst is not kept waiting
MAX_RETRY_S = 2.0
PAUSE_S = 0.015  # the longest within a burst
COUNTERS = ("samples", "bursts", "overflows", "lost_samples", "garbage", "reopens", "dropped")


@dataclass
class Status:
    state: str = "starting"  # or running, silent, failed, finished
    error: str | None = None  # the latest, kept after recovery
    rate_hz: float | None = None
    centre_hz: float | None = None
    measured_rate_hz: float | None = None  # a radio's, by the clock
    decoder: str | None = None  # starting, running or failed
    details: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTERS, 0))


class Reader:
    """Reads a source through overflows, retunes, garbage and failures. No burst spans a gap or a retune."""

    def __init__(self, url: SourceUrl, watch: Watch, ids: str | None = None) -> None:
        self.status = Status()
        self.tap: Callable[[Complex64Array], None] | None = None  # sees every sample as it came in
        self.position = 0  # samples since the stream began, lost ones included
        self.band = Band()
        self._url, self.watch = url, watch
        self._source: Source | None = None
        self._frontend: Frontend | None = None
        self._meter: RateMeter | None = None
        self._after_break = False
        self._segment_start = 0
        self._heard_at = time.monotonic()
        self._retry_at, self._retry_s = 0.0, 0.0
        self._decoding = Decoding[Burst | Packet](self.status, url.lossless) if ids and not watch.adsb else None

    def time_of(self, position: int) -> float:
        """When a sample was on the air, going by when the latest one arrived."""
        arrived = time.time() - (time.monotonic() - self._heard_at)
        return arrived - (self.position - position) / (self.band.rate_hz or np.inf)

    def poll(self) -> list[Burst | Packet]:
        """Wait briefly for input, and return the bursts that have ended. With ids, a burst may come a poll later."""
        found = self._read()
        if not self._decoding:
            return found
        self._decoding.add(map(self._to_decode, found))
        # Packets do not know where in the stream they began, so none may be left for later.
        return self._decoding.take(self.status.state == "finished" or any(isinstance(item, Packet) for item in found))

    def _to_decode(self, item: Burst | Packet) -> tuple[Burst | Packet, Burst | None]:
        if isinstance(item, Burst):
            return item, item
        if not len(item.samples) or not np.isfinite(item.samples).all():
            return item, None
        (burst,) = bursts_from_rows(item.samples[None], self.band)
        return Packet(item.samples, burst), burst

    def _read(self) -> list[Burst | Packet]:
        found: list[Burst | Packet] = []
        try:
            if self._source is None and not self._open():
                return found
            assert self._source is not None
            before = self.position
            for event in self._source.read():
                found += self._handle(event)
            quiet_s = 0 if self.position > before else time.monotonic() - self._heard_at  # our own work is no pause
            if quiet_s > IDLE_S and self.status.state != "finished":
                self.status.state = "silent"
                found += self.flush()
            if quiet_s > (self._source.silence_limit_s or np.inf):
                raise SourceError(f"no samples came for {self._source.silence_limit_s:g} s")
        except (SourceError, InputError) as error:
            found += self.flush(broken=True)
            self.status.counts["reopens"] += self._source is not None
            self._close_source()
            self.status.state, self.status.error = "failed", str(error)
            self._retry_at = time.monotonic() + self._retry_s
            self._retry_s = min(MAX_RETRY_S, 2 * self._retry_s + 0.05)
        self.status.counts["bursts"] += len(found)
        return found

    def flush(self, broken: bool = False) -> list[Burst]:
        """End the current stretch of samples. If it was `broken` off, a burst near its end may be incomplete."""
        frontend, self._frontend = self._frontend, None
        bursts = self._marked(frontend.finish()) if frontend else []
        for burst in bursts if broken else ():
            if burst.start + burst.length >= self.position - self._reach(burst):
                burst.flaw = CUT_SHORT
        self._after_break = broken or (self._after_break and not frontend)
        return bursts

    def close(self) -> None:
        self._close_source()
        if self._decoding:
            self._decoding.close()

    def _close_source(self) -> None:
        source, self._source = self._source, None
        if source:
            source.close()

    def _open(self) -> bool:
        if (wait_s := self._retry_at - time.monotonic()) > 0:
            time.sleep(min(wait_s, POLL_S))
            return False
        if not self.watch.adsb:
            from ...signals.detection.warm_up import warm_up  # Numba is slow to import

            warm_up()
        self._source = self._url.open(self.watch.band)
        self._tune(self._source.band)
        if self._url.is_radio:
            self._meter = RateMeter(self.band.known_rate_hz)
        self.status.details = getattr(self._source, "details", {})
        self._heard_at = time.monotonic()
        return True

    def _tune(self, band: Band) -> None:
        self.band = band.filled_from(self.watch.band)
        self.status.rate_hz, self.status.centre_hz = self.band.rate_hz, self.band.centre_hz

    def _reach(self, burst: Burst) -> float:
        """How near to a break a burst may have been cut by it, in samples as they come in."""
        return min(PAUSE_S * (self.band.rate_hz or 1), burst.length)

    def _marked(self, bursts: list[Burst]) -> list[Burst]:
        for burst in bursts if self._after_break else ():
            if burst.start <= self._segment_start + self._reach(burst):
                burst.flaw = CUT_SHORT
        for burst in bursts if self._meter and self._meter.complaint else ():
            burst.flaw = WRONG_RATE
        return bursts

    def _handle(self, event: Event) -> list[Burst] | list[Packet]:
        counts = self.status.counts
        match event:
            case np.ndarray():
                return self._push(event) if len(event) else []
            case Packet():
                self._heard(len(event.samples))
                return [event.burst] if event.burst else [event]
            case Gap():
                bursts = self.flush(broken=event.overflow)
                counts["overflows"] += event.overflow
                counts["lost_samples"] += event.lost
                self.position += event.lost
                if self._meter:
                    self._meter.restart()
                return bursts
            case Retune():
                bursts = self.flush(broken=True) if event.band != self.band else []
                self._tune(event.band)
                return bursts
            case Garbage():
                counts["garbage"] += 1
                self.status.error = event.reason
                return self.flush(broken=True)
            case End():
                self.status.state = "finished"
                time.sleep(POLL_S)
                return self.flush()

    def _heard(self, count: int) -> None:
        self.position += count
        self.status.counts["samples"] += count
        self.status.state, self._heard_at, self._retry_s = "running", time.monotonic(), 0.0
        if self._meter:
            self._meter.add(count, self._heard_at)
            self.status.measured_rate_hz = self._meter.measured_hz
            if complaint := self._meter.complaint:
                self.status.state, self.status.error = "failed", complaint

    def _push(self, samples: Complex64Array) -> list[Burst] | list[Packet]:
        assert self._source is not None
        try:
            require_finite(samples)
        except InputError as error:
            bursts = self._handle(Garbage(str(error)))
            self._heard(len(samples))
            return bursts
        try:
            if self._frontend is None:
                self._frontend = Frontend(self.watch, self.band, self.position, self._source.quantum)
                self._segment_start = self.position
        except InputError as error:
            # Tuned out of the model's reach. Stay connected, as only a tag will say when it is tuned back.
            self._heard(len(samples))
            self.status.state, self.status.error = "failed", str(error)
            return []
        if self.tap:
            self.tap(samples)
        self._heard(len(samples))
        return self._marked(self._frontend.push(samples))
