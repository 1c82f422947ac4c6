"""A sensor's backlog: a file for each message, until the broker has it."""

import fcntl
import logging
from collections import deque
from pathlib import Path
from typing import NamedTuple

from ...signals.errors import InputError

MAX_MEMORY_BYTES = 32 << 20  # while the disk cannot be written
BLOCK_BYTES = 4096

log = logging.getLogger(__name__)


class InUseError(InputError):
    """Another sensor has the folder."""


class Entry(NamedTuple):
    content: Path | bytes
    source: str
    bursts: int
    size: int

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()


class Backlog:
    """When it is full it sheds the oldest, but never what may already have reached the broker."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder, self._max_bytes = folder, max_bytes
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock = (folder / "lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"another sensor is using {folder}; choose one with --data-dir") from None
        paths = sorted(folder.glob(f"{'[0-9]' * 16}-*.bursts"))
        self._waiting = deque(Entry(path, "", int(path.stem[17:]), _on_disk(path.stat().st_size)) for path in paths)
        self._sending: list[Entry] = []
        self._number = int(paths[-1].stem[:16]) if paths else 0
        self._memory_bytes = 0
        self.bytes = sum(entry.size for entry in self._waiting)
        self.bursts = sum(entry.bursts for entry in self._waiting)
        self.failing = False

    @property
    def roomy(self) -> bool:
        return self.bytes < self._max_bytes / 2 and self._memory_bytes < MAX_MEMORY_BYTES / 2

    def put(self, body: bytes, source: str, bursts: int) -> list[Entry]:
        """Returns what was shed."""
        self._number += 1
        entry = Entry(self._written(body, f"{self._number:016d}-{bursts}.bursts"), source, bursts, _on_disk(len(body)))
        self._waiting.append(entry)
        self._count(entry, 1)
        shed = []
        while self._waiting and (self.bytes > self._max_bytes or self._memory_bytes > MAX_MEMORY_BYTES):
            shed.append(self._waiting.popleft())
            self._forget(shed[-1])
        return shed

    def next_to_send(self, most_bytes: int) -> list[Entry]:
        """The oldest entries. They come again until each is `sent`."""
        while self._waiting and sum(entry.size for entry in self._sending) < most_bytes:
            self._sending.append(self._waiting.popleft())
        return list(self._sending)

    def sent(self, entry: Entry) -> None:
        self._sending.remove(entry)
        self._forget(entry)

    def _written(self, body: bytes, name: str) -> Path | bytes:
        partial = self.folder / "partial"
        try:
            partial.touch(0o600)
            partial.write_bytes(body)
            path, self.failing = partial.replace(self.folder / name), False
        except OSError as error:
            if not self.failing:
                log.error("the backlog cannot be written, and is held in memory: %s", error)
            self.failing = True
            return body
        return path

    def _count(self, entry: Entry, sign: int) -> None:
        self.bytes += sign * entry.size
        self.bursts += sign * entry.bursts
        self._memory_bytes += sign * entry.size * isinstance(entry.content, bytes)

    def _forget(self, entry: Entry) -> None:
        self._count(entry, -1)
        if isinstance(entry.content, Path):
            entry.content.unlink(missing_ok=True)


def _on_disk(size: int) -> int:
    return size + -size % BLOCK_BYTES
