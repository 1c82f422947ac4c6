"""Tell which known radio transmitter sent each burst, or that it is a stranger.

    decisions = emitterwatch.load("sensors.bundle").classify(samples, rate_hz=250e3)

This file is installed as the top of the package. Every command and worker passes through it, so it loads nothing
until a name is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Decision",
    "Detection",
    "InputError",
    "Model",
    "ModulationDecision",
    "detect",
    "load",
    "modulation",
    "train",
]

if TYPE_CHECKING:
    from .library.interface import (
        Decision,
        Detection,
        InputError,
        Model,
        ModulationDecision,
        detect,
        load,
        modulation,
        train,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(".library.interface", __name__), name)

    def __dir__() -> list[str]:
        return __all__
