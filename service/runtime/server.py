"""Starting and stopping a node and its HTTP server."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import socket
from collections.abc import Callable, Iterator
from typing import Protocol

import uvicorn
from starlette.types import ASGIApp

from ...signals.errors import InputError
from ..settings import NodeSettings
from ..tasks import Job, together
from .timeouts import drop_stragglers

MAX_DESCRIPTORS = 1 << 16

log = logging.getLogger(__name__)


class Runnable(Protocol):
    async def start(self) -> None: ...

    def jobs(self) -> list[Job]:
        """They run for good. If one fails, the node stops."""
        ...

    async def stop(self) -> None: ...


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again once stopped, before the workers are."""
        yield


def _listen(settings: NodeSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {settings.host} port {settings.port}: {error.strerror}") from error


def run(settings: NodeSettings, node: Runnable, app: ASGIApp, on_stop: Callable[[], None] = lambda: None) -> None:
    """`on_stop` ends the answers that would otherwise stream for good."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)  # the usual 1,024 is used up by a few idle clients
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(MAX_DESCRIPTORS, hard)), hard))
    listener = _listen(settings)
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)

    async def main() -> None:
        loop = asyncio.get_running_loop()

        def stop(*_: object) -> None:
            server.should_exit = True
            loop.call_soon_threadsafe(on_stop)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        try:
            await node.start()
            gc.freeze()  # start-up's objects live for good, and scanning them would pause decisions
            host, port = listener.getsockname()[:2]
            log.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
            await together(server.serve([listener]), drop_stragglers(server.server_state.connections), *node.jobs())
        finally:
            await node.stop()

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(main())
