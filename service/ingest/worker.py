"""The process that reads one source, and detects and windows its bursts."""

import sys
import threading
import time
from collections import deque
from dataclasses import asdict
from typing import Any

from ...models.decisions import Batch
from ...signals.allocator import reuse_freed_memory
from ...signals.arrays import Complex64Array
from ...signals.detection.burst import Burst
from ...signals.errors import InputError
from ...signals.profile import Profile
from ..heard import Assignment, Heard
from ..runtime.pipes import ParentLink, pack
from .reader import Reader
from .sources.base import Packet
from .sources.url import SourceUrl
from .waterfall import Waterfall

STATUS_S = 0.2
MAX_BACKLOG_BYTES = 32 << 20
MAX_MESSAGE_BYTES = 1 << 20


def _size(heard: Heard) -> int:
    return heard.batch.windows.samples.nbytes + sum(example.samples.nbytes + 500 for example in heard.examples)


class Outbox:
    """Sends from its own thread, so that a slow service never stalls a radio. When full, it sheds the oldest."""

    def __init__(self, link: ParentLink, lossless: bool) -> None:
        self._link, self._lossless = link, lossless
        self._changed = threading.Condition()
        self._backlog: deque[tuple[Heard, int]] = deque()
        self._bytes = 0
        self._report: dict[str, Any] | None = None
        threading.Thread(target=self._send, daemon=True).start()

    def put(self, heard: Heard) -> int:
        """Returns how many bursts were shed."""
        shed = 0
        with self._changed:
            self._changed.wait_for(lambda: not self._lossless or self._bytes <= MAX_BACKLOG_BYTES)
            while self._bytes > MAX_BACKLOG_BYTES:
                shed += len(self._pop().examples)
            self._backlog.append((heard, size := _size(heard)))
            self._bytes += size
            self._changed.notify_all()
        return shed

    def report(self, report: dict[str, Any]) -> None:
        with self._changed:
            self._report = report
            self._changed.notify_all()

    def _pop(self) -> Heard:
        heard, size = self._backlog.popleft()
        self._bytes -= size
        return heard

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog or self._report)
                parts, until = [], self._bytes - MAX_MESSAGE_BYTES
                while self._backlog and self._bytes > until:
                    parts.append(self._pop())
                report, self._report = self._report, None
                if report and self._backlog and report["status"]["state"] == "finished":
                    report["status"]["state"] = "running"
                self._changed.notify_all()
            for heard in Heard.join_alike(parts):
                self._link.send(pack(*heard.encode()))
            if report:
                self._link.send(pack(report))


class Ingest:
    def __init__(self, link: ParentLink) -> None:
        settings = link.receive().header
        url, self._assignment = SourceUrl.parse(settings["url"]), Assignment.decode(settings)
        self._band = self._assignment.band
        self._outbox = Outbox(link, url.lossless)
        self._reader = Reader(url, self._band, self._assignment.profile.spacing)
        self._reader.tap = self._draw
        self._waterfall = Waterfall()
        threading.Thread(target=self._follow_model, args=(link,), daemon=True).start()

    def _follow_model(self, link: ParentLink) -> None:
        while True:
            self._assignment = Assignment.decode(link.receive().header)

    def _draw(self, samples: Complex64Array) -> None:
        self._waterfall.add(samples, self._reader.position, self._reader.band.rate_hz or 1)

    def run(self) -> None:
        status, report_at, began = self._reader.status, 0.0, 0.0
        while True:
            profile, _, model = self._assignment
            self._reader.respace(profile.spacing)
            found = self._reader.poll()
            closed_at = time.time()
            for heard in self._windowed(found, profile, model):
                for record in heard.batch.records:
                    began = max(began, self._reader.time_of(record["start"]))  # in order, however fast a file plays
                    record["time"], record["began"] = closed_at, began
                status.counts["dropped"] += self._outbox.put(heard)
            if time.monotonic() >= report_at:
                self._outbox.report({"status": asdict(status), "waterfall": self._waterfall.take()})
                report_at = time.monotonic() + STATUS_S

    def _windowed(self, found: list[Burst | Packet], profile: Profile, model: str) -> list[Heard]:
        reader, parts = self._reader, []
        rate_hz = self._band.filled_from(reader.band).rate_hz or 1
        if bursts := [burst for burst in found if isinstance(burst, Burst)]:
            parts.append(Heard.of(Batch.detected(bursts, profile, rate_hz), profile, model))
        packets = [packet.samples for packet in found if isinstance(packet, Packet)]
        start = reader.position - sum(map(len, packets))
        for samples in packets:
            try:
                reader.band.require_rate_of(self._band)
                batch = Batch.cut(samples[None], profile, rate_hz)
                batch.records[0]["start"] = start
                parts.append(Heard.of(batch, profile, model))
            except InputError as error:
                reader.status.error = str(error)
                reader.status.counts["garbage"] += 1
                reader.status.counts["bursts"] -= 1
            start += len(samples)
        return parts


if __name__ == "__main__":
    reuse_freed_memory()
    sys.setswitchinterval(0.0005)  # or a finished burst waits up to 5 ms for the sending thread to get a turn
    Ingest(ParentLink()).run()
