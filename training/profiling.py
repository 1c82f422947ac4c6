"""Working out a profile from training bursts, so that the user sets nothing."""

from collections.abc import Sequence

import numpy as np

from ..signals.arrays import TINY, Complex64Array, power, slices
from ..signals.detection.burst import Burst
from ..signals.detection.detector import Spacing
from ..signals.errors import InputError
from ..signals.profile import Profile, onsets
from ..signals.pulses import find_pulses

SURVEYED_PER_EMITTER = 64
MAX_PACKET_WINDOW = 4096
MIN_PACKET_WINDOW = 64
MATCHED_SAMPLES = 256
PACKET_LEAD = 16
TURN_ON = 32  # samples in which gross differences are the hardware's, not the bits'


def cut_profile(rows: Sequence[Complex64Array]) -> Profile:
    """For bursts already cut, given as one (bursts, samples) array per emitter."""
    surveyed = np.concatenate([own[:SURVEYED_PER_EMITTER] for own in rows])
    lead = int(np.median(onsets(surveyed)))
    heads = np.abs(surveyed[:, : lead + MATCHED_SAMPLES]).astype(float)
    envelope = (heads / (heads.mean(axis=1, keepdims=True) + TINY)).mean(axis=0)
    return Profile("cut", surveyed.shape[1], lead, envelope=envelope.round(3).tolist())


def detected_profile(bursts: Sequence[Sequence[Burst]], spacing: Spacing) -> Profile:
    """For bursts found in recordings, given as one list per emitter."""
    surveyed = [[burst for burst in own if not burst.flaw][:SURVEYED_PER_EMITTER] for own in bursts]
    surveyed = [own for own in surveyed if own]
    if not surveyed:
        raise InputError("no clean bursts were found; look at a file with `emitterwatch detect`")
    return _pulse_profile(surveyed, spacing) if spacing.trains else _packet_profile(surveyed)


def _pulse_profile(bursts: Sequence[Sequence[Burst]], spacing: Spacing) -> Profile:
    trains = [train for own in bursts for burst in own if len((train := find_pulses(burst.samples))[0]) > 1]
    if not trains:
        raise InputError("the bursts hold no distinct pulses; record at a higher gain or sample rate")
    lengths = np.concatenate([lengths for _, lengths in trains])
    pauses = [np.diff(starts) - lengths[:-1] for starts, lengths in trains]
    pulse, long_pulse = np.quantile(lengths, [0.1, 0.9])
    pause = np.quantile(np.concatenate(pauses), 0.1)
    lead = int(np.clip(min(pulse / 8, pause / 2), 2, 128))
    # Where pulse lengths carry bits, the window ends before the shortest pulse does.
    body = pulse + min(pulse / 8 + 4, pause / 2) if long_pulse < 1.15 * pulse else 0.85 * pulse
    longest_pause = np.quantile([own.max() for own in pauses], 0.75)
    return Profile(
        "pulses",
        window=max(16, min(lead + int(body), MAX_PACKET_WINDOW)),
        lead=lead,
        gap=max(Spacing.gap, int(min(max(spacing.gap, 1.2 * longest_pause), 3 * longest_pause))),
        pulse=int(pulse),
        pulses=int(np.median([len(starts) for starts, _ in trains])),
    )


def _packet_profile(bursts: Sequence[Sequence[Burst]]) -> Profile:
    short, long = np.quantile([burst.length for own in bursts for burst in own], [0.1, 0.9])
    shortest = min(np.quantile([burst.length for burst in own], 0.25) for own in bursts)
    body = int(min(0.97 * min(short, shortest), MAX_PACKET_WINDOW - PACKET_LEAD))
    heads = [np.concatenate([slices(b.samples, np.array([b.lead]), body) for b in own]) for own in bursts]
    body = min(body, max(_shared_prefix(heads), MIN_PACKET_WINDOW - PACKET_LEAD))
    return Profile("packet", PACKET_LEAD + body, PACKET_LEAD, fixed_length=int(long) if long < 1.05 * short else 0)


def _shared_prefix(heads: Sequence[Complex64Array]) -> int:
    """How many samples pass before the packets carry an address.

    Hardware bends a waveform slightly. An address shows as a stretch in which each emitter repeats itself, and
    emitters differ from each other about as much as one symbol does from the next.
    """
    length, lag, span = heads[0].shape[1], 2, 16
    if len(heads) < 2 or length <= TURN_ON + lag + span:
        return length
    patterns, scatter = [], []
    for own in heads:
        steps = (own[:, lag:] * own[:, :-lag].conj())[:, TURN_ON:]
        steps = steps / power(own).mean(axis=1, keepdims=True)
        steps = steps * np.exp(-1j * np.angle(steps[:, : 4 * span].sum(axis=1, keepdims=True)))
        patterns.append(steps.mean(axis=0))
        scatter.append(steps.var(axis=0) / max(len(own) - 1, 1))
    between = np.var(patterns, axis=0, ddof=1) - np.mean(scatter, axis=0)
    swing = np.var(patterns, axis=1).mean() + np.mean(scatter) * np.mean([len(own) for own in heads])
    differs = np.convolve(between, np.ones(span) / span, "valid") > 0.3 * swing
    return TURN_ON + int(differs.argmax()) - span if differs.any() else length
