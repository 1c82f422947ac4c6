"""Reading bodies within a limit on the memory that all requests hold between them."""

import asyncio
import time
from typing import ClassVar

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from ...signals.errors import InputError, TooLargeError
from ..runtime.errors import BusyError

MAX_HELD_BYTES = 128 << 20  # over all requests
STALL_S = 10.0
SLOW_S = 2.0  # an upload that has taken longer gives way when others need its room
SMALL_BYTES = 1 << 16  # such a body is always taken, and is parsed without a thread


class Allowance:
    """A context around one request."""

    held = 0
    _uploading: ClassVar[dict["Allowance", asyncio.Timeout]] = {}  # those that wait for more of their body

    def __init__(self) -> None:
        self._own, self._began = 0, time.monotonic()

    def __enter__(self) -> "Allowance":
        return self

    def __exit__(self, *_: object) -> None:
        Allowance.held -= self._own

    async def read(self, request: Request, limit: int) -> bytes:
        too_large = f"the body is over the limit of {limit >> 20} MiB"
        if int(request.headers.get("content-length", 0)) > limit:
            raise TooLargeError(too_large)
        chunks: list[bytes] = []
        while True:
            # Arming a timer costs as much as the rest of a small request, and one that holds nothing needs none.
            message = await (self._more(request) if chunks else request.receive())
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(chunk := message.get("body", b""))
            self._own += len(chunk)
            Allowance.held += len(chunk)
            if self._own > limit:
                raise TooLargeError(too_large)
            if Allowance.held > max(MAX_HELD_BYTES, limit) and self._own > SMALL_BYTES and not self._make_room():
                raise BusyError
            if not message.get("more_body"):
                return b"".join(chunks)

    async def _more(self, request: Request) -> Message:
        try:
            async with asyncio.timeout(STALL_S) as Allowance._uploading[self]:
                return await request.receive()
        except TimeoutError:
            raise InputError("the body came too slowly") from None
        finally:
            del Allowance._uploading[self]

    def _make_room(self) -> bool:
        """End the largest slow upload that holds more than this request does."""
        slow = [own for own in Allowance._uploading if own._own > self._own and self._began - own._began > SLOW_S]
        if slow and not (timer := Allowance._uploading[max(slow, key=lambda own: own._own)]).expired():
            timer.reschedule(0)
        return bool(slow)
