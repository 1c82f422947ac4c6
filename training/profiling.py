"""Working out a profile from training bursts, so that the user sets nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import ceil, log2

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..signals.arrays import TINY, Complex64Array, power, slices
from ..signals.carrier import carrier_of, phase_steps
from ..signals.channel import MAX_CHANNEL, about_carrier, bandwidth_of, channel_for
from ..signals.detection.burst import Burst
from ..signals.errors import InputError
from ..signals.frontend import USUAL_RATE_HZ
from ..signals.profile import Profile, onsets
from ..signals.pulses import find_pulses, is_plain_carrier

SURVEYED_PER_EMITTER = 64
MAX_PACKET_WINDOW = 4096
MIN_PACKET_WINDOW = 64
MATCHED_SAMPLES = 256
PACKET_LEAD = 16
MIN_TRAIN_PULSES = 6
MIN_TRAIN_PAUSE = 96  # samples; with shorter ones, pulses are the chips of a packet
PULSE_OVERSAMPLING = 8  # times the bandwidth, which puts some thirty samples in a pulse
MAX_STACK = 16
SPAN = 32
TURN_ON = 32  # samples in which gross differences are the hardware's, not the bits'


def cut_profile(rows: Sequence[Complex64Array]) -> Profile:
    """For bursts already cut, given as one (bursts, samples) array per emitter."""
    surveyed = np.concatenate([own[:SURVEYED_PER_EMITTER] for own in rows])
    lead = int(np.median(onsets(surveyed)))
    heads = np.abs(surveyed[:, : lead + MATCHED_SAMPLES]).astype(float)
    envelope = (heads / (heads.mean(axis=1, keepdims=True) + TINY)).mean(axis=0)
    return Profile("cut", surveyed.shape[1], lead, envelope=envelope.round(3).tolist())


def detected_profile(bursts: Sequence[Sequence[Burst]], rate_hz: float, whole_band: bool) -> Profile:
    """For bursts of any baseband, given as one list per emitter. `rate_hz` is the bundle's."""
    surveyed = [[burst for burst in sent if not burst.flaw][:SURVEYED_PER_EMITTER] for sent in bursts]
    surveyed = [sent for sent in surveyed if sent]
    if not surveyed:
        raise InputError("no clean bursts were found; look at a file with `emitterwatch detect`")
    bandwidths_hz = [float(np.median([bandwidth_of(burst) for burst in sent])) for sent in surveyed]
    widest_hz = max(bandwidths_hz)
    channel_hz = channel_for(widest_hz)
    # A wide signal is kept whole: it has no neighbours as near as its skirts, and they hold its fingerprint.
    whole_band = whole_band or channel_hz > MAX_CHANNEL * rate_hz

    def at(working_hz: float, sent: Iterable[Burst]) -> Iterator[Burst]:
        """One at a time, since pulse trains are long."""
        return (about_carrier(burst, working_hz, None if whole_band else channel_hz / working_hz) for burst in sent)

    working_hz = rate_hz if whole_band else _working_rate_hz(2 * channel_hz, rate_hz)
    if _are_trains(at(working_hz, chain.from_iterable(sent[:8] for sent in surveyed))):
        working_hz = max(working_hz, _working_rate_hz(PULSE_OVERSAMPLING * widest_hz, rate_hz))
        profile = _pulse_profile(at(working_hz, chain.from_iterable(surveyed)), whole_band)
    else:
        profile = _packet_profile([list(at(working_hz, sent)) for sent in surveyed])
    return replace(
        profile,
        rate=working_hz / rate_hz,
        bandwidth=round(float(np.median(bandwidths_hz)) / working_hz, 4),
        keyed=not whole_band,
        channel=1.0 if whole_band else round(channel_hz / working_hz, 4),
    )


def _working_rate_hz(least_hz: float, most_hz: float) -> float:
    """250 kS/s, doubled as often as needed, so that recordings at other rates give the same."""
    return min(USUAL_RATE_HZ * 2 ** max(0, ceil(log2(least_hz / USUAL_RATE_HZ))), most_hz)


