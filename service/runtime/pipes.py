"""The pipes between a node and its worker processes. Each message is led by its length."""

import os
import struct
import sys

from msgspec.msgpack import Decoder

from ...signals.allocator import reuse_freed_memory
from .encoding import Message, encode

LENGTH = struct.Struct("<I")


def framed(message: object) -> bytearray:
    buffer = encode(message, LENGTH.size)
    LENGTH.pack_into(buffer, 0, len(buffer) - LENGTH.size)
    return buffer


class Parent:
    """A worker's end of its pipes. When the parent goes, however it went, the worker goes too."""

    def __init__(self) -> None:
        reuse_freed_memory()
        self._input = sys.stdin.buffer
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # drivers print to standard output

    def receive(self, decoder: "Decoder[Message]") -> Message:
        if len(prefix := self._input.read(LENGTH.size)) == LENGTH.size:
            (size,) = LENGTH.unpack(prefix)
            if len(body := self._input.read(size)) == size:
                return decoder.decode(body)
        os._exit(0)

    def send(self, message: object) -> None:
        try:
            self._output.write(framed(message))
            self._output.flush()
        except OSError:
            os._exit(0)
