"""The process that reads one source, and detects and windows its bursts."""

import contextlib
import sys
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from typing import Any

from msgspec import Struct

from ...models.batch import Batch, Windowing
from ...models.sorter import Sorter
from ...signals.arrays import Complex64Array
from ...signals.detection.burst import Burst
from ...signals.errors import InputError
from ...signals.stream import Packet
from ...signals.tuner import Band
from ..runtime.encoding import decoder
from ..runtime.pipes import Parent
from .reader import Reader, Status
from .sources.url import SourceUrl
from .waterfall import Waterfall

STATUS_S = 0.2
MAX_BACKLOG_BYTES = 32 << 20
MAX_MESSAGE_BYTES = 1 << 20
MAX_UNWINDOWED = 16  # reads that found bursts; with more, reading waits
_KINDS = decoder(list[Windowing])


class Report(Struct, tag=True):
    status: Status
    waterfall: list[dict[str, Any]]


def expected_band(url: SourceUrl, sorter: Sorter) -> Band:
    """The source's, with its gaps filled from the first kind that it can serve. If there is none, it is refused."""
    errors = []
    for kind in sorter.kinds:
        try:
            return url.check(kind.watch)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _size(batch: Batch) -> int:
    return batch.windows.samples.nbytes + sum(burst.samples.nbytes + 500 for burst in batch.bursts)


class Outbox:
    """Sends from its own thread, so that a slow service never stalls a radio. When full, it sheds the oldest."""

    def __init__(self, parent: Parent, lossless: bool) -> None:
        self._parent, self._lossless = parent, lossless
        self._changed = threading.Condition()
        self._backlog: deque[tuple[Batch, int]] = deque()
        self._bytes = 0
        self._report: Report | None = None
        threading.Thread(target=self._send, daemon=True).start()

    def put(self, batch: Batch) -> int:
        """Returns how many bursts were shed."""
        shed = 0
        with self._changed:
            self._changed.wait_for(lambda: not self._lossless or self._bytes <= MAX_BACKLOG_BYTES)
            while self._bytes > MAX_BACKLOG_BYTES:
                shed += len(self._pop().bursts)
            self._backlog.append((batch, size := _size(batch)))
            self._bytes += size
            self._changed.notify_all()
        return shed

    def report(self, report: Report) -> None:
        with self._changed:
            self._report = report
            self._changed.notify_all()

    def _pop(self) -> Batch:
        batch, size = self._backlog.popleft()
        self._bytes -= size
        return batch

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog or self._report)
                parts, until = [], self._bytes - MAX_MESSAGE_BYTES
                while self._backlog and self._bytes > until:
                    parts.append(self._pop())
                report, self._report = self._report, None
                if report and self._backlog and report.status.state == "finished":
                    report.status.state = "running"
                self._changed.notify_all()
            for batch in Batch.join_by_model(parts):
                self._parent.send(batch)
            if report:
                self._parent.send(report)


class Ingest:
    def __init__(self, parent: Parent) -> None:
        text, ids = parent.receive(decoder(tuple[str, str | None]))
        url, self._sorter = SourceUrl.parse(text), Sorter(parent.receive(_KINDS))
        self._expected = Band()
        if len(self._sorter.kinds) > 1:
            with contextlib.suppress(InputError):  # the reader reports it
                self._expected = expected_band(url, self._sorter)
        self._outbox, self._lossless = Outbox(parent, url.lossless), url.lossless
        self._reader = Reader(url, self._sorter.covering(self._expected).watch, ids)
        self._reader.tap = self._draw
        self._waterfall, self._began_at = Waterfall(), 0.0
        threading.Thread(target=self._follow_model, args=(parent,), daemon=True).start()

    def _follow_model(self, parent: Parent) -> None:
        while True:
            self._sorter = Sorter(parent.receive(_KINDS))

    def _draw(self, samples: Complex64Array) -> None:
        self._waterfall.add(samples, self._reader.position, self._reader.band.rate_hz or 1)

    def run(self) -> None:
        """Another thread windows the bursts, as on busy air that is as much work as finding them."""
        status, report_at = self._reader.status, 0.0
        thread, windowing = ThreadPoolExecutor(1, "windowing"), deque[Future[int]]()
        while True:
            sorter = self._sorter.covering(self._reader.band.filled_from(self._expected))
            self._reader.watch = sorter.watch
            if found := self._reader.poll():
                bursts = [burst for burst in found if isinstance(burst, Burst)]
                precut = self._precut([packet for packet in found if isinstance(packet, Packet)], sorter)
                self._stamp([*bursts, *(burst for batch in precut for burst in batch.bursts)])
                windowing.append(thread.submit(self._pass_on, bursts, precut, sorter))
            while windowing and (windowing[0].done() or len(windowing) > MAX_UNWINDOWED or status.state == "finished"):
                status.counts["dropped"] += windowing.popleft().result()
            if time.monotonic() >= report_at:
                self._outbox.report(Report(deepcopy(status), self._waterfall.take()))
                report_at = time.monotonic() + STATUS_S

    def _stamp(self, bursts: list[Burst]) -> None:
        found_at = time.time()
        for burst in bursts:
            # A file's bursts stay in order, however fast it plays.
            earliest = min(self._began_at, found_at) if self._lossless else 0
            self._began_at = burst.began_at = max(earliest, self._reader.time_of(burst.start))
            burst.found_at = found_at

    def _pass_on(self, bursts: list[Burst], precut: list[Batch], sorter: Sorter) -> int:
        """Returns how many bursts were shed."""
        return sum(self._outbox.put(sorter.trimmed(batch)) for batch in sorter.detected(bursts) + precut)

    def _precut(self, packets: list[Packet], sorter: Sorter) -> list[Batch]:
        reader, batches = self._reader, []
        start = reader.position - sum(len(packet.samples) for packet in packets)
        for packet in packets:
            try:
                batches += sorter.precut(packet.samples[None], reader.band, start)
                if read := packet.burst:
                    batches[-1].bursts[0].claimed_id, batches[-1].bursts[0].decoded = read.claimed_id, read.decoded
            except InputError as error:
                reader.status.error = str(error)
                reader.status.counts["garbage"] += 1
                reader.status.counts["bursts"] -= 1
            start += len(packet.samples)
        return batches


if __name__ == "__main__":
    sys.setswitchinterval(0.0005)  # or a finished burst waits up to 5 ms for the sending thread to get a turn
    Ingest(Parent()).run()
