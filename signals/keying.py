"""What a whole burst shows of its transmitter and one window cannot: its timing and its FSK deviation.

Each measure is of a class of symbols, such as the shortest pulses, so which bits were sent does not move it.
"""

import numpy as np

from .arrays import Complex64Array, FloatArray, IntArray

AGREEING = 1.1  # a ratio of lengths, as is the next
SAME_CLASS = 1.4  # short of the 1.5 between the nearest classes of any usual line code
SMOOTHING = 8  # samples, as is the next
LAG = 4
KEYED_SAMPLES = 1 << 15  # of a packet, which gets past any usual lead-in


def pulse_keying(starts: IntArray, lengths: IntArray) -> FloatArray:
    """Logarithms of the shortest usual pulse and of the shortest usual gap, in samples."""
    gaps = np.diff(starts) - lengths[:-1]
    return np.log([shortest_class(lengths), shortest_class(gaps)])


def packet_keying(body: Complex64Array) -> FloatArray:
    """Logarithms of the distance between the tones, in radians a sample, and of the shortest usual stay on one.

    `body` lies about its carrier. Without frequency keying, both describe how its phase wanders.
    """
    body = body[:KEYED_SAMPLES]
    steps = body[1:] * body[:-1].conj()
    sums = steps.cumsum()
    high = np.imag(sums[SMOOTHING:] - sums[:-SMOOTHING]) > 0
    edges = np.flatnonzero(high[1:] != high[:-1]) + 1
    stays = np.diff(edges, prepend=0, append=len(high))
    # Filtered noise draws the step between neighbouring samples towards zero, so a longer lag refines each tone.
    first = (SMOOTHING - LAG) // 2 + 1
    steps, strides = steps[SMOOTHING // 2 :][: len(high)], (body[LAG:] * body[:-LAG].conj())[first:][: len(high)]
    settled = high[:-LAG] == high[LAG:]
    settled = np.pad(settled, LAG // 2) if len(high) > LAG else np.zeros(len(high), bool)
    tones = []
    for on_tone in (settled & high, settled & ~high):
        coarse = np.angle(steps[on_tone].sum())
        tones.append(coarse + np.angle(strides[on_tone].sum() * np.exp(-1j * LAG * coarse)) / LAG)
    return np.log([abs(tones[0] - tones[1]) + 1e-3, shortest_class(stays)])


def shortest_class(lengths: IntArray) -> float:
    """The mean of the shortest lengths that agree and fill a twentieth of the time, as those that noise cuts do not."""
    if not len(lengths):
        return 1.0
    ordered = np.sort(lengths.clip(1))
    time = np.append(0, ordered.cumsum())
    filled = time[np.searchsorted(ordered, AGREEING * ordered + 1, "right")] - time[:-1]
    usual = ordered[(filled >= min(time[-1] / 20, filled.max())).argmax()]
    members = ordered[(ordered < SAME_CLASS * usual) & (AGREEING * ordered > usual)]
    return float(members[len(members) // 4 : len(members) - len(members) // 4].mean())
