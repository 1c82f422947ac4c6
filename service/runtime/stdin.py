"""Handing a node's standard input on to its workers, whose own is their pipe from the node."""

import os

from ...signals.formats.pipe import standard_input

_VARIABLE = "_EMITTERWATCH_STDIN_FD"


def shared_stdin() -> int:
    """The descriptor of the node's standard input. Workers that start from now on have it too."""
    if _VARIABLE not in os.environ:
        os.environ[_VARIABLE] = str(os.dup(standard_input()))
    return int(os.environ[_VARIABLE])


def inherited() -> list[int]:
    """The descriptors that a worker needs beside its pipes."""
    return [shared_stdin()] if _VARIABLE in os.environ else []
