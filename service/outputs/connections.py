"""The outputs that the settings ask for."""

from typing import Any, NoReturn, Protocol

from ..settings import Settings
from ..store.database import Store
from .events import Events
from .metrics import Metrics


class Output(Protocol):
    async def run(self) -> NoReturn: ...


class Watched(Protocol):
    """What outputs need of the service."""

    metrics: Metrics

    def emitters(self) -> dict[str, list[Any]]: ...


def open_outputs(settings: Settings, service: Watched, events: Events, store: Store) -> list[Output]:
    outputs: list[Output] = []
    if settings.mqtt:
        from .mqtt import Mqtt

        outputs.append(Mqtt(settings, service.emitters, events, store, service.metrics))
    if settings.webhook:
        from .webhook import Webhook

        outputs.append(Webhook(settings.webhook, events, store.deliveries, service.metrics))
    return outputs
