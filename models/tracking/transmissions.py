"""Telling that several sensors have heard one transmission."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...signals.arrays import Float32Array, IntArray
from ...signals.detection.burst import Burst
from ..decisions import LiveDecision
from .outlines import WIDTH, alike
from .receptions import Reception

SAME_TIME_S = 0.1  # allows for clocks set by NTP, and for a radio's buffers
SAME_LENGTH = 0.03
EDGE_SAMPLES = 16
MAX_AT_ONCE = 128
MAX_CANDIDATES = 8
UNDECIDED, UNKNOWN, KNOWN = range(3)
RANKS = {"undecided": UNDECIDED, "unknown": UNKNOWN, "known": KNOWN}

_FACTS = [("id", "<i8"), ("transmission", "<i8"), ("began", "<f8"), ("length", "<f4"), ("rank", "u1")]
_FACTS += [(name, "<u4") for name in ("source", "nearest", "claimed_id")]  # as checksums
DESCRIPTION = np.dtype([*_FACTS, ("outline", "<f2", WIDTH)])


def match(
    receptions: Sequence[Reception],
    outlines: Float32Array,
    rate_hz: float | None,
    described_between: Callable[[float, float], np.ndarray],
    decision_of: Callable[[int], LiveDecision | None],
) -> np.ndarray:
    """Join each reception to an earlier one, if it has one. They are numbered, and in order of time.

    The two functions look up those of earlier calls. Returns the descriptions, which are to be kept for later calls.
    """
    new, decisions = _described(receptions, outlines, rate_hz), {each.decision.id: each.decision for each in receptions}
    for start, stop in _close_in_time(new["began"]):
        low, high = new["began"][start] - 2 * SAME_TIME_S, new["began"][stop - 1] + 2 * SAME_TIME_S
        near = np.concatenate([described_between(low, high), new[np.searchsorted(new["began"], low) : stop]])
        earlier = len(near) - (stop - start)
        for row, first, same, better in _joins(near, earlier):
            reception = receptions[start + row - earlier]
            reception.decision.transmission = new["transmission"][start + row - earlier] = first
            reception.news = better
            if same is not None:
                reception.copy_of = decisions.get(same) or decision_of(same)
    return new


def _length(burst: Burst, rate_hz: float | None) -> float:
    return burst.duration_s * rate_hz if rate_hz and burst.band.rate_hz else burst.extent


def _described(receptions: Sequence[Reception], outlines: Float32Array, rate_hz: float | None) -> np.ndarray:
    facts = [
        (
            *(
                decision.id,
                decision.id,
                reception.burst.began_at,
                _length(reception.burst, rate_hz),
                RANKS[decision.decision],
            ),
            *(zlib.crc32((text or "").encode()) for text in (decision.source, decision.nearest, decision.claimed_id)),
        )
        for reception in receptions
        for decision in [reception.decision]
    ]
    described = np.zeros(len(receptions), DESCRIPTION)
    described[[name for name, _ in _FACTS]] = np.array(facts, _FACTS)
    described["outline"] = outlines.clip(-1e4, 1e4)
    return described


def _close_in_time(began: np.ndarray) -> Iterator[tuple[int, int]]:
    """Bounded slices, so that none is compared with a long stretch of history."""
    start = 0
    while start < len(began):
        stop = min(start + MAX_AT_ONCE, int(np.searchsorted(began, began[start] + 4 * SAME_TIME_S, "right")))
        yield start, stop
        start = stop


def _joins(near: np.ndarray, earlier: int) -> Iterator[tuple[int, int, int | None, bool]]:
    """For each row from `earlier` on that repeats one before it: the row, its transmission, the id of a reception of
    that with the same verdict, and whether its verdict is the best so far. A source hears a transmission only once.
    """
    rows, others = _pairs(near, earlier)
    if not len(rows):
        return
    ids, firsts, sources, ranks = (near[name].tolist() for name in ("id", "transmission", "source", "rank"))
    heard_by: dict[int, set[int]] = defaultdict(set)
    verdicts: dict[int, dict[int, int]] = defaultdict(dict)
    for burst_id, first, source, rank in zip(ids, firsts, sources, ranks, strict=True):
        heard_by[first].add(source)
        verdicts[first].setdefault(rank, burst_id)
    joined = -1
    for row, other in zip(rows.tolist(), others.tolist(), strict=True):
        if row != joined and sources[row] not in heard_by[first := firsts[other]]:
            yield row, first, verdicts[first].get(ranks[row]), ranks[row] > max(verdicts[first])
            joined, firsts[row] = row, first
            heard_by[first].add(sources[row])
            verdicts[first].setdefault(ranks[row], ids[row])


def _pairs(near: np.ndarray, earlier: int) -> tuple[IntArray, IntArray]:
    """Rows from `earlier` on, each with the earlier rows that may be the same transmission, nearest in time first."""
    outlines = near["outline"].astype(np.float32)
    rows, others = np.nonzero(np.tril(alike(outlines[earlier:], outlines), earlier - 1))
    rows += earlier

    def both(name: str) -> tuple[np.ndarray, np.ndarray]:
        column = np.ascontiguousarray(near[name])
        return column[rows], column[others]

    apart_s, lengths, ranks = np.abs(np.subtract(*both("began"))), both("length"), both("rank")
    fits = (apart_s <= SAME_TIME_S) & np.not_equal(*both("source")) & np.equal(*both("claimed_id"))
    fits &= np.abs(np.subtract(*lengths)) <= SAME_LENGTH * lengths[0] + EDGE_SAMPLES
    # A known emitter's burst must not hide one that looks more like somebody else's.
    fits &= (np.maximum(*ranks) < KNOWN) | (np.minimum(*ranks) == UNDECIDED) | np.equal(*both("nearest"))
    order = np.flatnonzero(fits)[np.argsort((rows + apart_s / (2 * SAME_TIME_S))[fits])]
    rows, others = rows[order], others[order]
    nearest = np.arange(len(rows)) - np.searchsorted(rows, rows) < MAX_CANDIDATES
    return rows[nearest], others[nearest]
