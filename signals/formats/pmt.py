"""GNU Radio's polymorphic types, as it serialises them."""

import struct
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError

MAX_DEPTH = 32
MAX_ITEMS = 20_000  # in one message, uniform vectors counting as one

_CONSTANTS = {0x00: True, 0x01: False, 0x06: None}
_NUMBERS = {0x03: ">i", 0x0D: ">q", 0x0B: ">Q", 0x04: ">d"}
_VECTORS = [">u1", ">i1", ">u2", ">i2", ">u4", ">i4", ">u8", ">i8", ">f4", ">f8", ">c8", ">c16"]


class Pair(NamedTuple):
    first: Any
    rest: Any


def _is_entry(value: Any) -> bool:
    return isinstance(value, Pair) and isinstance(value.first, str)


class PmtReader:
    """Reads values one after another. Counts and nesting come from the peer, so both are bounded."""

    def __init__(self, data: bytes | memoryview, position: int = 0) -> None:
        self._data, self.position = memoryview(data), position
        self._items = 0

    def take(self, size: int) -> memoryview:
        if self.position + size > len(self._data):
            raise InputError("a PMT runs past the end of its message")
        self.position += size
        return self._data[self.position - size : self.position]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def value(self, depth: int = 0) -> Any:
        self._items += 1
        if depth > MAX_DEPTH or self._items > MAX_ITEMS:
            raise InputError(f"a PMT is nested over {MAX_DEPTH} deep or has over {MAX_ITEMS} items")
        kind = self.take(1)[0]
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in _NUMBERS:
            return self.unpack(_NUMBERS[kind])[0]
        if kind == 0x02:
            return str(self.take(self.unpack(">H")[0]), "utf-8", "replace")
        if kind == 0x05:
            return complex(*self.unpack(">dd"))
        if kind == 0x07:
            first = self.value(depth + 1)
            # GNU Radio up to 3.8.2 has no tag for a dictionary, which is a list of (symbol, value) pairs.
            if _is_entry(first) and self._data[self.position : self.position + 1] in (b"\x06", b"\x07"):
                return self._dictionary(first, depth)
            return Pair(first, self.value(depth + 1))
        if kind in (0x08, 0x0C):
            return [self.value(depth + 1) for _ in range(self.unpack(">I")[0])]
        if kind == 0x09:
            return self._dictionary(self.value(depth + 1), depth)
        if kind == 0x0A:
            return self._uniform_vector()
        raise InputError(f"unknown PMT type 0x{kind:02x}")

    def _dictionary(self, first: Any, depth: int) -> dict[str, Any]:
        entries = [first]
        while (link := self.take(1)[0]) in (0x07, 0x09):
            entries.append(self.value(depth + 1))
        if link != 0x06:
            raise InputError("a PMT dictionary is not closed")
        return dict(filter(_is_entry, entries))

    def _uniform_vector(self) -> np.ndarray:
        subtype, count, padding = self.unpack(">BIB")
        if subtype >= len(_VECTORS):
            raise InputError(f"unknown PMT vector type {subtype}")
        self.take(padding)
        dtype = np.dtype(_VECTORS[subtype])
        if dtype == ">c8" and count and len(self._data) - self.position == 16 * count:
            dtype = np.dtype(">c16")  # GNU Radio up to 3.8 sends doubles
        return np.frombuffer(self.take(count * dtype.itemsize), dtype)
