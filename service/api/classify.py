"""Routes that take samples."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from functools import lru_cache
from itertools import chain
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request

from ...models.batch import Batch
from ...models.classifier import Together
from ...models.decisions import Decision
from ...models.modulation_results import bursts_to_describe, described
from ...models.scoring.gallery import checked_name
from ...models.sorter import Sorter
from ...signals.errors import InputError
from ..service import Service
from . import bodies
from .allowance import Allowance
from .schemas import Decisions, Json, Modulations, Named, answers


@lru_cache(64)
def parsed_query(text: bytes) -> Mapping[str, str]:
    return dict(parse_qsl(text.decode("latin-1")))


async def _files(request: Request, sorter: Sorter, allowance: Allowance) -> AsyncIterator[tuple[int, Batch]]:
    """The request's bursts, a batch at a time, each with the number of its file."""
    query = parsed_query(request.scope["query_string"])
    contents, small = await bodies.read_contents(request, query, allowance)
    bodies.flag(query, "resample")  # still accepted; every rate that covers the bursts is converted
    parts = ((n, sorter.trimmed(batch)) for n, content in enumerate(contents) for batch in sorter.batches(content))
    async for part in bodies.stepped(parts, small, lambda part: len(part[1].bursts)):
        yield part


async def _batches(request: Request, sorter: Sorter, allowance: Allowance) -> list[Batch]:
    return [batch async for _, batch in _files(request, sorter, allowance)]


async def classify(service: Service, request: Request) -> Json:
    """Say which known emitter sent each burst, or that it is unknown."""
    query = parsed_query(request.scope["query_string"])
    source, together = query.get("source"), bodies.flag(query, "together")
    if together and source is not None:
        raise InputError("give `together` or `source`, not both: a source's bursts are pooled in their tracks")
    decisions: list[Decision] = []
    with service.pipeline as pipeline, Allowance() as allowance:
        pipeline.require_room()
        if source is None:
            files = defaultdict[int, Together](Together)
            async for file, batch in _files(request, pipeline.sorter, allowance):
                if together:
                    files[file].add(batch, await pipeline.decide(batch))
                else:
                    decisions += (await pipeline.decide(batch)).decisions
            decisions += [decision for file in files.values() for decision in file.decide(pipeline.galleries)]
            return Json(Decisions(decisions))
        source = checked_name(source)
        # Read to the end first, so that a request that turns out bad leaves nothing in the history.
        for batch in await _batches(request, pipeline.sorter, allowance):
            for burst in batch.bursts:
                burst.began_at = burst.found_at = time.time()
            decisions += await service.deliver(source, batch)
    return Json(Decisions(decisions))


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post(
        "/classify", responses=answers(Decisions), openapi_extra=bodies.openapi(), description=classify.__doc__
    )
    async def classify_bursts(request: Request) -> Json:
        return await classify(service, request)

    @router.post(
        "/modulation", responses=answers(Modulations), openapi_extra=bodies.openapi("resample", "source", "together")
    )
    async def modulation(request: Request) -> Json:
        """Say each burst's modulation, symbol rate and carrier. The rate of a recording defaults to the model's."""
        service.require_room_for_modulation()
        results, watch = [], service.bundle().sorter.watch
        with Allowance() as allowance:
            contents, small = await bodies.read_contents(request, request.query_params, allowance)
            parts = chain.from_iterable(bursts_to_describe(content, watch) for content in contents)
            async for part in bodies.stepped(parts, small, lambda part: len(part.bursts)):
                results += described(part, await service.modulation(part.bursts))
        return Json(Modulations(results))

    @router.post("/emitters", status_code=201, openapi_extra=bodies.openapi("source", "together"))
    async def enrol_from_samples(request: Request, name: str, add: bool = False) -> Named:
        """Enrol an emitter from bursts, sent as for `/classify`. With `add`, an existing one gains them."""
        with Allowance() as allowance:
            parts = await _batches(request, service.pipeline.sorter, allowance)
        if not parts:
            raise InputError("no bursts were found")
        return Named.of(await service.enrol_bursts(name, parts, add))

    return router
