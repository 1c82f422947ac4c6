"""Saving bursts from a source as training data."""

import re
import secrets
import shutil
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..service.ingest.reader import Reader
from ..signals.detection.burst import Burst
from ..signals.formats.sigmf_writer import annotation, capture, metadata
from ..signals.profile import bursts_from_rows
from ..signals.stream import Packet
from ..signals.tuner import Band

BURSTS_PER_FILE = 1000  # metadata is rewritten whole, so it is kept short
SYNC_S = 1.0
UNCONFIRMED = ".unconfirmed"  # training passes over hidden folders

Labeller = Callable[[Burst], str | None]


def folder_name(label: str) -> str:
    return re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.', "_", label.strip())[:100] or "_"


class _Take:
    """One SigMF pair that is being added to."""

    def __init__(self, folder: Path, label: str, rate_hz: float | None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._stem = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(2)}"
        self._label, self.folder, self.rate_hz = label, folder, rate_hz
        self._pending: list[bytes] = []
        self._captures: list[dict[str, Any]] = []
        self._length = 0
        self.notes: list[dict[str, Any]] = []

    def add(self, burst: Burst) -> None:
        self._pending.append(burst.samples.tobytes())
        self._captures.append(capture(burst, self._length))
        self.notes.append(annotation(burst, self._length, self._label))
        self._length += len(burst.samples)

    def sync(self) -> None:
        """Samples first, then the metadata in one step, so that a crash leaves a readable pair."""
        if self._pending:
            with self._stem.with_suffix(".sigmf-data").open("ab") as file:
                file.writelines(self._pending)
            self._pending = []
            partial = self._stem.with_name(f".{self._stem.name}")
            partial.write_bytes(metadata(self.rate_hz, self._captures, self.notes))
            partial.replace(self._stem.with_suffix(".sigmf-meta"))


class Recorder:
    def __init__(self, out: Path, reader: Reader, labeller: Labeller, confirm: bool = False) -> None:
        """With `confirm`, a label's first burst waits in UNCONFIRMED until a second bears it out, in any run."""
        self._out, self._reader, self._labeller, self._confirm = out, reader, labeller, confirm
        self._takes: dict[str, _Take] = {}
        self._sync_at = 0.0
        self.saved: Counter[str] = Counter()
        self.skipped = 0

    def poll(self, most: int | None = None) -> None:
        """Save the bursts that have ended, until `most` have been saved in all."""
        band = self._reader.band
        self._save(self._reader.poll(), band, most)
        if time.monotonic() >= self._sync_at:
            self._sync()

    def close(self, most: int | None = None) -> None:
        self._save(self._reader.flush(broken=True), self._reader.band, most)
        self._reader.close()
        self._sync()

    def _sync(self) -> None:
        for take in self._takes.values():
            take.sync()
        self._sync_at = time.monotonic() + SYNC_S

    def _folder(self, label: str) -> Path:
        folder, waiting = self._out / folder_name(label), self._out / UNCONFIRMED / folder_name(label)
        if self._confirm and waiting.exists():
            self._sync()
            shutil.copytree(waiting, folder, dirs_exist_ok=True)  # a crash in a move could part a SigMF pair
            shutil.rmtree(waiting)
        return waiting if self._confirm and not folder.exists() else folder

    def _save(self, found: list[Burst] | list[Burst | Packet], band: Band, most: int | None) -> None:
        band = band.filled_from(self._reader.band)
        for item in found:
            if most is not None and self.saved.total() >= most:
                return
            burst = item if isinstance(item, Burst) else bursts_from_rows(item.samples[None], band)[0]
            if burst.flaw or not (label := self._labeller(burst)):
                self.skipped += 1
                continue
            take, folder, rate_hz = self._takes.get(label), self._folder(label), burst.band.rate_hz
            if take is None or (take.folder, take.rate_hz) != (folder, rate_hz) or len(take.notes) == BURSTS_PER_FILE:
                self._sync()
                take = self._takes[label] = _Take(folder, label, rate_hz)
            take.add(burst)
            self.saved[label] += 1
