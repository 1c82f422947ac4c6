"""The IEEE 802.11 OFDM waveform at any instants, and so at any sample rate."""

import numpy as np

from .arrays import FloatArray

SHORT_PERIOD_S = 0.8e-6
PREAMBLE_S = 16e-6
SUBCARRIERS = np.arange(-26, 27)
_SHORT = np.zeros(53, complex)
_SHORT[2::4] = np.sqrt(13 / 6) * (1 + 1j) * np.array([1, -1, 1, -1, -1, 1, 0, -1, -1, 1, 1, 1, 1])
_LONG = np.array([{"+": 1, "-": -1, "0": 0}[sign] for sign in "++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++"])


def field(symbols: np.ndarray, time_s: FloatArray, begin_s: float, end_s: float, guard_s: float) -> np.ndarray:
    """One field at unit power. Shapes: (53,) or (bursts, 53), (bursts, samples) -> (bursts, samples)."""
    weight = (np.tanh((time_s - begin_s) / 40e-9) - np.tanh((time_s - end_s) / 40e-9)) / 2
    columns = np.flatnonzero(weight.max(axis=0) > 1e-4)
    turn = np.exp(2j * np.pi * 312.5e3 * (time_s[:, columns] - begin_s - guard_s))
    total = np.polynomial.polynomial.polyval(turn, np.atleast_2d(symbols).T[:, :, None], tensor=False)
    signal = np.zeros(time_s.shape, complex)
    signal[:, columns] = weight[:, columns] * total * turn**-26 / np.sqrt(52)
    return signal


def preamble(time_s: FloatArray) -> np.ndarray:
    """The short and long training fields, which begin every packet."""
    return field(_SHORT, time_s, 0, 8e-6, guard_s=0) + field(_LONG, time_s, 8e-6, PREAMBLE_S, guard_s=1.6e-6)
