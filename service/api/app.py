"""The FastAPI application."""

import sqlite3
from importlib.metadata import version
from pathlib import Path

import orjson
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...signals.errors import InputError, TooLargeError
from ..inference.batcher import BusyError
from ..roster import ConflictError
from ..runtime.server import run
from ..runtime.supervisor import WorkerLostError
from ..settings import Settings
from ..watch import Watch
from . import classify, modulation, state
from .access import Access
from .lone_bursts import LoneBursts
from .schemas import PROBLEMS, Json

MAX_FORM_BYTES = 1 << 16  # the small JSON bodies that FastAPI reads whole
PAGE = Path(__file__).parent.parent / "page"
_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}
_PROBLEMS: list[tuple[type[Exception], int, str | None]] = [
    (TooLargeError, 413, None),
    (ConflictError, 409, None),
    (InputError, 400, None),
    (ClientDisconnect, 400, "the connection closed before the body ended"),
    (BusyError, 429, "the service is at capacity; try again shortly"),
    (WorkerLostError, 503, "the inference worker is restarting; try again shortly"),
    (sqlite3.Error, 503, "the database cannot be written; is the disk full?"),
]
_EXPECTED = tuple(kind for kind, _, _ in _PROBLEMS)


class _SmallBodies:
    """Caps the bodies of routes that take a name. Routes that take samples or bundles apply their own limits."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def capped() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_FORM_BYTES:
                raise HTTPException(413, f"the body is over the limit of {MAX_FORM_BYTES >> 10} KiB")
            return message

        takes_name = scope.get("path", "").startswith(("/unknowns/", "/emitters/"))
        await self._app(scope, capped if takes_name else receive, send)


class _App(FastAPI):
    """Calls the busiest route directly. It has no dependencies to solve, and routing to it costs more than it does."""

    watch: Watch
    lone_bursts: LoneBursts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/classify" or scope["method"] != "POST":
            return await super().__call__(scope, receive, send)
        try:
            if shape := classify.lone_burst_shape(scope):
                first = await receive()
                if classify.is_lone_burst(first):
                    record = await self.lone_bursts.submit(scope["query_string"], shape, first["body"])
                    return await _send_json(send, b'{"decisions":[%s]}' % orjson.dumps(record))
                receive = _again(first, receive)
            response = await classify.classify(self.watch, Request(scope, receive))
        except _EXPECTED as error:
            response = _problem(self.watch, error)
        await response(scope, receive, send)


def _again(first: Message, receive: Receive) -> Receive:
    unread = [first]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


async def _send_json(send: Send, body: bytes) -> None:
    headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _problem(watch: Watch, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return Json({"detail": f"{'.'.join(map(ascii, first['loc']))}: {first['msg']}".replace("'", "")}, 422)
    status, detail = next((status, detail) for kind, status, detail in _PROBLEMS if isinstance(error, kind))
    if status >= 429:
        watch.metrics.refusals.inc()
    return Json({"detail": detail or str(error)}, status, {"Retry-After": "1"} if status >= 429 else None)


def create_app(watch: Watch, token: str | None) -> ASGIApp:
    app = _App(title="emitterwatch", version=version("emitterwatch"), responses=PROBLEMS, redoc_url=None)
    app.watch, app.lone_bursts = watch, LoneBursts(watch)
    for routes in (
        classify.routes,
        modulation.routes,
        state.health_routes,
        state.history_routes,
        state.model_routes,
        state.unknown_routes,
    ):
        app.include_router(routes(watch))

    async def page(request: Request) -> Response:
        name, kind = _PAGE_FILES[request.scope["route"].path]
        return Response((PAGE / name).read_bytes(), 200, _PAGE_HEADERS, kind)

    for path in _PAGE_FILES:
        app.get(path, include_in_schema=False)(page)

    async def problem(_: Request, error: Exception) -> Response:
        return _problem(watch, error)

    for kind in (RequestValidationError, *_EXPECTED):
        app.add_exception_handler(kind, problem)
    app.add_middleware(_SmallBodies)
    return Access(app, token)


def serve(settings: Settings) -> None:
    token, watch = settings.access_token(), Watch(settings)
    run(settings, watch, create_app(watch, token), watch.events.close)
