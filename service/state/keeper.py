"""A bounded, varied set of each known emitter's bursts."""

import random
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, islice, zip_longest

import numpy as np
from msgspec.structs import replace

from ...models.scoring.gallery import Gallery
from ...models.tracking.receptions import Reception
from ...signals.detection.burst import Burst
from ..store.database import Store
from ..store.examples import Entry, of_emitter
from .enrolment import Enrolment
from .variety import most_crowded, replaced_by

KEPT = 64  # for each template
MAX_BYTES = 512 << 20  # shared evenly among the templates
REPLACED_BYTES_A_DAY = 64 << 20  # which spares an SD card; no more than a day's worth builds up
MAX_JUDGED = 256  # in one save, as is the next
MAX_COMPARED = 32
RECENT = 8


class Keeper:
    """A burst is filed under the template that it fits, so that undoing a merge parts the bursts too.

    The bursts that an emitter was enrolled from are kept apart, and never give way.
    """

    def __init__(self, store: Store, enrolment: Enrolment) -> None:
        self._examples, self._live, self._enrolment = store.examples, store.examples.live, enrolment
        self.waiting = defaultdict[str, list[Reception]](list)  # by the id of their emitter
        self._passes = defaultdict[str, deque[bool]](lambda: deque(maxlen=RECENT))
        self._share = MAX_BYTES // max(1, len(self._live.sizes()))
        self._allowance, self._allowed_at = float(REPLACED_BYTES_A_DAY), time.monotonic()

    def offer(self, receptions: Sequence[Reception]) -> None:
        """This sees every live burst, so all the work is left to `save`."""
        waiting = self.waiting
        for reception in receptions:
            if (key := reception.decision.emitter_id) and len(queue := waiting[key]) < KEPT:
                queue.append(reception)

    def save(self, galleries: Mapping[str, Gallery]) -> None:
        """Call inside a transaction."""
        passed_s, self._allowed_at = time.monotonic() - self._allowed_at, time.monotonic()
        self._allowance = min(self._allowance + REPLACED_BYTES_A_DAY * passed_s / 86_400, REPLACED_BYTES_A_DAY)
        compared, newcomers, full = 0, False, set[str]()
        for key, reception in self._beyond_doubt(self._in_turns(), galleries):
            if key in full and compared >= MAX_COMPARED:
                continue
            burst, decision, entries = reception.burst, reception.decision, self._live.entries(key)
            new = Entry(reception.seen, decision.carrier_offset_hz or 0, decision.snr_db or 0, burst.samples.nbytes)
            free = self._share - sum(entry.size for entry in entries)
            if len(entries) >= KEPT or new.size > free:
                full.add(key)
                compared += 1
                allowed = compared <= MAX_COMPARED and new.size <= self._allowance
                old = replaced_by(new, entries) if entries and allowed else None
                if not old or new.size > free + old.size:
                    continue
                self._live.delete(old)
                self._allowance -= new.size
            self._live.add(key, new, replace(burst, decoded=None))
            newcomers |= not entries
        if newcomers:
            self._share_out()

    def _in_turns(self) -> list[Reception]:
        """Take what waits, with no emitter's turn lost to one that sends far more often."""
        queues = random.sample(list(self.waiting.values()), len(self.waiting))
        self.waiting.clear()
        return list(islice(filter(None, chain.from_iterable(zip_longest(*queues))), MAX_JUDGED))

    def _beyond_doubt(
        self, receptions: Sequence[Reception], galleries: Mapping[str, Gallery]
    ) -> Iterator[tuple[str, Reception]]:
        """With the id of the template that each fits.

        A track may vouch for a weak or ambiguous burst, and this does not. Bursts past the threshold teach the most,
        but a run of them may be a look-alike's, so they count only while most of the template's pass by themselves.
        """
        by_kind = defaultdict[str, list[Reception]](list)
        for each in receptions:
            if each.features is not None and len(each.burst.samples) and not (each.decision.mismatch or each.copy_of):
                by_kind[each.model].append(each)
        for model in by_kind.keys() & galleries.keys():
            gallery = galleries[model]
            rows, scores, weak, rivals, _ = gallery.judge(np.array([each.features for each in by_kind[model]]))
            clear, passed = (rows >= 0) & ~weak & (rivals < 0), (scores <= gallery.threshold).tolist()
            for each, row, passes in compress(zip(by_kind[model], rows, passed, strict=True), clear):
                if gallery.emitter_ids[row] == each.decision.emitter_id:
                    (recent := self._passes[gallery.ids[row]]).append(passes)
                    if passes or 2 * sum(recent) > RECENT:
                        yield gallery.ids[row], each

    def _share_out(self) -> None:
        """An enrolment that was undone gives up its bursts, and the rest make room."""
        sizes = self._live.sizes()
        undone = {key for key in sizes if (emitter := self._enrolment.get(key)).removed and not emitter.name}
        self._share = MAX_BYTES // max(1, len(sizes) - len(undone))
        for key, size in sizes.items():
            share = 0 if key in undone else self._share
            entries = self._live.entries(key) if size > share else []
            while sum(entry.size for entry in entries) > share:
                self._live.delete(old := most_crowded(entries))
                entries.remove(old)

    def count(self, emitter_id: str) -> int:
        """As many as `of_emitter` gives."""
        return sum(self.count_of_template(member.id) for member in self._enrolment.members(emitter_id))

    def count_of_template(self, key: str) -> int:
        return self._examples.count(of_emitter(key)) + len(self._live.entries(key))

    def of_emitter(self, emitter_id: str, most: int | None = None) -> list[Burst]:
        """With all that stand merged into it."""
        return self.of_templates([member.id for member in self._enrolment.members(emitter_id)], most)

    def of_templates(self, keys: Sequence[str], most: int | None = None) -> list[Burst]:
        """The latest `most`, oldest first. Those that were enrolled from count as the oldest."""
        latest = slice(most and -most, None)
        entries = sorted(chain.from_iterable(map(self._live.entries, keys)), key=lambda entry: (entry.time, entry.id))
        enrolled = [burst for key in keys for burst in self._examples.latest(of_emitter(key), most or -1)]
        return [*enrolled, *map(self._live.burst, entries[latest])][latest]
