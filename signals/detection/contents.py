"""What a box turns out to hold once it is cut and measured: transmissions, or something else."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, Float64Array
from .background import SPUR_BINS, is_background
from .channel import FEWEST_BINS, channel_of
from .cutting import REFERENCE_HZ, Cut, count_until, cut_around, take
from .fourier import Fourier
from .history import Past, block_before, noise_in
from .kernels import State, entry, kernel
from .marking import REACH
from .measurement import CONTENT, WIDEST_HALF, Content, Contents, transmissions
from .reductions import least_of, peak_of, ranked
from .segmentation import LEVEL_RANGE, Box, Rows
from .simd import LANES, scratch
from .spectrogram import BLOCK_FRAMES

IMPULSE_PEAK = 25.0  # an impulse raises its whole frame, and by chance no cell stands this far over the rest
STORE = 1 << 20  # samples of the basebands that are taken at a time
AT_ONCE = 64  # boxes


class Summary(NamedTuple):
    """Where a box's contents and its wanted baseband are in the workspace, and how that was cut."""

    first: int
    stop: int
    place: int
    length: int
    start: int
    divisor: int
    shift_hz: float


_SUMMARY = np.dtype(list(Summary.__annotations__.items()))


@dataclass(frozen=True)
class Workspace(State):
    past: Past
    fourier: Fourier
    store: Complex64Array
    room: Complex64Array
    contents: Contents
    summaries: Annotated[Any, _SUMMARY]

    @classmethod
    def of(cls, past: Past) -> "Workspace":
        return cls(
            past=past,
            fourier=Fourier.up_to(max(past.bins, SPUR_BINS)),
            store=np.empty(STORE, np.complex64),
            room=np.empty(room_to_measure(past, STORE), np.complex64),
            contents=np.empty(STORE // 16 + AT_ONCE, CONTENT),
            summaries=np.empty(AT_ONCE, _SUMMARY),
        )


def room_to_measure(past: Past, count: int) -> int:
    """The working memory for a baseband of so many samples, most of which is seldom touched."""
    return 5 * (count + (WIDEST_HALF + LANES) * (past.bins // FEWEST_BINS))


@kernel
def origin_of(past: Past, box: Box, now: int) -> tuple[int, Float32Array, float]:
    """The frame from which a box is cut, and the noise in each bin before that, and its level."""
    frame = max(box.first - 1, now - past.memory + BLOCK_FRAMES, 0)
    block = block_before(past, frame * past.bins)
    first = block % len(past.dc) * BLOCK_FRAMES
    return frame, noise_in(past, block), least_of(past.levels[first : first + BLOCK_FRAMES])


@entry
def noise_around(noises: Float32Array, low: int, high: int, found: Float64Array) -> None:
    """Fill in the noise around these bins, and the bin of a spur among them, or -1."""
    low = max(low - 6, 0)
    around = noises[low : high + 7]
    found[0], found[1], peak = ranked(around, len(around) // 3), -1, peak_of(around)
    if peak > 30 * found[0]:
        while noises[low] < peak:
            low += 1
        found[1] = low


@entry
def contents_of_many(workspace: Workspace, boxes: Rows, least_rate_hz: float, iq: int) -> int:
    """Fill the workspace from boxes that have ended, and return how many it took.

    It stops at one for which there is no room, or which has a spur to be taken out. Unless their `iq` is wanted,
    each baseband takes the place of the last, which is still in the cache.
    """
    past, around, used, count = workspace.past, scratch(2, np.float64), 0, 0
    for index in range(min(len(boxes), AT_ONCE)):
        box, summary = boxes[index], workspace.summaries[index]
        frame, noises, level = origin_of(past, box, box.ended)
        noise_around(noises, box.low, box.high, around)
        measured = cut_around(past, frame, box.low, box.high, REFERENCE_HZ)
        wanted = cut_around(past, frame, box.low, box.high, least_rate_hz)
        length = count_until(past, measured, (box.last + 2) * past.bins)
        summary.length = count_until(past, wanted, (box.last + 2) * past.bins)
        summary.place = used if wanted.divisor == measured.divisor else used + length
        found = workspace.contents[count:]
        if around[1] >= 0 or summary.place + summary.length > STORE or len(found) <= length // 16:
            return index
        samples = workspace.store[used : used + length]
        take(past, measured, 0, samples)
        if iq and wanted.divisor != measured.divisor:
            take(past, wanted, 0, workspace.store[summary.place : summary.place + summary.length])
        summary.first = count
        count += contents_of(workspace, _as_tuple(box), measured, samples, around[0], level, workspace.room, found)
        summary.stop, used = count, summary.place + summary.length if iq else 0
        summary.start, summary.divisor, summary.shift_hz = wanted.start, wanted.divisor, wanted.shift_hz
    return min(len(boxes), AT_ONCE)


@kernel
def _as_tuple(row: Any) -> Box:
    """So that `contents_of` is compiled once."""
    return Box(
        row.serial, row.first, row.last, row.low, row.high, row.peak, row.evidence, row.due, row.ended, row.latest,
        row.slot, row.top,
    )  # fmt: skip


@entry
def contents_of(
    workspace: Workspace,
    box: Box,
    cut: Cut,
    samples: Complex64Array,
    noise: float,
    level: float,
    room: Complex64Array,
    found: Contents,
) -> int:
    """Fill `found`, in the samples and hertz of the stream, and return the count. `level` is that of the noise."""
    past, fourier = workspace.past, workspace.fourier
    channel = channel_of(past, cut, box.low, box.high, noise, scratch(past.bins, np.float32))
    first = max((box.first - 1) * past.bins - cut.start, 0) // cut.divisor
    stop = max((box.last + 2) * past.bins - cut.start, 0) // cut.divisor
    count = transmissions(samples, channel, first, stop, fourier, room, found)
    for part in found[:count]:
        length, density = (part.stop - part.start) * cut.divisor, part.power / (channel.noise * part.filled)
        anothers = length > REACH * past.bins and density * level > LEVEL_RANGE * box.peak  # far over any of its cells
        impulse = length < past.bins and _is_impulse(past, box, level)
        part.transmitted = not (anothers or impulse or is_background(samples, channel, part, fourier, room))
        part.start = min(cut.start + part.start * cut.divisor, past.end[0])
        part.stop = min(cut.start + part.stop * cut.divisor, past.end[0])
        part.centre_hz, part.bandwidth_hz = cut.shift_hz + part.carrier * cut.rate_hz, part.width * cut.rate_hz
        part.noise, part.transmitted = noise, part.transmitted and not _is_dc_step(past, box, part)
    return count


@kernel
def _is_impulse(past: Past, box: Box, usual: float) -> bool:
    level = 0.0
    for frame in range(max(box.first, box.last - 4 * BLOCK_FRAMES), box.last + 1):
        level = max(level, past.levels[frame % len(past.levels)])
    return level > 1.5 * usual and box.peak < IMPULSE_PEAK * level


@kernel
def _is_dc_step(past: Past, box: Box, part: Content) -> bool:
    """Whether this is what was left at the centre of the band before a jump in DC had been followed."""
    first, last = part.start // (past.bins * BLOCK_FRAMES), part.stop // (past.bins * BLOCK_FRAMES)
    if abs(part.centre_hz) * past.bins > past.rate_hz or last - first > 3 or box.last // BLOCK_FRAMES - first > 8:
        return False
    return 2 * abs(past.dc[(last + 1) % len(past.dc)] - past.dc[max(first - 2, 0) % len(past.dc)]) ** 2 > part.power
