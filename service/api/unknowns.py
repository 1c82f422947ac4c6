"""Routes for the groups of unknown bursts."""

from math import isnan
from typing import Annotated

from fastapi import APIRouter, Path, Response
from msgspec.structs import replace

from ...signals.formats.sigmf_writer import sigmf_archive
from ..runtime.errors import NotFoundError
from ..service import Service
from .preview import preview
from .schemas import GroupName, Json, Named
from .state import BINARY, download

Id = Annotated[int, Path(ge=0, lt=2**63)]


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/unknowns")
    async def unknowns() -> Json:
        """Groups of unknown bursts: alerting ones first, then the largest."""
        return Json({"groups": service.groups()})

    @router.get("/unknowns/{group_id}")
    async def unknown(group_id: Id) -> Json:
        """One group, with the envelope and the spectrum of its latest example."""
        summary, examples = service.group(group_id)
        return Json({**summary, **preview(examples, len(examples))})

    @router.get("/unknowns/{group_id}/examples", response_class=Response, responses={200: BINARY})
    async def examples(group_id: Id) -> Response:
        """The group's example bursts as a SigMF archive."""
        summary, examples = service.group(group_id)
        if not examples:
            raise NotFoundError("this group has no saved examples")
        band, name = examples[-1].band, f"unknown-{group_id}"
        usual = {
            "snr_db": summary["snr_db"] or 0.0,
            "carrier": (summary["carrier_offset_hz"] or 0) / (band.rate_hz or 1),
        }
        bursts = [replace(burst, **usual) if isnan(burst.snr_db) else burst for burst in examples]
        return download(sigmf_archive(name, bursts), f"{name}.sigmf")

    @router.post("/unknowns/{group_id}/enrol")
    async def enrol(group_id: Id, new: GroupName) -> Named:
        """Name a group, or merge it into an emitter. Its emitter is known from the next burst on."""
        return Named.of(await service.enrol_group(new.name, group_id, new.merge))

    @router.post("/unknowns/{group_id}/dismiss")
    async def dismiss(group_id: Id) -> Json:
        """End a group's alert. It goes on collecting its bursts, silently."""
        return Json(service.dismiss(group_id))

    return router
