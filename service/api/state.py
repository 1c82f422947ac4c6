"""Routes that show and change the service's state."""

import asyncio
import io
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from ...models.bundle import Bundle
from ..service import Service
from ..store.edits import KEPT
from .allowance import Allowance
from .schemas import Json, Merge, Name, Named

MAX_BUNDLE_BYTES = 256 << 20
BundleName = Annotated[str | None, Query(description="One of `bundles` in `/model`. The default is the first")]
BINARY = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


def download(content: bytes, name: str) -> Response:
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, "application/octet-stream")


def health_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
    async def ready() -> dict[str, str]:
        """Ready means that `/classify` would answer. A silent source shows in `/sources`."""
        if not service.ready:
            raise HTTPException(503, "the inference worker is starting")
        return {"status": "ready"}

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @router.get("/sources")
    async def sources() -> Json:
        return Json({"sources": service.sources()})

    return router


def model_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/model")
    async def model(name: BundleName = None) -> Json:
        return Json(service.model(name))

    @router.put("/model", openapi_extra={"requestBody": BINARY})
    async def swap_model(request: Request, name: BundleName = None) -> Json:
        """Swap the bundle without dropping a burst. A bad one is refused, and the old one stays."""
        with Allowance() as allowance:
            body = await allowance.read(request, MAX_BUNDLE_BYTES)
            await service.swap(await asyncio.to_thread(Bundle.read, io.BytesIO(body), MAX_BUNDLE_BYTES), name)
        return Json(service.model(name))

    @router.get("/model/bundle", response_class=Response, responses={200: BINARY})
    async def export_model(name: BundleName = None) -> Response:
        """The model with this service's gallery."""
        return download(service.bundle(name).to_bytes(), "emitterwatch.bundle")

    @router.post("/baseline/end")
    async def end_baseline() -> Json:
        """From now on every new group alerts, wherever in the band it is."""
        await service.end_baseline()
        return Json(service.model())

    @router.get("/emitters")
    async def emitters() -> Json:
        """The known emitters, the `inactive` ones that do not fit this model, and the `removed` ones."""
        return Json(service.emitters())

    @router.post("/mismatches/{claimed_id:path}/dismiss", status_code=204)
    async def dismiss_mismatch(claimed_id: str) -> None:
        """Take an id off the list of mismatches, until its next one. Whose it is, is learnt afresh."""
        service.dismiss_mismatch(claimed_id)

    @router.patch("/emitters/{name:path}")
    async def rename(name: str, new: Name) -> Named:
        """An emitter may be given by its id instead of its name, here and below."""
        return Named.of(await service.rename(name, new.name))

    @router.delete("/emitters/{name:path}")
    async def remove(name: str) -> Named:
        return Named.of(await service.remove(name))

    @router.post("/emitters/{name:path}/restore")
    async def restore(name: str) -> Named:
        """Take back a removal."""
        return Named.of(await service.restore(name))

    @router.post("/emitters/{name:path}/merge")
    async def merge(name: str, merge: Merge) -> Named:
        """Make two emitters one, which keeps the templates and the history of both."""
        return Named.of(await service.merge(name, merge.into))

    @router.get("/edits")
    async def edits(limit: Annotated[int, Query(ge=1, le=KEPT)] = 100) -> Json:
        """The latest corrections, newest first."""
        return Json({"edits": service.edits(limit)})

    @router.post("/edits/{edit}/undo")
    async def undo(edit: Annotated[int, Path(ge=0, lt=2**63)]) -> Json:
        """Take a correction back."""
        return Json(await service.undo(edit))

    return router
