"""Standard input as a source."""

import select
from functools import cache

from ....signals.errors import InputError
from ....signals.formats.pipe import Pipe
from ....signals.stream import End, Event
from ....signals.tuner import Band
from ...runtime.stdin import shared_stdin
from .base import POLL_S
from .url import SourceUrl


@cache
def _pipe(format: str | None) -> Pipe:
    """A source may be opened again, but its stream goes on from where it was."""
    return Pipe(shared_stdin(), format)


class StdinSource:
    silence_limit_s = None

    def __init__(self, url: SourceUrl, wanted: Band) -> None:
        if url.flag("loop") or url.flag("realtime"):
            raise InputError("standard input is read once, as it comes; loop and realtime are for files")
        self._pipe = _pipe(url.hints.format)
        self.band, self.quantum = url.hints.band.filled_from(wanted), self._pipe.format.quantum

    def read(self) -> list[Event]:
        if not select.select([self._pipe.descriptor], [], [], POLL_S)[0]:
            return []
        samples = self._pipe.read()
        return [End() if samples is None else samples]

    def close(self) -> None:
        """Standard input stays open."""


open_source = StdinSource
