"""What every file format is read into."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np

from ..arrays import ByteArray, Complex64Array
from ..detection.burst import Burst
from ..errors import InputError
from ..tuner import Band
from .problems import Problems
from .samples import SampleFormat

CHUNK_SAMPLES = 1 << 19
CUT_BATCH_SAMPLES = 1 << 17  # larger batches of rows fall out of the cache


@dataclass(frozen=True)
class Capture:
    """Samples with no gap or retune among them, still in the file's own bytes."""

    data: ByteArray
    format: SampleFormat
    band: Band
    start: int = 0  # samples from the beginning of the file
    channels: int = 1  # interleaved; the first is read
    follows: bool = False  # it runs on from the capture before, with only a header between
    burst: Burst | None = None  # where the capture is one burst that was saved, all but its samples
    divisor: int = 1  # by which the stream's rate was divided for that burst

    def __len__(self) -> int:
        return len(self.data) // (self.format.size * self.channels)

    @property
    def received(self) -> Band:
        """The band of the stream: a saved burst has a narrower one of its own."""
        if not self.burst:
            return self.band
        rate_hz, centre_hz = self.band.rate_hz, self.band.centre_hz
        return Band(
            rate_hz and round(rate_hz * self.divisor, 3), centre_hz and round(centre_hz - self.burst.shift_hz, 3)
        )

    def read(self, start: int, stop: int) -> Complex64Array:
        stride = self.format.size * self.channels
        samples = self.format.decode(self.data[start * stride : min(stop, len(self)) * stride])
        return samples if self.channels == 1 else samples[:: self.channels].copy()

    def chunks(self) -> Iterator[Complex64Array]:
        """Each is read and decoded on another core while the caller works on the one before."""
        with ThreadPoolExecutor(1) as reader:
            chunk = self.read(0, CHUNK_SAMPLES)
            for start in range(CHUNK_SAMPLES, len(self), CHUNK_SAMPLES):
                coming = reader.submit(self.read, start, start + CHUNK_SAMPLES)
                yield chunk
                chunk = coming.result()
            if len(chunk):
                yield chunk


@dataclass(frozen=True)
class Label:
    """A stretch of a recording that someone has named."""

    start: int
    length: int
    name: str
    low_hz: float = -inf  # and the frequencies that it spans
    high_hz: float = inf


@dataclass(frozen=True)
class Recording:
    """Samples in which bursts are still to be detected."""

    captures: list[Capture]
    labels: list[Label] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(map(len, self.captures))

    @property
    def remarks(self) -> list[str]:
        """What the user should know about how it was read."""
        last = self.captures[-1]
        extra = len(last.data) % (last.format.size * last.channels)
        return [f"it ends within a {last.format.name} sample, whose {extra} bytes were passed over"] if extra else []

    def within(self, check: Callable[[Band], object], name: object, problems: Problems) -> "Recording":
        """Without the captures whose band `check` refuses. If it refuses all, that is left for its reader to say."""
        bands = Counter(capture.band for capture in self.captures if not capture.burst)
        refusals: dict[Band, InputError] = {}
        for band in bands if len(bands) > 1 else ():
            try:
                check(band)
            except InputError as error:
                refusals[band] = error
        if len(refusals) in (0, len(bands)):
            return self
        for band, error in refusals.items():
            with problems.attempt(f"{name}, {bands[band]} of its {len(self.captures)} captures"):
                raise error
        return replace(self, captures=[capture for capture in self.captures if capture.band not in refusals])


@dataclass(frozen=True)
class CutBursts:
    """Bursts already cut, one to a row."""

    rows: np.ndarray  # complex, (bursts, samples), perhaps memory-mapped
    band: Band

    def __len__(self) -> int:
        return self.rows.size

    def batches(self) -> Iterator[Complex64Array]:
        step = max(1, CUT_BATCH_SAMPLES // self.rows.shape[1])
        for start in range(0, len(self.rows), step):
            batch = self.rows[start : start + step]
            if batch.dtype != np.complex64:
                with np.errstate(all="ignore"):
                    batch = batch.astype(np.complex64)
            yield np.ascontiguousarray(batch)
