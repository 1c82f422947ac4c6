"""Closing connections whose clients are stuck, which uvicorn would keep for good."""

import asyncio
import time
from collections.abc import Collection
from typing import Any

CHECK_S = 1.0
STUCK_S = 30.0  # sending no request, or reading none of an answer
UPLOAD_S = 600.0
MAX_UNREAD_BYTES = 128 << 20  # over all clients


async def drop_stragglers(connections: Collection[Any]) -> None:
    """`connections` are uvicorn's HTTP protocols."""
    seen: dict[Any, tuple[Any, float]] = {}
    while True:
        await asyncio.sleep(CHECK_S)
        now, before, seen = time.monotonic(), seen, {}
        unread = {own: own.transport.get_write_buffer_size() for own in connections}
        excess = sum(unread.values()) - MAX_UNREAD_BYTES
        for own in sorted(unread, key=unread.__getitem__, reverse=True):
            cycle, state = own.cycle, (own.cycle, unread[own])
            since = before[own][1] if own in before and before[own][0] == state else now
            seen[own] = state, since
            if unread[own]:
                patience_s = 0.0 if excess > 0 else STUCK_S
            elif cycle is None or cycle.response_complete:
                patience_s = STUCK_S
            else:
                patience_s = UPLOAD_S if cycle.more_body else float("inf")
            if now - since > patience_s:
                own.transport.abort()
                excess -= unread[own]
