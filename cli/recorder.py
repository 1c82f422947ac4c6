"""Saving bursts from a source as training data."""

import re
import secrets
import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from ..service.ingest.reader import Reader
from ..signals.detection.burst import Burst
from ..signals.dominance import dominant
from ..signals.formats.sigmf_writer import annotation, capture, metadata
from ..signals.profile import bursts_from_rows
from ..signals.stream import Packet
from ..signals.tuner import Band

BURSTS_PER_FILE = 1000  # metadata is rewritten whole, so it is kept short
SYNC_S = 1.0
UNCONFIRMED = ".unconfirmed"  # training passes over hidden folders
NEIGHBOURS = ".neighbours"
LISTED_HZ = 25e3  # neighbours are listed to the nearest so much

Labeller = Callable[[Burst], str | None]


def folder_name(label: str) -> str:
    return re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.', "_", label.strip())[:100] or "_"


def _place(burst: Burst) -> str:
    if burst.frequency_hz:
        return f"about {round(burst.frequency_hz / LISTED_HZ) * LISTED_HZ / 1e6:.3f} MHz"
    return f"about {round(burst.offset_hz / LISTED_HZ) * LISTED_HZ / 1e3:+.0f} kHz"


class _Take:
    """One SigMF pair that is being added to."""

    def __init__(self, folder: Path, label: str | None, rate_hz: float | None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._stem = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(2)}"
        self._label, self.folder, self.rate_hz = label, folder, rate_hz
        self._pending: list[bytes] = []
        self._captures: list[dict[str, Any]] = []
        self._length = 0
        self.notes: list[dict[str, Any]] = []
        self.bursts: list[Burst] = []  # without their samples

    def add(self, burst: Burst) -> None:
        self._pending.append(burst.samples.tobytes())
        self._captures.append(capture(burst, self._length))
        self.notes.append(annotation(burst, self._length, self._label))
        self._length += len(burst.samples)
        self.bursts.append(burst.without_samples())

    def part(self, kept: Sequence[bool], aside: Path) -> None:
        """Leave the bursts that are `kept` in this folder, and move the others `aside`."""
        samples = np.memmap(data := self._stem.with_suffix(".sigmf-data"), np.complex64, "r")
        edges = [*(each["core:sample_start"] for each in self._captures), self._length]
        for wanted, folder, label in ((True, self.folder, self._label), (False, aside, None)):
            if wanted in kept:
                take = _Take(folder, label, self.rate_hz)
                for burst, keep, (start, stop) in zip(self.bursts, kept, pairwise(edges), strict=True):
                    if keep == wanted:
                        take.add(replace(burst, samples=samples[start:stop]))
                take.sync()
        del samples
        self._stem.with_suffix(".sigmf-meta").unlink()
        data.unlink()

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
    def __init__(self, out: Path, reader: Reader, labeller: Labeller, confirm: bool, one_sender: bool) -> None:
        """With `confirm`, a label's first burst waits in UNCONFIRMED until a second bears it out, in any run, as many
        decoders' checksums are weak. With `one_sender`, all but the dominant transmitter end up in NEIGHBOURS.
        """
        self._out, self._reader, self._labeller = out, reader, labeller
        self._confirm, self._one_sender = confirm, one_sender
        self._all_takes: list[_Take] = []
        self._least_total = 0  # no fewer in all can be enough
        self.neighbours: Counter[str] = Counter()
        self._takes: dict[tuple[str, float | None], _Take] = {}
        self._sync_at = 0.0
        self.saved: Counter[str] = Counter()
        self.skipped = 0
        self._latest = 0, 0.0  # the start of the burst that was saved last, and its time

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
        kept = map(bool, dominant(self._bursts()))
        for take in self._all_takes:
            if not all(mask := [next(kept) for _ in take.bursts]):
                take.part(mask, self._out / NEIGHBOURS / take.folder.name)
                self.neighbours.update(_place(burst) for burst, keep in zip(take.bursts, mask, strict=True) if not keep)
        for label in self.saved:
            self.saved[label] -= self.neighbours.total()

    def has(self, most: int | None) -> bool:
        """Whether so many bursts have been saved, not counting neighbours'."""
        if most is None or self.saved.total() < max(most, self._least_total):
            return False
        count = int(dominant(self._bursts()).sum()) if self._one_sender else most
        self._least_total = self.saved.total() + most - count
        return count >= most

    def _bursts(self) -> list[Burst]:
        return [burst for take in self._all_takes for burst in take.bursts]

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

    def _of_packet(self, packet: Packet, band: Band) -> Burst:
        (burst,) = bursts_from_rows(packet.samples[None], band)
        return replace(burst, start=self._reader.position - burst.length)

    def _timed(self, burst: Burst) -> Burst:
        """A file plays faster than the clock, which must not put its bursts out of order."""
        start, began_at = self._latest
        began_at = max(self._reader.time_of(burst.start), began_at if burst.start >= start else 0)
        self._latest = burst.start, began_at
        return replace(burst, began_at=began_at)

    def _save(self, found: list[Burst] | list[Burst | Packet], band: Band, most: int | None) -> None:
        band = band.filled_from(self._reader.band)
        for item in found:
            if self.has(most):
                return
            burst = item if isinstance(item, Burst) else self._of_packet(item, band)
            if burst.flaw or burst.lasting or not (label := self._labeller(burst)):
                self.skipped += 1
                continue
            key, folder = (label, burst.band.rate_hz), self._folder(label)
            if not (take := self._takes.get(key)) or take.folder != folder or len(take.notes) == BURSTS_PER_FILE:
                self._sync()
                take = self._takes[key] = _Take(folder, *key)
                self._all_takes += [take] * self._one_sender
            take.add(self._timed(burst))
            self.saved[label] += 1
