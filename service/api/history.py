"""Routes that show what the sources have heard."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from sse_starlette import EventSourceResponse

from ...models.decisions import Verdict
from ..service import Service
from .schemas import History, answers

MAX_PAGE = 100_000


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/decisions", responses=answers(History))
    async def decisions(
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000,
        before: Annotated[int | None, Query(ge=1, lt=2**63, description="Only ids below this")] = None,
        since: Annotated[datetime | None, Query(description="UTC unless it has an offset")] = None,
        source: str | None = None,
        decision: Verdict | None = None,
        emitter: Annotated[str | None, Query(description="Its present name, or its id")] = None,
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
        rows = service.decisions(limit, before, since_s, **equal)
        more = b"%d" % rows[-1][0] if len(rows) == limit else b"null"
        body = b'{"decisions":[%s],"next_before":%s}' % (b",".join([text for _, text in rows]), more)
        return Response(body, media_type="application/json")

    @router.get("/events", response_class=EventSourceResponse)
    async def events(waterfall: bool = False) -> EventSourceResponse:
        """Server-sent `decision` and `alert` events, and `waterfall` rows if asked for."""
        return EventSourceResponse(service.events(["decision", "alert", *["waterfall"] * waterfall]), sep="\n")

    return router
