"""Starting and stopping a node and its HTTP server."""

import asyncio
import gc
import logging
import resource
import signal
import socket
from collections.abc import Coroutine, Iterable
from typing import Any, Protocol

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from ...signals.errors import InputError
from ..settings import NodeSettings
from .timeouts import Timeouts

MAX_DESCRIPTORS = 1 << 16

Job = Coroutine[Any, Any, Any]

log = logging.getLogger(__name__)


class Node(Protocol):
    async def start(self) -> None: ...

    def jobs(self) -> list[Job]:
        """They run until the node stops. If one fails, it stops."""
        ...

    async def stop(self) -> None: ...


def first_cause(error: BaseException) -> BaseException:
    """What a task group's first task to fail raised."""
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def end_all(jobs: list[asyncio.Task[Any]], grace_s: float = 3.0) -> None:
    """Cancel the jobs. A cancellation that meets a timeout can be lost, so then everything is cancelled again."""
    cancelled: Iterable[asyncio.Task[Any]] = jobs
    while not all(job.done() for job in jobs):
        for task in cancelled:
            task.cancel()
        await asyncio.wait(jobs, timeout=grace_s)
        cancelled = asyncio.all_tasks() - {asyncio.current_task()}


def _listen(settings: NodeSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {settings.host} port {settings.port}: {error.strerror}") from error


def run(settings: NodeSettings, node: Node, app: ASGIApp) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)  # the usual 1,024 is used up by a few idle clients
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(MAX_DESCRIPTORS, hard)), hard))
    listener, timeouts = _listen(settings), Timeouts(app)
    config = uvicorn.Config(
        timeouts,
        http=timeouts.protocol(AutoHTTPProtocol),
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)

    async def main() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):  # also for when uvicorn, once stopped, raises it again
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        try:
            await node.start()
            gc.freeze()  # start-up's objects live for good, and scanning them would pause decisions
            host, port = listener.getsockname()[:2]
            log.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(job) for job in (timeouts.run(), *node.jobs())]
                await server.serve([listener])
                await end_all(tasks)
        except BaseExceptionGroup as errors:
            raise first_cause(errors) from None
        finally:
            await node.stop()

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(main())
