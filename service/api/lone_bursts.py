"""Requests that each carry one cut burst. They are joined first, as many cost hardly more to window than one."""

import asyncio
from collections import defaultdict
from typing import NamedTuple

from ...models.decisions import Batch, Record
from ...signals.errors import InputError
from ...signals.formats.samples import SampleFormat
from ...signals.tuner import Band
from ..inference.batcher import MAX_QUEUED_SAMPLES, BusyError, Model
from ..watch import Watch


class Shape(NamedTuple):
    format: SampleFormat
    band: Band


_Request = tuple[bytes, asyncio.Future[Record]]


class LoneBursts:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._waiting: dict[tuple[bytes, int], list[_Request]] = defaultdict(list)
        self._shapes: dict[bytes, Shape] = {}
        self._bytes = 0
        self._deciding = 0  # batches

    def submit(self, query: bytes, shape: Shape, body: bytes) -> asyncio.Future[Record]:
        if self._bytes > 8 * MAX_QUEUED_SAMPLES:
            raise BusyError
        loop = asyncio.get_running_loop()
        if not (self._waiting or self._deciding):
            loop.call_soon(self._flush)
        self._waiting[query, len(body)].append((body, done := loop.create_future()))
        self._shapes[query] = shape
        self._bytes += len(body)
        return done

    def _flush(self) -> None:
        waiting, shapes = self._waiting, self._shapes
        self._waiting, self._shapes, self._bytes = defaultdict(list), {}, 0
        for (query, _), requests in waiting.items():
            self._decide(self._watch.model, shapes[query], requests)

    def _decide(self, model: Model, shape: Shape, requests: list[_Request]) -> None:
        try:
            model.require_room()
            batch = _batch(model, shape, [body for body, _ in requests])
            deciding = model.submit(batch)
        except Exception as error:
            if isinstance(error, InputError) and len(requests) > 1:  # only its sender is to hear of it
                for half in (requests[::2], requests[1::2]):
                    self._decide(model, shape, half)
            else:
                _answer(requests, error)
            return

        def decided(_: object) -> None:
            self._deciding -= 1
            self._flush()  # first, so that the engine works while these are answered
            _answer(requests, deciding.exception() or batch.records)

        self._deciding += 1
        deciding.add_done_callback(decided)


def _batch(model: Model, shape: Shape, bodies: list[bytes]) -> Batch:
    shape.format.count(len(bodies[0]))
    shape.band.require_rate_of(band := model.bundle.band)
    rows = shape.format.decode(b"".join(bodies)).reshape(len(bodies), -1)
    return Batch.cut(rows, model.bundle.profile, shape.band.rate_hz or band.rate_hz)


def _answer(requests: list[_Request], outcome: list[Record] | BaseException) -> None:
    for index, (_, done) in enumerate(requests):
        if done.done():
            continue
        if isinstance(outcome, BaseException):
            done.set_exception(outcome)
        else:
            outcome[index]["start"] = 0
            done.set_result(outcome[index])
