"""The FastAPI application."""

from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..runtime.server import run
from ..service import Service
from ..settings import Settings
from . import classify, history, learning, problems, schemas, state, unknowns
from .access import Access
from .quick_classify import QuickClassify

MAX_FORM_BYTES = 1 << 16  # the small JSON bodies that FastAPI reads whole
PAGE = Path(__file__).parent.parent / "page"
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade would mix old modules with new
}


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


class _Access(Access):
    """The page says by itself that its token is refused. A challenge would raise a password box at every poll."""

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        if (refusal := super()._refusal(scope)) and (b"x-requested-with", b"emitterwatch") in scope["headers"]:
            del refusal.headers["WWW-Authenticate"]
        return refusal


async def _page_file(file: Path, _: Request) -> Response:
    return Response(file.read_bytes(), 200, _PAGE_HEADERS, _MEDIA_TYPES[file.suffix])


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"]["schemas"] |= schemas.components()
        return description


def create_app(service: Service, token: str | None) -> ASGIApp:
    app = _Api(title="emitterwatch", version=version("emitterwatch"), responses=schemas.PROBLEMS, redoc_url=None)
    parts = classify.routes, state.health_routes, history.routes, state.model_routes, unknowns.routes, learning.routes
    for routes in parts:
        app.include_router(routes(service))

    for file in PAGE.iterdir():
        if file.suffix in _MEDIA_TYPES:
            path = "/" if file.name == "index.html" else f"/{file.name}"
            app.add_route(path, partial(_page_file, file), include_in_schema=False)

    async def problem(_: Request, error: Exception) -> Response:
        return problems.answer(error, service.metrics)

    for kind in problems.EXPECTED:
        app.add_exception_handler(kind, problem)
    app.add_middleware(_SmallBodies)
    return _Access(QuickClassify(app, service), token)


def serve(settings: Settings) -> None:
    token, service = settings.access_token(), Service(settings)
    run(settings, service, create_app(service, token))
