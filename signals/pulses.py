"""The single pulses of an on-off keyed burst."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .arrays import TINY, Complex64Array, IntArray, power, runs, slices
from .detection.burst import rising_edges

SMOOTHING = 8
MIN_PULSE = 12
MAX_JITTER = 3  # samples by which noise misplaces a faint pulse
LINE_SAMPLES = 256  # of a pulse, in which a carrier that settles still makes one line


def find_pulses(samples: Complex64Array) -> tuple[IntArray, IntArray]:
    """First sample and length of each pulse, measured at the half-amplitude points."""
    cells = samples[: len(samples) // SMOOTHING * SMOOTHING].reshape(-1, SMOOTHING).view(np.float32)
    smooth = np.vecdot(cells, cells) / SMOOTHING
    if not len(smooth):
        return np.zeros(0, int), np.zeros(0, int)
    ordered = np.sort(smooth)
    dark = int(ordered.searchsorted(np.float32(0.4 * sorted_quantile(ordered, 0.99)), "right"))
    if dark == len(ordered):
        return np.zeros(0, int), np.zeros(0, int)
    level = sorted_quantile(ordered[dark:], 0.5)
    noise = sorted_quantile(ordered[:dark], 0.5) if dark else 0.0
    on = np.flatnonzero(smooth > (level + noise) / 2.5)
    first, stop = runs(on, bridge=1)
    heads, tails = (on[first] - 2) * SMOOTHING, (on[stop - 1] + 3) * SMOOTHING
    reach = 4 * SMOOTHING
    starts = heads + rising_edges(power(slices(samples, heads, reach)), noise, level)
    stops = tails - rising_edges(power(slices(samples, tails - reach, reach))[:, ::-1], noise, level)
    real = stops - starts >= max(MIN_PULSE, 0.2 * sorted_quantile(np.sort(stops - starts), 0.5))
    return starts[real], (stops - starts)[real]


def sorted_quantile(ordered: np.ndarray, share: float) -> float:
    """`np.quantile` of rising values. On one burst, its checks alone take longer than sorting does."""
    below, beyond = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered.item(int(below)), ordered.item(int(below) + (beyond > 0))
    return low + beyond * (high - low)


def realigned(samples: Complex64Array, firsts: IntArray, length: int) -> IntArray:
    """Each window's first sample, moved to best match the mean envelope, as jitter would blur a stack's edges."""
    for _ in range(2):
        envelopes = np.abs(slices(samples, firsts - MAX_JITTER, length + 2 * MAX_JITTER))
        shifted = sliding_window_view(envelopes, length, axis=1)
        mean = shifted[:, MAX_JITTER].mean(axis=0)
        firsts = firsts - MAX_JITTER + np.vecdot(shifted, mean - mean.mean()).argmax(axis=1)
    return firsts


def stacked(windows: Complex64Array, depth: int) -> Complex64Array:
    """Means of about `depth` consecutive pulses, turned to one phase. Shape: (pulses, samples) -> (stacks, samples).

    Noise biases whatever is measured on a pulse, and no mean of those measures takes the bias out. This does.
    """
    firsts = np.linspace(0, len(windows), max(1, len(windows) // depth), endpoint=False).astype(int)
    counts = np.diff(firsts, append=len(windows))
    means = windows[firsts + counts // 2]
    for _ in range(2):
        matches = np.vecdot(windows, np.repeat(means, counts, axis=0))
        means = np.add.reduceat(windows * (matches / (np.abs(matches) + TINY))[:, None], firsts)
        means /= counts[:, None].astype(np.float32)
    return means


def is_plain_carrier(pulse: Complex64Array) -> bool:
    """Whether most of the energy at the start of a pulse lies in one spectral line."""
    head = pulse[:LINE_SAMPLES]
    return bool(power(np.fft.fft(head, 4 * LINE_SAMPLES)).max() > 0.6 * len(head) * power(head).sum())
