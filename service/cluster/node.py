"""Running a sensor or a worker, with its health checks and metrics."""

from typing import Protocol

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..api.access import Access
from ..outputs.metrics import Metrics
from ..runtime.server import Node, run
from ..settings import NodeSettings


class ClusterNode(Node, Protocol):
    metrics: Metrics

    @property
    def ready(self) -> bool: ...


def run_node(settings: NodeSettings, node: ClusterNode) -> None:
    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(_: Request) -> Response:
        return JSONResponse({"status": "ready"}) if node.ready else JSONResponse({"detail": "it has no model"}, 503)

    async def metrics(_: Request) -> Response:
        return Response(node.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    app = Starlette(routes=[Route("/healthz", alive), Route("/readyz", ready), Route("/metrics", metrics)])
    run(settings, node, Access(app, settings.access_token()))
