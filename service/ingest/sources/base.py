"""The contract between a source and its reader."""

from collections.abc import Iterable
from typing import Protocol

from ....signals.stream import Event
from ....signals.tuner import Band

POLL_S = 0.1  # the longest that a read may block


class SourceError(Exception):
    """The source has failed. It is closed, and opened again shortly."""


class Source(Protocol):
    band: Band  # as first opened
    quantum: float  # the step between sample values, or 0
    silence_limit_s: float | None  # after this long without samples it is reopened

    def read(self) -> Iterable[Event]:
        """What has arrived, in order. Waits at most POLL_S."""
        ...

    def close(self) -> None: ...
