"""What is in a box, measured on its baseband: edges, carrier, bandwidth and power."""

from math import atan2
from typing import Annotated, Any, NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, Int64Array
from .channel import Channel, narrow, narrowed
from .fourier import Fourier, mean_spectrum
from .kernels import kernel
from .occupancy import occupied_band
from .reductions import correlation, count_under, edge_of, fill, kurtosis, ranked, strengths_of, sum_of
from .segmentation import PAUSE_S
from .simd import LANES, above, load, load_part, lowest_bit, scratch, splat, store_part
from .source import source_of
from .spectrogram import FRAME_S

PACKET_SYMBOLS = 32  # duration times bandwidth: more than this is a packet, and less a pulse
LONGEST_PULSE_S = 0.008
SAMPLED_FRAMES = 48  # the most that a spectrum is taken from
SAMPLED_VALUES = 1024  # and a level
WIDEST_HALF = 162  # of the moving mean


class Content(NamedTuple):
    """Something in a box."""

    start: int  # samples of the baseband, and in the end of the stream
    stop: int
    carrier: float  # cycles per sample of the baseband
    width: float
    filled: float  # (sum p)^2 / sum p^2 of its spectrum: the width that is used, without what lies between tones
    power: float  # while on, without the noise
    duty: float
    overlapped: bool
    # The rest is filled in by whoever knows the stream.
    transmitted: bool
    centre_hz: float
    bandwidth_hz: float
    noise: float  # what the noise around it would be over the whole band


CONTENT = np.dtype(list(Content.__annotations__.items()), align=True)
Contents = Annotated[Any, CONTENT]


class _Keying(NamedTuple):
    """When a channel is on. Positions count the samples of the narrowed channel."""

    samples: Complex64Array
    channel: Channel
    filtered: Complex64Array
    strengths: Float32Array
    envelope: Float32Array
    half: int  # of the envelope's moving mean
    level: float
    on: Int64Array
    spare: Complex64Array


@kernel
def transmissions(
    samples: Complex64Array,
    channel: Channel,
    first: int,
    stop: int,
    fourier: Fourier,
    room: Complex64Array,
    found: Contents,
) -> int:
    """Find one for a pulse train, or one for each packet, and return the count. The box spans `first` to `stop`."""
    keying = _keying(samples, channel, first, stop, room)
    if not len(keying.on):
        return 0
    _measure(keying, keying.on, keying.level, fourier, found[0])
    if found[0].duty == 1 or keying.level < 4 * channel.noise_inside:
        return 1
    return _parts(keying, found[0].filled, fourier, found) or 1


