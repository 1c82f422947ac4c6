"""The route that says what kind of signal a burst is."""

from itertools import chain

from fastapi import APIRouter, Request

from ...models.modulation_results import bursts_to_describe, described
from ..watch import Watch
from . import bodies
from .allowance import Allowance
from .schemas import Json, Modulations


def routes(watch: Watch) -> APIRouter:
    router = APIRouter()

    @router.post("/modulation", response_model=Modulations, openapi_extra=bodies.openapi("resample", "source"))
    async def modulation(request: Request) -> Json:
        """Say each burst's modulation, symbol rate and carrier. The rate of a recording defaults to the model's."""
        watch.analyst.require_room()
        records, band = [], watch.model.bundle.band
        with Allowance() as allowance:
            contents, small = await bodies.read_contents(request, request.query_params, allowance)
            parts = chain.from_iterable(bursts_to_describe(content, band) for content in contents)
            async for part in bodies.stepped(parts, small, lambda own: len(own.bursts)):
                records += described(part, await watch.analyst.analyse([burst.body for burst in part.bursts]))
        return Json({"decisions": records})

    return router
