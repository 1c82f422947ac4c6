"""Commands that run the service."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as opt
from .platforms import require_unix


def serve(
    model: Annotated[
        list[str] | None, Option(metavar="BUNDLE", help="A trained bundle, or `demo` or `adsb`. It may be repeated")
    ] = None,
    source: opt.Sources = None,
    baseline: Annotated[
        str | None, Option(metavar="TIME", help="With no model, learn for this long before alerting [default: 30m]")
    ] = None,
    band: opt.Limits = None,
    port: opt.Port = None,
    host: opt.Host = None,
    data_dir: Annotated[Path | None, Option(help="For history and enrolments [default: under ~/.local/state]")] = None,
    device: opt.DeviceSetting = None,
    ids: opt.Ids = None,
    mqtt: Annotated[str | None, Option(metavar="URL", help="Publish to mqtt://HOST:PORT or mqtts://HOST:PORT")] = None,
    webhook: Annotated[str | None, Option(metavar="URL", help="Post each alert here, as JSON")] = None,
    nats: opt.Nats = None,
    token_file: opt.TokenFile = None,
    config: opt.Config = None,
) -> None:
    """Run the service: REST, the live page and metrics. With no model, it first learns what is on the air."""
    require_unix()
    from ..service.api import app
    from ..service.settings import Settings, load_settings

    given = {"model": model, "sources": source, "port": port, "host": host, "data_dir": data_dir, "nats": nats}
    given |= {"ids": ids, "mqtt": mqtt, "webhook": webhook, "baseline": baseline}
    app.serve(
        load_settings(Settings, config, **given, band=band, device=device and device.value, token_file=token_file)
    )


def demo(port: Annotated[int, Option(min=0, max=65535)] = 8000) -> None:
    """Run the service on a simulated busy band: four known sensors, signals of other kinds, and soon a stranger."""
    require_unix()
    import tempfile

    from ..models.bundle import SHIPPED
    from ..service.api import app
    from ..service.settings import Settings

    with tempfile.TemporaryDirectory(prefix="emitterwatch-demo-") as folder:
        model = str(SHIPPED / "demo.bundle")
        app.serve(
            Settings.model_construct(
                model=[model], sources=["sim:?busy=true"], port=port, device="cpu", data_dir=Path(folder)
            )
        )
