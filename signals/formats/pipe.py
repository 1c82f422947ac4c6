"""Raw samples on standard input, read once and as they come."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Complex64Array
from ..errors import InputError
from . import npy, wav
from .names import Hints
from .recording import CHUNK_SAMPLES, Capture, Recording
from .samples import sample_format

STDIN = "-"
USUAL_FORMAT = "cu8"  # what rtl_sdr writes
_HEADED = (npy.MAGIC, *wav.MAGICS, b"PK\x03\x04", b"\xfd7zXZ", b"\x1f\x8b\x08", b"MATLAB", b"\x89HDF")


def standard_input() -> int:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("nothing is piped in; put the sender first, as in `rtl_sdr - | emitterwatch ...`")
    return sys.stdin.fileno()


class Pipe:
    def __init__(self, descriptor: int, format: str | None) -> None:
        self.descriptor, self.format = descriptor, sample_format(format or USUAL_FORMAT)
        self._held = b""  # a read may end within a sample
        self.head = b""  # the first samples, for whoever wants a second look

    def read(self) -> Complex64Array | None:
        """Wait for more samples. None at the end."""
        most = CHUNK_SAMPLES * self.format.size
        self._require_raw()
        if not (data := os.read(self.descriptor, most)):
            return None
        self.head += data[: most - len(self.head)]
        self._require_raw()
        data = self._held + data
        whole = len(data) - len(data) % self.format.size
        self._held = data[whole:]
        return self.format.decode(memoryview(data)[:whole])

    def _require_raw(self) -> None:
        if self.head.startswith(_HEADED):
            raise InputError("standard input takes raw samples, but this has a header or is packed; name the file")


@dataclass(frozen=True)
class PipedCapture(Capture):
    """Its chunks can be gone through once. After that, only its beginning is left to be read."""

    pipe: Pipe = field(kw_only=True)

    def __len__(self) -> int:
        return len(self.pipe.head) // self.format.size

    def read(self, start: int, stop: int) -> Complex64Array:
        return Capture(np.frombuffer(self.pipe.head, np.uint8), self.format, self.band).read(start, stop)

    def chunks(self) -> Iterator[Complex64Array]:
        while (samples := self.pipe.read()) is not None:
            yield samples
        if not len(self):
            raise InputError("empty: no samples came on standard input")


def read_standard_input(given: Hints) -> Recording:
    pipe = Pipe(standard_input(), given.format)
    return Recording([PipedCapture(np.zeros(0, np.uint8), pipe.format, given.band, pipe=pipe)])
