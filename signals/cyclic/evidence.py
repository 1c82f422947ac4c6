"""All that the modulation SVM sees of a burst: its frame's cyclic features, and how the whole of it is keyed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, FloatArray
from .cycles import Survey
from .features import Analysis, Features, analyse
from .jammers import strongest_tone
from .keying import Keying, keying
from .prefix import Prefix, cyclic_prefix
from .rows import fft, interpolated, power
from .symbols import sureness

STEPS = 8  # in a symbol, at which its phase is followed
SYMBOLS = 256
PREFIX_TRIES = 3
NOISE_LIKE = 1.6  # a kurtosis: it is 2 for Gaussian noise and for OFDM, and 1 for a steady envelope


class Evidence(NamedTuple):
    features: Float32Array  # (rows, features)
    analysis: Analysis
    keyings: list[Keying]
    prefixes: list[Prefix]  # in samples of the narrowed burst


def evidence(frames: Complex64Array, bursts: Sequence[Complex64Array], frames_only: bool = False) -> Evidence:
    """`frames` are made from `bursts`. `frames_only` gives the features of format 1."""
    frames, cut = (frames, np.zeros(len(frames))) if frames_only else _carrier_turned_down(frames)
    analysis, keyings = analyse(frames), list(map(keying, bursts))
    prefixes = [cyclic_prefix(keyed.narrowed, PREFIX_TRIES) if _is_noise_like(keyed) else Prefix() for keyed in keyings]
    if frames_only:
        return Evidence(analysis.features, analysis, keyings, prefixes)
    whole = dict(zip(keyings[0].features, np.array([list(k.features.values()) for k in keyings]).T, strict=True))
    _, _, heights, pulsing = np.array(prefixes).T
    whole |= {"prefix": sureness(heights), "prefix_pulsing": sureness(1.5 * pulsing)}
    framed = {"carrier_cut": cut} | _phase_moves(analysis.found)
    features = np.column_stack([analysis.features, *framed.values(), *whole.values()])
    return Evidence(np.nan_to_num(features.astype(np.float32)), analysis, keyings, prefixes)


def _is_noise_like(keyed: Keying) -> bool:
    """Only such a burst is searched for a prefix. A short packet is mostly training fields, which are steadier."""
    return (
        keyed.features["unsteady"] > (NOISE_LIKE if len(keyed.narrowed) * keyed.divisor > 2000 else 1.3)
        and keyed.amplitude.fit < 0.82
    )


def _carrier_turned_down(frames: Complex64Array) -> tuple[Complex64Array, FloatArray]:
    """To the power of its sidebands. A stronger carrier would be taken for the whole band, and they for noise.

    Also returns the share of its amplitude that each carrier has lost.
    """
    spectra = power(fft.fft(frames))
    total, cut = spectra.sum(axis=1), np.zeros(len(frames))
    if len(rows := np.flatnonzero(spectra.max(axis=1) > 0.15 * total)):
        tones = strongest_tone(frames[rows])
        rest = power(frames[rows] - tones).sum(axis=1)
        noise = np.sort(spectra[rows, ::4], axis=1)[:, frames.shape[1] // 16] / np.log(4 / 3)
        wanted = np.maximum(rest - noise, 0.1 * rest)
        cut[rows] = (1 - np.sqrt(1.5 * wanted / (power(tones).sum(axis=1) + 1e-20))).clip(0)
        frames = frames.copy()
        frames[rows] -= cut[rows, None].astype(np.float32) * tones
    return frames, cut


def _phase_moves(found: Survey) -> Features:
    """Whether the phase moves by one of two amounts in a symbol, or by one of four, at the best timing."""
    steps = np.arange(STEPS * min(SYMBOLS, found.filtered.shape[1] // 4) + 1, dtype=np.float32)
    times = steps / (STEPS * found.rate[:, None]).astype(np.float32)
    points = interpolated(found.filtered, times)
    turns = points[:, 1:] * points[:, :-1].conj()
    phases = np.angle(turns).cumsum(axis=1)
    valid = times[:, STEPS + 1 :] < found.count[:, None] - 1
    moves = ((phases[:, STEPS:] - phases[:, :-STEPS]) * valid).reshape(len(times), -1, STEPS)
    rows, timing = np.arange(len(times)), np.einsum("rst,rst->rt", moves, moves).argmax(axis=1)
    moves, valid = moves[rows, :, timing], valid.reshape(moves.shape)[rows, :, timing]
    count = valid.sum(axis=1).clip(1)
    sizes = np.abs(moves - (moves.sum(axis=1) / count)[:, None]) * valid
    mean = sizes.sum(axis=1) / count + 1e-9
    rated = sureness(2 * np.maximum(found.clock.height, np.minimum(found.lower.height, found.upper.height)))
    return {
        "move": np.log((mean / np.pi).clip(0.15, 3) / 0.15) * rated,
        "two_moves": (mean / np.sqrt(np.vecdot(sizes, sizes) / count + 1e-9) - 0.75).clip(0) * rated,
        "four_moves": (-(np.cos(2 * np.pi * sizes / mean[:, None]) * valid).sum(axis=1) / count).clip(-0.3, 0.5)
        * rated,
    }
