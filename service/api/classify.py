"""Routes that take samples."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from urllib.parse import parse_qsl

import numpy as np
from fastapi import APIRouter, Request
from starlette.types import Message, Scope

from ...models.decisions import Record
from ...models.scoring.gallery import checked_name
from ...signals.errors import InputError
from ...signals.formats import npy
from ...signals.formats.samples import sample_format
from ..heard import Assignment, Heard, heard_in
from ..inference.batcher import Model
from ..watch import Watch
from . import bodies
from .allowance import SMALL_BYTES, Allowance
from .lone_bursts import Shape
from .schemas import Decisions, Json


@lru_cache(64)
def _query(text: bytes) -> Mapping[str, str]:
    return dict(parse_qsl(text.decode("latin-1")))


@lru_cache(64)
def _cut_shape(text: bytes, content_type: bytes) -> Shape | None:
    query = _query(text)
    if "source" in query or bodies.media_type(content_type.decode("latin-1")) in bodies.STRUCTURED:
        return None
    hints, _ = bodies.hints_in(query), bodies.flag(query, "resample")
    return Shape(sample_format(hints.format or "cf32"), hints.band) if bodies.flag(query, "cut") else None


def lone_burst_shape(scope: Scope) -> Shape | None:
    """How to read the body, if the request says that it is the raw samples of one cut burst."""
    for name, value in scope["headers"]:
        if name == b"content-type":
            return _cut_shape(scope["query_string"], value)
    return _cut_shape(scope["query_string"], b"")


def is_lone_burst(first: Message) -> bool:
    """Whether the first part of such a body is all of it, and is as it says."""
    body = first.get("body", b"")
    return 0 < len(body) <= SMALL_BYTES and not first.get("more_body") and not body.startswith(npy.MAGIC)


async def _heard(request: Request, model: Model, allowance: Allowance, keep: bool) -> AsyncIterator[Heard]:
    """The request's bursts, a batch at a time. With `keep`, each comes with its raw samples."""
    query = _query(request.scope["query_string"])
    contents, small = await bodies.read_contents(request, query, allowance)
    resample = bodies.flag(query, "resample")
    parts: Iterator[Heard] = chain.from_iterable(heard_in(own, model.bundle, resample, keep) for own in contents)
    async for heard in bodies.stepped(parts, small, lambda own: len(own.batch.records)):
        yield heard


async def classify(watch: Watch, request: Request) -> Json:
    """Say which known emitter sent each burst, or that it is unknown."""
    source = _query(request.scope["query_string"]).get("source")
    records: list[Record] = []
    with watch.model as model, Allowance() as allowance:
        model.require_room()
        if source is None:
            async for heard in _heard(request, model, allowance, keep=False):
                await model.submit(heard.batch)
                records += heard.batch.records
            return Json({"decisions": records})
        source = checked_name(source)
        # Read to the end first, so that a request that turns out bad leaves nothing in the history.
        for heard in [heard async for heard in _heard(request, model, allowance, keep=True)]:
            for record in heard.batch.records:
                record["time"] = time.time()
            await watch.deliver(source, heard)
            records += heard.batch.records
    return Json({"decisions": records})


def routes(watch: Watch) -> APIRouter:
    router = APIRouter()

    @router.post("/classify", response_model=Decisions, openapi_extra=bodies.openapi(), description=classify.__doc__)
    async def classify_bursts(request: Request) -> Json:
        return await classify(watch, request)

    @router.post("/emitters", status_code=201, openapi_extra=bodies.openapi("source"))
    async def enrol_from_samples(request: Request, name: str) -> dict[str, str]:
        """Enrol an emitter from bursts, sent as for `/classify`."""
        with watch.model as model, Allowance() as allowance:
            parts = [heard async for heard in _heard(request, model, allowance, keep=True)]
        if not parts:
            raise InputError("no bursts were found")
        async with watch.roster.lock:
            model = watch.model
            heard = Heard.join(parts).for_model(Assignment.of(model.bundle))
            features = np.array(await model.submit(heard.batch, counted=False))
            return {"name": watch.roster.enrol(model, name, features, heard.examples)}

    return router
