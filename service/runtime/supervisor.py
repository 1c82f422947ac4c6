"""Keeping a worker process alive."""

import asyncio
import contextlib
import logging
import sys
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from msgspec.msgpack import Decoder
from prometheus_client import Counter

from .encoding import Message
from .errors import WorkerLostError
from .pipes import LENGTH, framed
from .stdin import inherited

STOP_S = 1.0
RESTART_S = 0.3  # between starts, at the least

log = logging.getLogger(__name__)


class Child:
    """A node's end of a worker's pipes."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self.exited = asyncio.create_task(process.wait())

    def send(self, message: object) -> None:
        if not self._input.is_closing():
            self._input.write(framed(message))

    async def drain(self) -> None:
        """Wait until the worker has nearly all that was sent. If it has gone, `receive` will say so."""
        with contextlib.suppress(OSError):
            await self._input.drain()

    async def receive(self, decoder: "Decoder[Message]") -> Message:
        try:
            (size,) = LENGTH.unpack(await self._output.readexactly(LENGTH.size))
            return decoder.decode(await self._output.readexactly(size))
        except (asyncio.IncompleteReadError, OSError) as error:
            raise WorkerLostError from error

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()

    async def stop(self) -> None:
        self._input.close()
        try:
            with contextlib.suppress(TimeoutError, OSError):
                await asyncio.wait_for(self._output.read(), STOP_S)
        finally:
            self.kill()
        await self.exited


async def supervise(module: str, session: Callable[[Child], Awaitable[None]], restarts: Counter) -> NoReturn:
    """Run `session` with one process of a module of the service after another, until this is cancelled.

    A process is replaced when its session ends, loses it, or times out waiting for it.
    """
    command = (sys.executable, "-P", "-m", f"{__name__.rsplit('.', 2)[0]}.{module}")
    pipe = asyncio.subprocess.PIPE
    while True:
        started = time.monotonic()
        try:
            # Its own session keeps a terminal's Ctrl-C for the parent, which then stops workers in order.
            child = Child(
                await asyncio.create_subprocess_exec(
                    *command, stdin=pipe, stdout=pipe, start_new_session=True, pass_fds=inherited()
                )
            )
            try:
                await session(child)
            finally:
                await child.stop()
        except (WorkerLostError, TimeoutError, OSError) as error:
            log.warning("a process of %s was lost (%s); starting another", module, type(error).__name__)
        restarts.inc()
        await asyncio.sleep(started + RESTART_S - time.monotonic())
