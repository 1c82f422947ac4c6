"""What travels through the broker. Each message is one source's bursts, and keeps its id from sensor to store."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...models.decisions import Record
from ...signals.arrays import Float32Array
from ...signals.errors import InputError
from ..heard import Example, Heard, decode_examples, encode_examples
from ..outputs.metrics import Metrics
from ..runtime.pipes import PREFIX, Message, pack, unpack
from .broker import MAX_MESSAGE_BYTES

FORMAT = 1
BURST_BYTES = 2048  # room for a burst's record and features, whatever the model
ROOM = MAX_MESSAGE_BYTES - 4096

Opened = TypeVar("Opened")

log = logging.getLogger(__name__)


class Envelope(NamedTuple):
    source: str
    run: str  # random for each start of a sensor
    first: int  # the number of its first burst in that run

    def burst_ids(self, count: int) -> list[str]:
        return [f"{self.run}-{number}" for number in range(self.first, self.first + count)]


def fitting(heard: Heard) -> Iterator[Heard]:
    """In pieces that each fit a message, as will their decisions."""
    windows, sizes = heard.batch.windows, np.array([example.samples.nbytes for example in heard.examples])
    totals = np.cumsum([0, *(sizes + windows.counts * windows.samples.shape[1] * 8 + BURST_BYTES)])
    first = 0
    while first < len(sizes):
        stop = max(first + 1, int(np.searchsorted(totals, totals[first] + ROOM, "right")) - 1)
        yield heard if stop - first == len(sizes) else heard.part(first, stop)
        first = stop


def _packed(envelope: Envelope, header: dict[str, Any], arrays: Sequence[np.ndarray]) -> bytes:
    return pack({"format": FORMAT, "envelope": list(envelope), **header}, arrays)


def _unpacked(body: bytes) -> tuple[Envelope, Message]:
    message = unpack(body[PREFIX.size :])
    if message.header["format"] != FORMAT:
        raise InputError(f"it has format {message.header['format']}; run one version of emitterwatch on every node")
    source, run, first = message.header["envelope"]
    return Envelope(str(source), str(run), int(first)), message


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


def pack_bursts(envelope: Envelope, heard: Heard) -> bytes:
    return _packed(envelope, *heard.encode())


def unpack_bursts(body: bytes) -> tuple[Envelope, Heard]:
    envelope, message = _unpacked(body)
    heard = Heard.decode(*message)
    windows = heard.batch.windows
    if len({len(heard.batch.records), len(heard.examples), len(windows.counts), len(windows.reasons)}) > 1 or (
        windows.counts.sum() != len(windows.samples) or not heard.examples
    ):
        raise InputError("its parts disagree")
    return envelope, heard


@dataclass(frozen=True)
class Decided:
    envelope: Envelope
    records: list[Record]
    features: Float32Array  # of the bursts that are `scored`
    scored: list[bool]
    examples: list[Example]  # have samples only where they may become evidence
    outlines: Float32Array

    def pack(self) -> bytes:
        shapes, raw = encode_examples(self.examples)
        header = {"records": self.records, "scored": self.scored, "examples": shapes}
        return _packed(self.envelope, header, [self.features, raw, self.outlines])

    @staticmethod
    def unpack(body: bytes) -> "Decided":
        envelope, (header, (features, raw, outlines)) = _unpacked(body)
        examples = decode_examples(header["examples"], raw)
        return Decided(envelope, header["records"], features, header["scored"], examples, outlines)
