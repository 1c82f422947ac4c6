"""The errors that are the caller's to fix. Anything else that is raised is a fault of ours."""

from importlib.util import find_spec


class InputError(Exception):
    """Bad input. The message is one line that names the cause and is fit to show to a user."""


class TooLargeError(InputError):
    """Input beyond a stated limit."""


def require_extra(extra: str, *modules: str) -> None:
    """Say how to install an optional extra if one of its modules is missing."""
    for module in modules:
        if find_spec(module) is None:
            raise InputError(f'this needs {module}: run pip install ".[{extra}]" in a clone of emitterwatch')
