"""Running coroutines side by side, so that none outlives its caller."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

Job = Coroutine[Any, Any, Any]


async def together(*jobs: Job) -> None:
    """Run the jobs until the first ends, and raise what it raised."""
    await _wait(jobs, asyncio.FIRST_COMPLETED)


async def all_of(jobs: Iterable[Job]) -> None:
    """Run the jobs until all have ended or one fails, and raise what it raised."""
    await _wait(jobs, asyncio.FIRST_EXCEPTION)


async def _wait(jobs: Iterable[Job], until: str) -> None:
    if not (tasks := [asyncio.create_task(job) for job in jobs]):
        return
    try:
        done, _ = await asyncio.wait(tasks, return_when=until)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        if task.cancelled():  # the NATS client cancels what waits on a connection that has closed
            raise ConnectionAbortedError("the connection closed")
        task.result()
