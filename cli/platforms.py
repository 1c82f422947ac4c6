"""Where the service can run."""

from importlib import import_module

from ..signals.errors import InputError


def require_unix() -> None:
    """Call before importing the service, which locks files and raises its own limits in ways that Windows lacks."""
    try:
        import_module("fcntl")
        import_module("resource")
    except ImportError as error:
        raise InputError(
            "serve, demo, sensor and worker need Linux or another Unix; on Windows, run them in WSL 2 or Docker"
        ) from error
