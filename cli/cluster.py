"""Commands for the other hosts of a service that uses NATS."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as opt
from .platforms import require_unix

MetricsPort = Annotated[int | None, Option(help="For /metrics, /healthz and /readyz [default: any free one]")]


def sensor(
    source: opt.Sources = None,
    band: opt.Limits = None,
    nats: opt.Nats = None,
    data_dir: Annotated[Path | None, Option(help="For the backlog [default: under ~/.local/state]")] = None,
    port: MetricsPort = None,
    host: opt.Host = None,
    token_file: opt.TokenFile = None,
    config: opt.Config = None,
) -> None:
    """Find bursts beside a radio, and send them to the workers."""
    require_unix()
    from ..service.cluster.node import run_node
    from ..service.cluster.sensor import Sensor
    from ..service.settings import SensorSettings, load_settings

    given = {"sources": source, "band": band, "nats": nats, "data_dir": data_dir, "port": port, "host": host}
    settings = load_settings(SensorSettings, config, **given, token_file=token_file)
    run_node(settings, Sensor(settings))


def worker(
    nats: opt.Nats = None,
    device: opt.DeviceSetting = None,
    port: MetricsPort = None,
    host: opt.Host = None,
    token_file: opt.TokenFile = None,
    config: opt.Config = None,
) -> None:
    """Decide sensors' bursts, with the model of the service on the same broker."""
    require_unix()
    from ..service.cluster.node import run_node
    from ..service.cluster.worker import Worker
    from ..service.settings import WorkerSettings, load_settings

    given = {"nats": nats, "device": device and device.value, "port": port, "host": host}
    settings = load_settings(WorkerSettings, config, **given, token_file=token_file)
    run_node(settings, Worker(settings))