@kernel
def _keying(samples: Complex64Array, channel: Channel, first: int, stop: int, room: Complex64Array) -> _Keying:
    divisor, noise, margin = channel.divisor, channel.noise_inside, WIDEST_HALF + LANES
    count = -(-len(samples) // divisor)
    filtered, on = narrowed(samples, channel, room), room[count : 2 * count].view(np.int64)
    floats = room[2 * count : 3 * count + margin].view(np.float32)
    envelope, padded = floats[:count], floats[count:]
    strengths = strengths_of(filtered, padded[margin:])
    fill(padded[:margin], 0.0)
    fill(padded[margin + count :], 0.0)

    first, stop = min(first // divisor, count), min(-(-stop // divisor), count)
    _moving_mean(padded[margin - 2 :], 2, envelope)
    level = _on_level(envelope[first:stop], noise)
    # Average for long enough that noise seldom crosses the threshold, and a signal seldom falls under it.
    longest = min(4 * FRAME_S * channel.rate_hz / divisor, WIDEST_HALF)
    half = max(int(min(2 + 40 * noise / max(level - 2 * noise, noise / 4), longest)), 2)
    if half > 2:
        _moving_mean(padded[margin - half :], half, envelope)
        level = _on_level(envelope[first:stop], noise)
    clear = min(noise * (1 + 7 / np.sqrt(half + 0.5)), (level + noise) / 2)
    threshold, lit = np.float32(max(noise + (level - noise) / 8, clear)), 0
    inside = envelope[:stop]
    for index in range(first, stop, LANES):
        bits = above(load_part(inside, index), threshold)
        if bits == (1 << LANES) - 1:
            for lane in range(LANES):
                on[np.uint64(lit + lane)] = index + lane
            bits, lit = 0, lit + LANES
        while bits:
            on[np.uint64(lit)] = index + lowest_bit(bits)
            bits, lit = bits & bits - 1, lit + 1
    return _Keying(samples, channel, filtered, strengths, envelope, half, level, on[:lit], room[3 * count + margin :])


@kernel
def _moving_mean(values: Float32Array, half: int, means: Float32Array) -> None:
    """`values` begins `half` before the first mean."""
    for index in range(0, len(means), LANES):
        sums = splat(0)
        for offset in range(2 * half + 1):
            sums += load(values, index + offset)
        store_part(means, index, sums * (1 / (2 * half + 1)))


@kernel
def _on_level(envelope: Float32Array, noise: float) -> float:
    """The median of the envelope's upper part."""
    step = len(envelope) // SAMPLED_VALUES + 1
    sample = scratch(-(-len(envelope) // step), np.float32)
    for index in range(len(sample)):
        sample[index] = envelope[np.uint64(index * step)]
    level = ranked(sample, len(sample) - 1 - len(sample) // 50)
    for _ in range(2 if level else 0):
        under = count_under(sample, noise + (level - noise) / 3)
        level = ranked(sample, min((under + len(sample)) // 2, len(sample) - 1))
    return level


@kernel
def _gathered(values: Float32Array, places: Int64Array, step: int, room: Complex64Array) -> Float32Array:
    """values[places[::step]]."""
    gathered = room.view(np.float32)[: -(-len(places) // step)]
    for index in range(len(gathered)):
        gathered[index] = values[np.uint64(places[np.uint64(index * step)])]
    return gathered


@kernel
def _measure(keying: _Keying, lit: Int64Array, level: float, fourier: Fourier, found: Any) -> None:
    """Describe the transmission that is on at these positions."""
    channel, noise, head, tail = keying.channel, keying.channel.noise_inside, lit[0], lit[-1] + 1
    bins = min(1 << max(round(np.log2(min(channel.rate_hz * FRAME_S, 64 / channel.width))), 5), fourier.bins)
    carrier, found.width, found.filled = _spectrum(keying, lit, bins, fourier)
    if found.width < 6 / bins:
        # Kay's estimate over the whole burst, f = arg(sum x[n] conj(x[n - k])) / 2 pi k, near the coarse one.
        lag = 2 * channel.divisor  # the noise is no longer correlated this far on
        turn = correlation(keying.filtered[head:tail], 2) * np.exp(-2j * np.pi * carrier * lag)
        carrier += atan2(turn.imag, turn.real) / (2 * np.pi * lag)
    found.carrier = (channel.centre + carrier + 0.5) % 1 - 0.5
    found.start = _edge(keying, head, level, True)
    found.stop = max(_edge(keying, tail, level, False), found.start + 1)
    strengths = keying.strengths[head:tail]
    if keying.half > 4:
        # For an excess e that is keyed on and off in independent noise, E[e(t) e(t + 2)] / E[e] is its level.
        products, later = 0.0, strengths[2:]
        for index in range(len(later)):
            products += (strengths[index] - noise) * (later[index] - noise)
        found.power = products / max(sum_of(strengths) - noise * len(strengths), level)
    else:
        sample = _gathered(keying.strengths, lit, len(lit) // SAMPLED_VALUES + 1, keying.spare)
        found.power = _on_level(sample, noise) - noise
    found.duty = len(lit) / (tail - head)
    found.overlapped = found.duty > 0.8 and _is_overlapped(strengths)


@kernel
def _spectrum(keying: _Keying, lit: Int64Array, bins: int, fourier: Fourier) -> tuple[float, float, float]:
    """The carrier from the channel's centre, the bandwidth and the filled width, from frames while it is on."""
    channel = keying.channel
    count = min(SAMPLED_FRAMES, 2 * (lit[-1] - lit[0]) * channel.divisor // bins + 1)
    starts, spectrum = scratch(count, np.int64), scratch(bins, np.float32)
    for frame in range(count):
        starts[frame] = lit[(2 * frame + 1) * len(lit) // (2 * count)] * channel.divisor - bins // 2
    mean_spectrum(source_of(keying.samples), starts, channel.centre, 0j, fourier, spectrum)
    reach = min(int(channel.width * bins / 2) + 1, bins // 2)
    excess, total, squares = spectrum[bins // 2 - reach : bins // 2 + reach + 1], 0.0, 0.0
    for index in range(len(excess)):
        over = max(excess[index] / channel.noise - (1 + 1 / np.sqrt(count)), 1e-9)
        excess[index], total, squares = min(over, 1e37), total + over, squares + over**2
    centre, width = occupied_band(excess)
    return (centre - reach) / bins, width / bins, total**2 / squares / bins


@kernel
def _edge(keying: _Keying, near: int, level: float, rising: bool) -> int:
    """The baseband sample at which the channel turns on or off."""
    channel, reach = keying.channel, keying.half + 2
    low, high = max(near - reach, 0) * channel.divisor, min((near + reach) * channel.divisor, len(keying.samples))
    filtered = keying.spare[: high - low]
    narrow(keying.samples, channel, low, 1, filtered)
    place = edge_of(strengths_of(filtered, filtered.view(np.float32)), channel.noise_inside, level, rising)
    return low + place if rising else high - place


@kernel
def _is_overlapped(strengths: Float32Array) -> bool:
    """Whether a steady signal is for a while both stronger and unsteady, as two that beat together are."""
    if len(strengths) < 256:
        return False
    means, spreads, size = scratch(16, np.float64), scratch(16, np.float64), len(strengths) // 16
    steady, steady_level, beating = 0, 0.0, 0
    for index in range(16):
        part = strengths[index * size : (index + 1) * size]
        means[index], spreads[index] = sum_of(part), kurtosis(part) - 1
        if spreads[index] < 0.1:
            steady, steady_level = steady + 1, max(steady_level, means[index])
    for index in range(16):
        beating += means[index] > 1.2 * steady_level and spreads[index] > 0.2
    return steady >= 2 and beating >= 2


@kernel
def _run_stop(on: Int64Array, begin: int) -> int:
    """The index after the unbroken run of positions that holds on[begin]."""
    stop, step = begin + 1, 1
    while step:  # in strides that grow until they overshoot
        unbroken = stop + step <= len(on) and on[stop + step - 1] - on[begin] == stop + step - 1 - begin
        stop, step = (stop + step, 2 * step) if unbroken else (stop, step // 4 if step > 2 else step - 1)
    return stop


@kernel
def _parts(keying: _Keying, filled: float, fourier: Fourier, found: Contents) -> int:
    """Measure the separate packets or trains in it, and return their count, or 0 if it is all one."""
    on, channel, noise = keying.on, keying.channel, keying.channel.noise_inside
    shortest, in_pulses, begin = PACKET_SYMBOLS / filled, 0, 0
    while begin < len(on):
        stop = _run_stop(on, begin)
        if (stop - begin) * channel.divisor <= min(shortest, LONGEST_PULSE_S * channel.rate_hz):
            in_pulses += stop - begin
        begin = stop
    packets = 2 * in_pulses < len(on) and (
        keying.level > 16 * noise or kurtosis(_gathered(keying.strengths, on, 1, keying.spare)) < 1.5
    )
    if not packets:
        if keying.level <= 8 * noise:
            return 0
        shortest = 0.0

    count, begin, piece, stop = 0, 0, 0, _piece_stop(keying, 0, shortest)
    while begin < len(on):
        following = _piece_stop(keying, stop, shortest)
        # Pulses beside a long carrier are still a train.
        if stop == len(on) or max(_span(keying, piece, stop), _span(keying, stop, following)) > shortest:
            if stop - begin == len(on):
                return 0
            head, tail = on[begin], on[stop - 1] + 1
            if _span(keying, begin, stop) > shortest and count < len(found):
                level = _on_level(keying.envelope[head:tail], noise)
                # What is weaker than the packets and noise-like is another's splatter.
                if not packets or level > keying.level / 2 or kurtosis(keying.strengths[head:tail]) < 1.4:
                    _measure(keying, on[begin:stop], level, fourier, found[count])
                    count += 1
            begin = stop
        piece, stop = stop, following
    return count


@kernel
def _span(keying: _Keying, begin: int, stop: int) -> int:
    """Baseband samples from on[begin] to on[stop - 1]."""
    return (keying.on[stop - 1] + 1 - keying.on[begin]) * keying.channel.divisor


@kernel
def _piece_stop(keying: _Keying, begin: int, shortest: float) -> int:
    """The index of `on` at the next gap that parts packets of at least `shortest` samples, or trains if that is 0."""
    on, channel, stop = keying.on, keying.channel, _run_stop(keying.on, begin)
    while stop < len(on):
        head, tail, following = on[begin], on[stop - 1] + 1, _run_stop(on, stop)
        gap = (on[stop] - tail) * channel.divisor
        if not shortest and gap > (PAUSE_S + FRAME_S) * channel.rate_hz:
            return stop
        if shortest and gap > shortest / 4:
            # It must show in the power of the whole baseband, unlike FM swinging out of the channel.
            beside = max(_mean_power(keying, head, tail), _mean_power(keying, on[stop], on[following - 1] + 1))
            if _mean_power(keying, tail, on[stop]) < beside - keying.level / 2:
                return stop
        begin, stop = stop, following
    return len(on)


@kernel
def _mean_power(keying: _Keying, head: int, tail: int) -> float:
    divisor = keying.channel.divisor
    return correlation(keying.samples[head * divisor : tail * divisor], 0).real / ((tail - head) * divisor)
