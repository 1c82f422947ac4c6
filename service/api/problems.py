"""Errors as HTTP answers."""

from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from ...signals.errors import InputError, TooLargeError
from ..outputs.metrics import Metrics
from ..runtime.errors import BusyError, ConflictError, NotFoundError, StoreError, WorkerLostError
from .schemas import Json

_PROBLEMS: list[tuple[type[Exception], int, str | None]] = [
    (TooLargeError, 413, None),
    (ConflictError, 409, None),
    (NotFoundError, 404, None),
    (InputError, 400, None),
    (ClientDisconnect, 400, "the connection closed before the body ended"),
    (BusyError, 429, "the service is at capacity; try again shortly"),
    (WorkerLostError, 503, "the inference worker is restarting; try again shortly"),
    (StoreError, 503, "the database cannot be written; is the disk full?"),
]
EXPECTED = (RequestValidationError, *(kind for kind, _, _ in _PROBLEMS))


def answer(error: Exception, metrics: Metrics) -> Json:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return Json({"detail": f"{'.'.join(map(ascii, first['loc']))}: {first['msg']}".replace("'", "")}, 422)
    status, detail = next((status, detail) for kind, status, detail in _PROBLEMS if isinstance(error, kind))
    if status >= 429:
        metrics.refusals.inc()
    return Json({"detail": detail or str(error)}, status, {"Retry-After": "1"} if status >= 429 else None)
