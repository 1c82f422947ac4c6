"""The outputs that the settings ask for."""

from typing import Any

from ..settings import Settings
from ..store.database import Store
from .events import Events


def open_outputs(settings: Settings, service: Any, events: Events, store: Store) -> list[Any]:
    """Each has a `run` coroutine."""
    return []
