"""A caller's arguments, checked and brought into the forms that the commands use."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..signals.errors import InputError
from ..signals.formats.files import open_file, read_bytes
from ..signals.formats.layouts import content_of
from ..signals.formats.names import Hints
from ..signals.formats.problems import Problems, naming
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Watch

FilePath = str | os.PathLike[str]
Samples = NDArray[Any] | bytes | bytearray | FilePath
Limits = tuple[float, float]

_KEYWORDS = {"rate": "rate_hz=", "freq": "frequency_hz=", "format": "format=", "band": "band_hz="}
_OPTION = re.compile(rf"--({'|'.join(_KEYWORDS)})\b(?:, or \?\w+=)?")
_CALLER = 4  # frames up from `reporting`, through contextlib and the public function


def _in_pythons_words(message: object) -> str:
    return _OPTION.sub(lambda match: _KEYWORDS[match[1]], str(message))


@contextmanager
def reporting() -> Iterator[Problems]:
    """Complaints name keywords instead of options, and what a command would note becomes a warning."""
    problems = Problems()
    try:
        yield problems
    except InputError as error:
        raise type(error)(_in_pythons_words(error)) from None
    for line in (*problems.remarks, *(f"passed over {error}" for error in problems.errors)):
        warnings.warn(_in_pythons_words(line), stacklevel=_CALLER)


def _hertz(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise InputError(f"{name} takes a number of hertz, such as 250e3, not {value!r:.40}")
    return float(value)


def hints_of(rate_hz: float | None, frequency_hz: float | None, format: str | None) -> Hints:
    return Hints(
        format,
        None if rate_hz is None else _hertz("rate_hz", rate_hz),
        None if frequency_hz is None else _hertz("frequency_hz", frequency_hz),
    )


def limits_of(band_hz: Limits | None) -> Limits | None:
    if band_hz is None:
        return None
    edges = [_hertz("band_hz", edge) for edge in band_hz] if np.iterable(band_hz) else []
    if len(edges) != 2 or not edges[0] < edges[1]:
        raise InputError("band_hz takes (low, high), such as (433.8e6, 434.1e6)")
    return edges[0], edges[1]


def content_from(
    samples: Samples, hints: Hints, problems: Problems, watch: Watch | None = None
) -> Recording | CutBursts:
    """An array is read as a .npy file would be, and bytes as the body of a request. Neither is copied."""
    if isinstance(samples, str | os.PathLike):
        with naming(path := Path(samples).expanduser()):
            content = open_file(path, hints)
        if isinstance(content, Recording):
            problems.remark(path, *content.remarks)
            return content.within(watch.check, path, problems) if watch else content
        return content
    if isinstance(samples, bytes | bytearray | memoryview):
        return read_bytes("", np.frombuffer(samples, np.uint8), hints, lambda name: None)
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise InputError("the bursts differ in length; pass them one at a time") from error
    if not array.ndim or not array.size:
        raise InputError(f"expected an array of samples, their bytes or a file's path, not {samples!r:.40}")
    if hints.format and array.ndim == 1 and array.dtype == np.uint8:  # bytes, whatever they encode
        return read_bytes("", np.ascontiguousarray(array), hints, lambda name: None)
    return content_of(array, hints)
