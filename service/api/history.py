"""Routes that show what the sources have heard."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct, json
from sse_starlette import EventSourceResponse

from ...models.decisions import LiveDecision, Verdict
from ...signals.errors import InputError
from ...signals.formats.tables import csv_lines
from ..outputs.events import NOTICES
from ..service import Service
from .schemas import History, Json, answers

MAX_PAGE = 100_000
TIMELINE_POINTS = 2000
CSV_LINES_AT_ONCE = 200

Time = Annotated[datetime | None, Query(description="UTC unless it has an offset")]
EmitterName = Annotated[str | None, Query(description="Its present name, or its id")]
GroupId = Annotated[int | None, Query(ge=0, lt=2**63)]


class Point(Struct):
    """What a timeline shows of a decision."""

    time: str
    frequency_hz: float | None = None
    carrier_offset_hz: float | None = None
    snr_db: float | None = None
    outlier_score: float | None = None
    claimed_id: str | None = None


_POINT = json.Decoder(Point)


def _seconds(time: datetime | None) -> float | None:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else None


def _csv(rows: list[tuple[int, bytes]]) -> Iterator[str]:
    columns = dict.fromkeys(("id", "time", "source", "decision", "emitter", "group", *LiveDecision.__struct_fields__))
    lines = csv_lines((json.decode(text) for _, text in rows), list(columns))
    yield "\ufeff"  # without which Excel misreads names that are not ASCII
    while part := "".join(islice(lines, CSV_LINES_AT_ONCE)):
        yield part


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    json_or_csv = answers(History)
    json_or_csv[200]["content"]["text/csv"] = {"schema": {"type": "string"}}

    @router.get("/decisions", responses=json_or_csv)
    async def decisions(
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000,
        before: Annotated[int | None, Query(ge=1, lt=2**63, description="Only ids below this")] = None,
        since: Time = None,
        until: Annotated[datetime | None, Query(description="Only those recorded before this")] = None,
        source: str | None = None,
        decision: Verdict | None = None,
        emitter: EmitterName = None,
        group: GroupId = None,
        mismatch: Annotated[bool, Query(description="Only mismatches")] = False,
        format: Literal["json", "csv"] = "json",
    ) -> Response:
        """Decisions from the sources, newest first."""
        if (until_s := _seconds(until)) is not None:
            too_late = service.timeline().first_id(until_s)
            before = min(before or too_late, too_late)
        equal = {
            "source": source,
            "decision": decision,
            "emitter": emitter,
            "group": group,
            "mismatch": mismatch or None,
        }
        rows = service.decisions(limit, before, _seconds(since), **equal)
        if format == "csv":
            headers = {"Content-Disposition": 'attachment; filename="decisions.csv"'}
            return StreamingResponse(_csv(rows), 200, headers, "text/csv")
        more = b"%d" % rows[-1][0] if len(rows) == limit else b"null"
        body = b'{"decisions":[%s],"next_before":%s}' % (b",".join([text for _, text in rows]), more)
        return Response(body, media_type="application/json")

    @router.get("/timeline")
    async def timeline(emitter: EmitterName = None, group: GroupId = None, since: Time = None) -> Json:
        """One emitter's or group's bursts, oldest first. Of a long history, each of the `points` stands for `every`."""
        if bool(emitter) == (group is not None):
            raise InputError("give either an emitter or a group")
        emitter_ids, group_ids = service.parts_of(emitter) if emitter else ([], [group or 0])
        every, records = service.timeline().sample(emitter_ids, group_ids, _seconds(since) or 0, TIMELINE_POINTS)
        return Json({"every": every, "points": list(map(_POINT.decode, records))})

    @router.get("/events", response_class=EventSourceResponse)
    async def events(waterfall: bool = False) -> EventSourceResponse:
        """Server-sent `decision` and `alert` events, and `waterfall` rows if asked for."""
        return EventSourceResponse(
            service.events(["decision", "alert", *NOTICES, *["waterfall"] * waterfall]), sep="\n"
        )

    return router
