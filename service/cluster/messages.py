"""What travels through the broker. Each message is one source's bursts, and keeps its id from sensor to store."""

import logging
from collections.abc import Callable, Iterator, Sequence
from math import isfinite
from typing import NamedTuple, TypeVar

import numpy as np

from ...models.batch import Batch
from ...models.decisions import Decided
from ...models.tracking.outlines import WIDTH
from ...signals.arrays import Float32Array
from ...signals.errors import InputError
from ...signals.tuner import Band
from ..outputs.metrics import Metrics
from ..runtime.encoding import decoder, encode
from . import format_1
from .broker import MAX_MESSAGE_BYTES
from .deduplication import Envelope

MAGIC, FORMAT = b"emw", 2
BURST_BYTES = 2048  # room for a burst's decision and features, whatever the model
ROOM = MAX_MESSAGE_BYTES - 4096

Opened = TypeVar("Opened")

log = logging.getLogger(__name__)


class Bursts(NamedTuple):
    """From a sensor to a worker."""

    envelope: Envelope
    batch: Batch


class Decisions(NamedTuple):
    """From a worker to the service."""

    envelope: Envelope
    decided: Decided  # its bursts have samples only where those may become evidence
    outlines: Float32Array
    model: str = ""  # the key of the kind that decided


_BURSTS, _DECISIONS = decoder(Bursts), decoder(Decisions)


def fitting(batch: Batch) -> Iterator[Batch]:
    """In pieces that each fit a message, as will their decisions."""
    windows, sizes = batch.windows, np.array([burst.samples.nbytes for burst in batch.bursts])
    totals = np.cumsum([0, *(sizes + windows.counts * windows.samples.shape[1] * 8 + BURST_BYTES)])
    first = 0
    while first < len(sizes):
        stop = max(first + 1, int(np.searchsorted(totals, totals[first] + ROOM, "right")) - 1)
        yield batch if stop - first == len(sizes) else batch.part(first, stop)
        first = stop


def pack(message: Bursts | Decisions) -> bytes:
    return b"%s%c%s" % (MAGIC, FORMAT, encode(message))


def _payload(body: bytes) -> memoryview | None:
    """None for format 1, which has no magic."""
    if body.startswith(MAGIC) and body[len(MAGIC)] != FORMAT:
        raise InputError(f"it has format {body[len(MAGIC)]}; run one version of emitterwatch on every node")
    return memoryview(body)[len(MAGIC) + 1 :] if body.startswith(MAGIC) else None


def unpack_bursts(body: bytes) -> Bursts:
    payload = _payload(body)
    message: Bursts = _BURSTS.decode(payload) if payload else Bursts(*format_1.bursts_message(body))
    batch, windows = message.batch, message.batch.windows
    agree = (windows.counts > 0).tolist() == [reason is None for reason in windows.reasons]
    _require(agree and len(batch.bursts) == len(windows.counts) > 0 and windows.counts.sum() == len(windows.samples))
    _require(len(windows.centres) in (0, len(batch.bursts)))
    return message


def unpack_decisions(body: bytes, band: Band, id_of: Callable[[str], str]) -> Decisions:
    payload = _payload(body)
    message: Decisions = (
        _DECISIONS.decode(payload) if payload else Decisions(*format_1.decisions_message(body, band, id_of))
    )
    decided, outlines = message.decided, message.outlines
    _require(len(decided.bursts) == len(decided.decisions) == len(decided.scored) == len(outlines) > 0)
    _require(sum(decided.scored) == len(decided.features) and outlines.shape[1:] == (WIDTH,))
    _require(all(isfinite(burst.began_at + burst.found_at) for burst in decided.bursts))
    return message


def _require(consistent: bool) -> None:
    if not consistent:
        raise InputError("its parts disagree")


def readable(bodies: Sequence[bytes], read: Callable[[bytes], Opened], metrics: Metrics) -> list[Opened]:
    """What cannot be read is dropped: delivered again, it would fail again, and hold up all the others."""
    opened = []
    for body in bodies:
        try:
            opened.append(read(body))
        except Exception as error:
            log.error("a message of %d bytes cannot be read, and is dropped: %r", len(body), error)
            metrics.unreadable.inc()
    return opened
