"""The FastAPI application."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..runtime.server import run
from ..service import Service
from ..settings import Settings
from . import classify, history, problems, schemas, state, unknowns
from .access import Access
from .quick_classify import QuickClassify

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


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"]["schemas"] |= schemas.components()
        return description


def create_app(service: Service, token: str | None) -> ASGIApp:
    app = _Api(title="emitterwatch", version=version("emitterwatch"), responses=schemas.PROBLEMS, redoc_url=None)
    for routes in (classify.routes, state.health_routes, history.routes, state.model_routes, unknowns.routes):
        app.include_router(routes(service))

    async def page(request: Request) -> Response:
        name, kind = _PAGE_FILES[request.scope["route"].path]
        return Response((PAGE / name).read_bytes(), 200, _PAGE_HEADERS, kind)

    for path in _PAGE_FILES:
        app.get(path, include_in_schema=False)(page)

    async def problem(_: Request, error: Exception) -> Response:
        return problems.answer(error, service.metrics)

    for kind in problems.EXPECTED:
        app.add_exception_handler(kind, problem)
    app.add_middleware(_SmallBodies)
    return Access(QuickClassify(app, service), token)


def serve(settings: Settings) -> None:
    token, service = settings.access_token(), Service(settings)
    run(settings, service, create_app(service, token))
