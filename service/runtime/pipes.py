"""Messages between processes: a JSON header and plain arrays. Nothing is pickled."""

import math
import os
import struct
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

PREFIX = struct.Struct("<I")


class Message(NamedTuple):
    header: dict[str, Any]
    arrays: list[np.ndarray]


def pack(header: dict[str, Any], arrays: Sequence[np.ndarray] = ()) -> bytes:
    """The message, led by its length. Every part is padded to eight bytes, so that arrays are read aligned."""
    text = orjson.dumps([header, [(array.dtype.str, array.shape) for array in arrays]])
    parts: list[Any] = [PREFIX.pack(len(text)), text, bytes(-(PREFIX.size + len(text)) % 8)]
    for array in arrays:
        parts += [np.ascontiguousarray(array).reshape(-1).view(np.uint8), bytes(-array.nbytes % 8)]
    return b"".join([PREFIX.pack(sum(map(len, parts))), *parts])


def unpack(body: bytes) -> Message:
    """`body` is what follows the length."""
    position = PREFIX.size + PREFIX.unpack_from(body)[0]
    header, layouts = orjson.loads(memoryview(body)[PREFIX.size : position])
    arrays = []
    for dtype, shape in layouts:
        position += -position % 8
        arrays.append(np.frombuffer(body, dtype, math.prod(shape), position).reshape(shape))
        position += arrays[-1].nbytes
    return Message(header, arrays)


class ParentLink:
    """A worker's end of its pipes. When the parent goes, however it went, the worker goes too."""

    def __init__(self) -> None:
        self._input = sys.stdin.buffer
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # drivers print to standard output

    def receive(self) -> Message:
        if len(prefix := self._input.read(PREFIX.size)) == PREFIX.size:
            (size,) = PREFIX.unpack(prefix)
            if len(body := self._input.read(size)) == size:
                return unpack(body)
        os._exit(0)

    def send(self, message: bytes) -> None:
        try:
            self._output.write(message)
            self._output.flush()
        except OSError:
            os._exit(0)
