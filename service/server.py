"""Starting and stopping the service."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
from collections.abc import Iterator

import uvicorn

from ..signals.errors import InputError
from .api.app import create_app
from .settings import Settings
from .watch import Watch

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again once stopped, before the workers are."""
        yield


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {settings.host} port {settings.port}: {error.strerror}") from error


def serve(settings: Settings) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    token = settings.access_token()
    watch = Watch(settings)
    listener = _listen(settings)
    config = uvicorn.Config(
        create_app(watch, token),
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)

    async def run() -> None:
        loop = asyncio.get_running_loop()

        def stop(*_: object) -> None:
            server.should_exit = True
            loop.call_soon_threadsafe(watch.events.close)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        try:
            await watch.start()
            gc.freeze()  # start-up's objects live for good, and scanning them would pause decisions
            host, port = listener.getsockname()[:2]
            log.info(
                "listening on http://%s:%d with data in %s",
                f"[{host}]" if ":" in host else host,
                port,
                settings.data_folder,
            )
            await server.serve([listener])
        finally:
            await watch.stop()

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(run())
