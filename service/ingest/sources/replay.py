"""A recording as a source."""

import time
from collections.abc import Iterator
from pathlib import Path

from ....signals.formats.files import naming, open_file
from ....signals.formats.recording import CutBursts, Recording
from ....signals.frontend import saved_burst
from ....signals.stream import End, Event, Gap, Packet, Retune
from ....signals.tuner import Band
from .base import POLL_S
from .url import SourceUrl


class Pacer:
    """Holds a generated stream to the clock."""

    def __init__(self) -> None:
        self._due = time.monotonic()

    def wait(self, duration_s: float) -> None:
        self._due = max(self._due + duration_s, time.monotonic() - 1)
        time.sleep(max(0.0, self._due - time.monotonic()))


class ReplaySource:
    silence_limit_s = None

    def __init__(self, url: SourceUrl, wanted: Band) -> None:
        with naming(url.path):
            content = open_file(Path(url.path).expanduser(), url.hints)
        first = content if isinstance(content, CutBursts) else content.captures[0]
        self.band = first.band.filled_from(wanted)
        self.quantum = 0.0 if isinstance(first, CutBursts) else first.format.quantum
        self._events = self._play(content, wanted, Pacer() if url.flag("realtime") else None, bool(url.flag("loop")))

    def _play(self, content: Recording | CutBursts, wanted: Band, pacer: Pacer | None, loop: bool) -> Iterator[Event]:
        while True:
            if isinstance(content, CutBursts):
                yield from (Packet(row) for rows in content.batches() for row in rows)
            else:
                for capture in content.captures:
                    band = capture.band.filled_from(wanted)
                    if not capture.follows:
                        yield from (Gap(overflow=False), Retune(band))
                    if capture.burst:
                        yield Packet(capture.read(0, len(capture)), saved_burst(capture, wanted))
                        continue
                    step = max(1, int(POLL_S * (band.rate_hz or 1)) // 4) if pacer else 1 << 17
                    for start in range(0, len(capture), step):
                        yield capture.read(start, start + step)
                        if pacer:
                            pacer.wait(step / (band.rate_hz or 1))
            if not loop:
                return

    def read(self) -> list[Event]:
        return [next(self._events, End())]

    def close(self) -> None:
        """The file is unmapped once nothing refers to it."""


open_source = ReplaySource