def _are_trains(bursts: Iterable[Burst]) -> bool:
    """Whether the usual burst is many pulses of a plain carrier."""

    def is_train(burst: Burst) -> bool:
        starts, lengths = find_pulses(burst.samples)
        if len(starts) < MIN_TRAIN_PULSES:
            return False
        heads = np.diff(starts, prepend=starts[0] - MIN_TRAIN_PAUSE) - np.append(0, lengths[:-1]) >= MIN_TRAIN_PAUSE
        if heads.sum() < MIN_TRAIN_PULSES:
            return False
        pieces = np.c_[starts[heads], (starts + lengths)[np.append(heads[1:], True)]][:32]
        return 2 * sum(is_plain_carrier(burst.samples[start:stop]) for start, stop in pieces) > len(pieces)

    return bool(np.mean(list(map(is_train, bursts))) >= 0.5)


def _pulse_profile(bursts: Iterable[Burst], singly: bool) -> Profile:
    trains = [train for burst in bursts if len((train := find_pulses(burst.samples))[0]) > 1]
    if not trains:
        raise InputError("the bursts hold no distinct pulses; record at a higher gain or sample rate")
    lengths = np.concatenate([lengths for _, lengths in trains])
    pauses = [np.diff(starts) - lengths[:-1] for starts, lengths in trains]
    pulse, long_pulse = np.quantile(lengths, [0.1, 0.9])
    pause = np.quantile(np.concatenate(pauses), 0.1)
    # Filtered noise changes slowly, so more of it must be seen to read its level.
    lead = int(np.clip(min(pulse / (8 if singly else 3), pause / 2), 2, 128))
    # Where pulse lengths carry bits, the window ends before the shortest pulse does.
    body = pulse + min(pulse / 8 + 4, pause / 2) if long_pulse < 1.15 * pulse else 0.85 * pulse
    pulses = int(np.median([len(starts) for starts, _ in trains]))
    return Profile(
        "pulses",
        window=max(16, min(lead + int(body), MAX_PACKET_WINDOW)),
        lead=lead,
        pulse=int(pulse),
        pulses=pulses,
        stack=1 if singly else int(np.clip(pulses // 4, 1, MAX_STACK)),
    )


def _packet_profile(bursts: Sequence[Sequence[Burst]]) -> Profile:
    short = np.quantile([burst.extent for own in bursts for burst in own], 0.1)
    shortest = min(np.quantile([burst.extent for burst in own], 0.25) for own in bursts)
    body = int(min(0.97 * min(short, shortest), MAX_PACKET_WINDOW - PACKET_LEAD))
    heads = np.concatenate([slices(b.samples, np.array([b.lead]), body) for own in bursts for b in own])
    body = min(body, max(_preamble_length(heads), MIN_PACKET_WINDOW - PACKET_LEAD))
    return Profile("packet", PACKET_LEAD + body, PACKET_LEAD)


def _preamble_length(heads: Complex64Array) -> int:
    """How many samples pass before packets differ in their bits. Shape of `heads`: (packets, samples).

    What follows may be an address, which must not be seen, or a payload, which would drown the hardware's marks.
    Hardware bends a waveform slightly and all along; bits change it grossly from some point on. Two readings look
    for that point: keying shows in the phase steps, and noise-like signals in how well packets match.
    """
    count, length = heads.shape
    if count < 2 or length < TURN_ON + 3 * SPAN:
        return length
    heads = heads[:, TURN_ON:] / np.sqrt(power(heads).mean(axis=1, keepdims=True))

    def spans(values: np.ndarray) -> np.ndarray:
        return sliding_window_view(values, SPAN, axis=-1)[..., :: SPAN // 4, :].mean(axis=-1)

    carriers = carrier_of(phase_steps(heads[:, : 2 * SPAN + 1]))[:, None]
    heads = heads * np.exp(-2j * np.pi * carriers * np.arange(heads.shape[1]))
    steps = heads[:, 2:] * heads[:, :-2].conj()
    steps = steps / (np.abs(steps) + 0.2)
    scatter = spans(steps.var(axis=0))
    keyed = scatter > scatter[:4].mean() + 0.3 * steps.var(axis=1).mean()

    others = np.roll(heads, count // 2, axis=0)  # of another emitter, where there is one
    shifted = [np.roll(others, lag, axis=1) for lag in range(-2, 3)]
    matches = [
        np.abs(spans(heads * own.conj())) / np.sqrt(spans(power(heads)) * spans(power(own)) + TINY) for own in shifted
    ]
    match = np.max(matches, axis=0).mean(axis=0)[: len(keyed)]
    lit = spans(power(heads).mean(axis=0))[: len(keyed)] > 0.5  # in a pause, only noise is compared
    differs = keyed | (lit & (match < 0.65 * match[:4].mean()))
    return TURN_ON + int(differs.argmax()) * SPAN // 4 if differs.any() else length
