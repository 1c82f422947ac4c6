"""Routes that show and change the service's state."""

import asyncio
import io
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...models.bundle import Bundle
from ...models.tracking.group import Group
from ...signals.arrays import decibels, power
from ...signals.formats.sigmf_writer import sigmf_archive
from ..ledger import group_summary, utc
from ..store.database import group_owner
from ..watch import Watch
from .allowance import Allowance
from .schemas import History, Name

MAX_BUNDLE_BYTES = 256 << 20
MAX_PAGE = 100_000
PREVIEW_POINTS = 256

Id = Annotated[int, Path(ge=0, lt=2**63)]
_BINARY = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


def _download(content: bytes, name: str) -> Response:
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, "application/octet-stream")


def health_routes(watch: Watch) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
    async def ready() -> dict[str, str]:
        """Ready means that `/classify` would answer. A silent source shows in `/sources`."""
        if not watch.model.ready:
            raise HTTPException(503, "the inference worker is starting")
        return {"status": "ready"}

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(generate_latest(watch.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/sources")
    async def sources() -> dict[str, Any]:
        return {"sources": watch.sources()}

    return router


def history_routes(watch: Watch) -> APIRouter:
    router = APIRouter()

    @router.get("/decisions", response_model=History)
    async def decisions(
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000,
        before: Annotated[int | None, Query(ge=1, lt=2**63, description="Only ids below this")] = None,
        since: Annotated[datetime | None, Query(description="UTC unless it has an offset")] = None,
        source: str | None = None,
        decision: Literal["known", "unknown", "undecided"] | None = None,
        emitter: str | None = None,
        group: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
        mismatch: Annotated[bool, Query(description="Only mismatches")] = False,
    ) -> Response:
        """Decisions from the sources, newest first."""
        since_s = since.replace(tzinfo=since.tzinfo or UTC).timestamp() if since else None
        equal = {
            "source": source,
            "decision": decision,
            "emitter": emitter,
            "group": group,
            "mismatch": mismatch or None,
        }
        rows = watch.store.decisions(limit, before, since_s, **equal)
        more = b"%d" % rows[-1][0] if len(rows) == limit else b"null"
        body = b'{"decisions":[%s],"next_before":%s}' % (b",".join([text for _, text in rows]), more)
        return Response(body, media_type="application/json")

    @router.get("/events", response_class=StreamingResponse)
    async def events(waterfall: bool = False) -> StreamingResponse:
        """Server-sent `decision` and `alert` events, and `waterfall` rows if asked for."""
        stream = watch.events.subscribe(["decision", "alert", *["waterfall"] * waterfall])
        return StreamingResponse(stream, 200, {"Cache-Control": "no-store"}, "text/event-stream")

    return router


def model_routes(watch: Watch) -> APIRouter:
    router = APIRouter()

    def current() -> Bundle:
        return replace(watch.model.bundle, gallery=watch.model.gallery)

    def require_emitter(name: str) -> None:
        if name not in watch.model.gallery.names:
            raise HTTPException(404, "there is no such emitter")

    @router.get("/model")
    async def model() -> dict[str, Any]:
        return {**current().summary(), "device": watch.model.device}

    @router.put("/model", openapi_extra={"requestBody": _BINARY})
    async def swap_model(request: Request) -> dict[str, Any]:
        """Swap the bundle without dropping a burst. A bad one is refused, and the old one stays."""
        with Allowance() as allowance:
            body = await allowance.read(request, MAX_BUNDLE_BYTES)
            await watch.swap(await asyncio.to_thread(Bundle.read, io.BytesIO(body), MAX_BUNDLE_BYTES))
        return await model()

    @router.get("/model/bundle", response_class=Response, responses={200: _BINARY})
    async def export_model() -> Response:
        """The model with this service's gallery."""
        return _download(current().to_bytes(), "emitterwatch.bundle")

    @router.get("/emitters")
    async def emitters() -> dict[str, Any]:
        summaries = watch.ledger.follower.summaries(watch.model.gallery, time.time())
        identities = watch.ledger.identities
        return {
            "emitters": [{**own, "last_seen": own["last_seen"] and utc(own["last_seen"])} for own in summaries],
            "enrolled_ids": identities.enrolled(),
            "mismatched_ids": identities.mismatched(time.time()),
        }

    @router.patch("/emitters/{name:path}")
    async def rename(name: str, new: Name) -> Name:
        async with watch.roster.lock:
            require_emitter(name)
            watch.roster.rename(watch.model, name, new.name)
        return Name(name=new.name.strip())

    @router.delete("/emitters/{name:path}", status_code=204)
    async def remove(name: str) -> None:
        async with watch.roster.lock:
            require_emitter(name)
            watch.roster.rename(watch.model, name, None)

    return router


def unknown_routes(watch: Watch) -> APIRouter:
    router = APIRouter()

    def find(group_id: int) -> Group:
        if group_id not in watch.ledger.tracker.groups:
            raise HTTPException(404, "there is no such group")
        return watch.ledger.tracker.groups[group_id]

    @router.get("/unknowns")
    async def unknowns() -> dict[str, Any]:
        """Groups of unknown bursts: alerting ones first, then the largest."""
        groups = sorted(watch.ledger.tracker.groups.values(), key=lambda g: (g.state != "alerting", -g.bursts))
        return {"groups": [group_summary(group) for group in groups]}

    @router.get("/unknowns/{group_id}")
    async def unknown(group_id: Id) -> dict[str, Any]:
        """One group, with the envelope and the spectrum of its latest example."""
        summary, examples = group_summary(find(group_id)), watch.store.examples(group_owner(group_id))
        samples = np.pad(examples[-1].samples if examples else np.zeros(0, np.complex64), (0, PREVIEW_POINTS))
        whole = samples[: len(samples) // PREVIEW_POINTS * PREVIEW_POINTS]
        envelope = np.abs(whole[: max(PREVIEW_POINTS, len(whole) - PREVIEW_POINTS)]).reshape(PREVIEW_POINTS, -1)
        spectra = power(np.fft.fft(whole.reshape(-1, PREVIEW_POINTS) * np.hanning(PREVIEW_POINTS)))
        spectrum = np.fft.fftshift(spectra.mean(axis=0))
        return {
            **summary,
            "examples": len(examples),
            "waveform": envelope.max(axis=1).tolist(),
            "spectrum_db": decibels(spectrum / (spectrum.max() + 1e-30)).round(1).tolist(),
        }

    @router.get("/unknowns/{group_id}/examples", response_class=Response, responses={200: _BINARY})
    async def examples(group_id: Id) -> Response:
        """The group's example bursts as a SigMF archive."""
        name = f"unknown-{group_id}"
        group, band = find(group_id), watch.model.bundle.band
        measured = {"snr_db": group.snr_db or 0.0, "carrier": (group.carrier_offset_hz or 0.0) / (band.rate_hz or 1)}
        bursts = [
            msgspec.structs.replace(example.burst(), **measured)
            for example in watch.store.examples(group_owner(group_id))
        ]
        if not bursts:
            raise HTTPException(404, "this group has no saved examples")
        return _download(sigmf_archive(name, bursts, band), f"{name}.sigmf")

    @router.post("/unknowns/{group_id}/enrol")
    async def enrol(group_id: Id, new: Name) -> Name:
        """Name a group. Its emitter is known from the next burst on."""
        async with watch.roster.lock:
            group = find(group_id)
            return Name(name=watch.roster.enrol(watch.model, new.name, np.array(group.features), group))

    @router.post("/unknowns/{group_id}/dismiss")
    async def dismiss(group_id: Id) -> dict[str, Any]:
        """End a group's alert. It goes on collecting its bursts, silently."""
        group = find(group_id)
        with watch.store.transaction():
            watch.store.save_group(replace(group, state="dismissed"))
        group.state = "dismissed"
        return group_summary(group)

    return router
