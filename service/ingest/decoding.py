"""Keeping a decoder running beside a reader, without ever letting it hold the reader's bursts for long."""

import time
from collections import deque
from collections.abc import Iterable
from concurrent import futures
from math import inf
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np

from ...signals.arrays import Complex64Array
from ...signals.detection.burst import Burst
from ...signals.errors import InputError
from .ids import NARROW, baseband, modes_for, name_of, whole_reading
from .rtl433 import Mode, Reading, Rtl433

if TYPE_CHECKING:
    from .reader import Status

LIMIT_S = 0.8  # with the reader's next poll, less than a second
CHECK_S = 1.0  # between tests of an idle decoder, and between attempts to restart one
_WATCH_S = 0.05
_SILENCE = np.zeros(0, np.complex64)

Item = TypeVar("Item")


class _Job(NamedTuple):
    burst: Burst
    answer: futures.Future[Reading | None]
    due: float


class Decoding(Generic[Item]):
    """Items come out in the order in which they went in, and their bursts then have `claimed_id` and `decoded`.

    One thread talks to the decoder. The caller's thread keeps the time, and kills a decoder that hangs.
    """

    def __init__(self, status: "Status", lossless: bool) -> None:
        """If the source is `lossless` it can wait, so only the decoder's time over each burst is limited."""
        self._status, self._lossless = status, lossless
        status.decoder = "starting"
        status.counts |= dict.fromkeys(("decoded", "decoder_skipped", "decoder_failures"), 0)
        self._thread = futures.ThreadPoolExecutor(1, "decoder")
        self._programs: dict[Mode, Rtl433] = {}
        self._waiting: deque[tuple[Item, _Job | None]] = deque()
        self._asked_at, self._hung = inf, False
        self._check, self._check_at = self._thread.submit(self._test), time.monotonic() + CHECK_S

    def add(self, items: Iterable[tuple[Item, Burst | None]]) -> None:
        for item, burst in items:
            job = None
            if burst and modes_for(burst) and self._status.decoder == "failed":
                self._status.counts["decoder_skipped"] += 1
            elif burst and modes_for(burst):
                job = _Job(burst, self._thread.submit(self._decode, burst), time.monotonic() + LIMIT_S)
            self._waiting.append((item, job))

    def take(self, wait: bool = False) -> list[Item]:
        """Those that have been read or are overdue. Call it often."""
        self._watch()
        items = []
        while self._waiting:
            item, job = self._waiting[0]
            if job and not self._settle(job, wait or self._lossless):
                break
            items.append(item)
            self._waiting.popleft()
        return items

    def wait_until_started(self) -> None:
        """Raises the reason if the decoder does not work."""
        while futures.wait([self._check], _WATCH_S).not_done:
            self._watch()
        if self._status.decoder == "failed":
            raise InputError(self._status.error or "")

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._kill()
        self._thread.shutdown()
        self._stop_programs()

    def _settle(self, job: _Job, wait: bool) -> bool:
        due = time.monotonic() + LIMIT_S + 2 * _WATCH_S if self._lossless else job.due
        while not job.answer.done() and time.monotonic() < due:
            if not wait:
                return False
            futures.wait([job.answer], _WATCH_S)
            self._watch()
        if not job.answer.done():
            job.answer.cancel()
            self._status.error = "rtl_433 is too slow, so some bursts have no id"
        if not job.answer.done() or job.answer.cancelled() or isinstance(job.answer.exception(), InputError):
            self._status.counts["decoder_skipped"] += 1
        elif reading := job.answer.result():
            job.burst.claimed_id, job.burst.decoded = name_of(reading), reading
            self._status.counts["decoded"] += 1
        return True

    def _watch(self) -> None:
        now = time.monotonic()
        if now > self._asked_at + LIMIT_S:
            self._kill()
        if now > self._check_at and self._check.done():
            self._check, self._check_at = self._thread.submit(self._test), now + CHECK_S

    def _kill(self) -> None:
        self._hung = True
        for program in list(self._programs.values()):
            program.kill()

    def _decode(self, burst: Burst) -> Reading | None:
        if self._status.decoder == "failed":
            raise InputError("the decoder has failed")
        for mode in modes_for(burst):
            samples = baseband(burst, mode)
            try:
                readings = self._ask(mode, samples)
            except InputError:
                if not self._hung:  # it may have died of this one burst, which need not cost the next ones
                    self._test()
                raise
            if readings:
                return whole_reading(readings)
        return None

    def _test(self) -> None:
        try:
            self._ask(NARROW, _SILENCE)
        except InputError:
            self._status.decoder = "failed"
        else:
            self._status.decoder = "running"

    def _ask(self, mode: Mode, samples: Complex64Array) -> list[Reading]:
        self._asked_at, self._hung = time.monotonic(), False
        try:
            if mode not in self._programs:
                self._programs[mode] = Rtl433(mode)
            return self._programs[mode].read(samples)
        except InputError as error:
            self._stop_programs()
            if self._status.decoder != "failed":
                self._status.counts["decoder_failures"] += 1
                self._status.error = "rtl_433 did not answer in time, and is restarted" if self._hung else str(error)
            if self._hung:
                self._status.decoder = "failed"
            raise
        finally:
            self._asked_at = inf

    def _stop_programs(self) -> None:
        while self._programs:
            self._programs.popitem()[1].close()
