"""Who may ask: a token where one is set, and never a web page from another origin."""

import base64
import binascii
import secrets

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..settings import is_loopback

OPEN_PATHS = ("/healthz", "/readyz")


class Access:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, (token or "").encode()
        self._local_host = b""  # the last Host header found to be loopback, to spare parsing it again

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" and scope["path"] not in OPEN_PATHS else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        host, origin, site = headers.get(b"host", b""), headers.get(b"origin"), headers.get(b"sec-fetch-site")
        # A link from elsewhere may open a page, which its author cannot read.
        opening = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        foreign = site not in (b"same-origin", b"none") if site else origin and origin.partition(b"://")[2] != host
        if foreign and not opening:
            return JSONResponse({"detail": "requests from pages of another origin are refused"}, 403)
        if self._token:
            if secrets.compare_digest(_presented(headers.get(b"authorization", b"")), self._token):
                return None
            detail = "send the token as `Authorization: Bearer`; in a browser, give it as the password"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="emitterwatch"'})
        if host != self._local_host:
            # Another site's name can be made to resolve to 127.0.0.1, which would make its pages same-origin.
            name = host[1:].partition(b"]")[0] if host.startswith(b"[") else host.partition(b":")[0]
            if not is_loopback(name.decode("latin-1")):
                return JSONResponse({"detail": "without a token, the Host must be localhost or 127.0.0.1"}, 403)
            self._local_host = host
        return None


def _presented(authorization: bytes) -> bytes:
    scheme, _, value = authorization.partition(b" ")
    if scheme.lower() != b"basic":
        return value.strip() if scheme.lower() == b"bearer" else b""
    try:
        return base64.b64decode(value).partition(b":")[2]
    except binascii.Error:
        return b""
