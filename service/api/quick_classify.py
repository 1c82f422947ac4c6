"""The quick path for POST /classify, the busiest route.

It has no dependencies to solve, and FastAPI's routing would cost more than the route does. A request that holds the
raw samples of one cut burst also goes to the batcher as it is.
"""

from functools import lru_cache

from msgspec import json
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...signals.formats import npy
from ...signals.formats.samples import sample_format
from ..inference.batcher import RawFormat
from ..service import Service
from . import bodies, problems
from .allowance import SMALL_BYTES
from .classify import classify, parsed_query


class QuickClassify:
    """An ASGI application that passes every other request on to `app`."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] != "/classify" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        try:
            if format := _raw_format(scope["query_string"], dict(scope["headers"]).get(b"content-type", b"")):
                first = await receive()
                body = first.get("body", b"")
                if 0 < len(body) <= SMALL_BYTES and not first.get("more_body") and not body.startswith(npy.MAGIC):
                    decision = await self._service.decide_raw(body, format)
                    return await _send_json(send, b'{"decisions":[%s]}' % json.encode(decision))
                receive = _again(first, receive)
            response = await classify(self._service, Request(scope, receive))
        except problems.EXPECTED as error:
            response = problems.answer(error, self._service.metrics)
        await response(scope, receive, send)


@lru_cache(64)
def _raw_format(query_string: bytes, content_type: bytes) -> RawFormat | None:
    """How to read the body, if the request says that it is the raw samples of one cut burst."""
    query = parsed_query(query_string)
    if "source" in query or bodies.media_type(content_type.decode("latin-1")) in bodies.STRUCTURED:
        return None
    hints, *_ = bodies.hints_in(query), bodies.flag(query, "resample"), bodies.flag(query, "together")
    return RawFormat(sample_format(hints.format or "cf32"), hints.band) if bodies.flag(query, "cut") else None


def _again(first: Message, receive: Receive) -> Receive:
    unread = [first]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


async def _send_json(send: Send, body: bytes) -> None:
    headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})
