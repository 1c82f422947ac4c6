"""Routes for known emitters' example bursts, and for retraining from them."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from ..runtime.errors import NotFoundError
from ..service import Service
from .preview import preview
from .schemas import Json
from .state import BINARY, BundleName, download
from .training_folder import TOP, as_sigmf, folder_name, training_folder

NONE_KEPT = "none of this emitter's bursts is kept yet"

Epochs = Annotated[int | None, Query(ge=1, le=1000, description="As for `train`")]


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/emitters/{name:path}/preview")
    async def emitter_preview(name: str) -> Json:
        """The envelope and the spectrum of an emitter's latest example."""
        emitter, latest, count = service.latest_example(name)
        if not count:
            raise NotFoundError(NONE_KEPT)
        return Json({"name": emitter.name, "id": emitter.id, **preview(latest, count)})

    @router.get("/emitters/{name:path}/examples", response_class=Response, responses={200: BINARY})
    async def emitter_examples(name: str) -> Response:
        """An emitter's example bursts as a SigMF archive."""
        emitter, bursts = service.examples(name)
        if not bursts:
            raise NotFoundError(NONE_KEPT)
        archive = await asyncio.to_thread(as_sigmf, folder_name(emitter.name, set()), bursts)
        return download(archive, f"emitter-{emitter.id}.sigmf")

    @router.get("/examples", response_class=Response, responses={200: BINARY})
    async def examples() -> Response:
        """All emitters' example bursts, as a tar of a folder that `train` takes."""
        headers = {"Content-Disposition": f'attachment; filename="{TOP}.tar"'}
        return StreamingResponse(training_folder(service.all_examples()), 200, headers, "application/octet-stream")

    @router.post("/retrain", status_code=202)
    async def retrain(name: BundleName = None, epochs: Epochs = None) -> Json:
        """Retrain from the example bursts in the background, and swap the new model in if it does better."""
        service.retrain(name, epochs)
        return Json(service.retraining(), 202)

    @router.get("/retrain")
    async def retraining() -> Json:
        """The `state` of the latest retraining, and both models' figures on the held-out bursts."""
        return Json(service.retraining())

    return router
