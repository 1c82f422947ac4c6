"""The service's end of a worker process."""

import asyncio
import contextlib
import sys

from .pipes import PREFIX, Message, unpack

STOP_S = 1.0


class WorkerLostError(Exception):
    """The worker died, or stopped answering."""


class Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout

    @staticmethod
    async def start(module: str) -> "Child":
        # Its own session keeps a terminal's Ctrl-C for the parent, which then stops workers in order.
        pipe = asyncio.subprocess.PIPE
        command = (sys.executable, "-P", "-m", f"emitterwatch.service.{module}")
        return Child(await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, start_new_session=True))

    def send(self, message: bytes) -> None:
        if not self._input.is_closing():
            self._input.write(message)

    async def drain(self) -> None:
        """Wait until the worker has nearly all that was sent. If it has gone, `receive` will say so."""
        with contextlib.suppress(OSError):
            await self._input.drain()

    async def receive(self) -> Message:
        try:
            (size,) = PREFIX.unpack(await self._output.readexactly(PREFIX.size))
            return unpack(await self._output.readexactly(size))
        except (asyncio.IncompleteReadError, OSError) as error:
            raise WorkerLostError from error

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()

    async def stop(self) -> None:
        self._input.close()
        try:
            await asyncio.wait_for(self._output.read(), STOP_S)
        except (TimeoutError, OSError):
            pass
        finally:
            self.kill()
        await self._process.wait()
