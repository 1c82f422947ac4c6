"""Sample formats: bytes to complex64 with full scale at 1."""

import re
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..arrays import ByteArray, Complex64Array
from ..errors import InputError

_ALIASES = {"fc32": "cf32", "sc16": "cs16", "sc8": "cs8", "complex64": "cf32", "complex128": "cf64"}


@dataclass(frozen=True)
class SampleFormat:
    """Interleaved I and Q of one numeric type."""

    name: str
    component: np.dtype
    full_scale: float = 1.0
    zero: float = 0.0

    @property
    def size(self) -> int:
        """Bytes in one complex sample."""
        return 2 * self.component.itemsize

    @property
    def quantum(self) -> float:
        """The step between values, or 0 for floats."""
        return 0.0 if self.component.kind == "f" else 1 / self.full_scale

    def count(self, byte_count: int) -> int:
        if byte_count % self.size:
            raise InputError(
                f"{byte_count} bytes is not a whole number of {self.name} samples ({self.size} bytes each);"
                " is the format right?"
            )
        return byte_count // self.size

    def decode(self, data: ByteArray | bytes | memoryview) -> Complex64Array:
        self.count(len(data))
        if self.component == np.float32:
            return np.frombuffer(data, np.complex64)
        with np.errstate(all="ignore"):
            components = np.frombuffer(data, self.component).astype(np.float32)
        if self.zero:
            components -= self.zero
        if self.full_scale != 1:
            components *= 1 / self.full_scale
        return components.view(np.complex64)

    def encode(self, samples: Complex64Array) -> bytes:
        components = np.ascontiguousarray(samples, np.complex64).view(np.float32)
        if self.component.kind != "f":
            limits = np.iinfo(self.component)
            components = np.rint(components.astype(float) * self.full_scale + self.zero).clip(limits.min, limits.max)
        return components.astype(self.component).tobytes()


class _Packed24(SampleFormat):
    """Three bytes to a component, which NumPy has no type for."""

    def decode(self, data: ByteArray | bytes | memoryview) -> Complex64Array:
        widened = np.zeros((2 * self.count(len(data)), 4), np.uint8)
        widened[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        return sample_format("cs32").decode(widened.ravel())


CS24 = _Packed24("cs24", np.dtype("V3"), 2.0**23)


@cache
def format_of(component: np.dtype) -> SampleFormat:
    """The format of an array of I and Q."""
    bits = 8 * component.itemsize
    name = f"c{component.kind.replace('i', 's')}{bits}"
    if component.kind == "f":
        return SampleFormat(name, component)
    if bits == 64:  # NumPy's default, which no converter fills
        return SampleFormat(name, component, 2.0**31)
    half = 2.0 ** (bits - 1)
    return SampleFormat(name, component, half, half - 0.5 if component.kind == "u" else 0.0)


@cache
def sample_format(name: str) -> SampleFormat:
    """The format called cu8, cs8, cs16, cf32 and so on, or by its SigMF name such as ci16_le."""
    name = name.strip().lower()
    name = _ALIASES.get(name, name)
    match = re.fullmatch(r"c(?:([usi])(8|16|32)|(f)(32|64))(?:_([lb])e)?", name)
    if not match:
        raise InputError(f"unknown sample format {name[:40]!r}; use cu8, cs8, cs16 or cf32")
    kind, bits = (match[1] or match[3]).replace("s", "i"), int(match[2] or match[4])
    component = np.dtype(f"{'>' if match[5] == 'b' else '<'}{kind}{bits // 8}")
    return replace(format_of(component), name=name)
