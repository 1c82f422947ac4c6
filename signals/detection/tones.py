"""Removal of steady tones: receiver spurs and unmodulated neighbours."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Complex64Array

SEGMENT = 512
SEARCH_SEGMENTS = 8
SEARCH_EVERY_CELLS = 16
IDLE_CELLS = 64  # between searches while there is no sign of a tone
MAX_TONES = 4
_TAPER = np.hanning(SEGMENT).astype(np.float32)


@dataclass
class _Tone:
    frequency: float  # cycles per sample
    strength: float  # amplitude when it was found
    heard: bool = True


class ToneCanceller:
    """Subtracts tones that were there from the start, or that outlast the time between two searches."""

    def __init__(self) -> None:
        self._cells_seen = 0
        self._candidates: list[float] = []
        self._tones: list[_Tone] = []

    @property
    def granule(self) -> int:
        """Samples are clean only in whole multiples of this."""
        return SEGMENT if self._tones else 1

    def cancel(self, cells: Complex64Array) -> None:
        """Clean `cells` in place. Shape: (cells, samples), with samples a multiple of SEGMENT."""
        for index in range(len(cells)):
            for tone in self._tones:
                _subtract(cells[index], tone)
            if self._cells_seen % (SEARCH_EVERY_CELLS if self._tones or self._candidates else IDLE_CELLS) == 0:
                self._search(cells[index])
            self._cells_seen += 1

    def _search(self, cell: Complex64Array) -> None:
        self._tones = [tone for tone in self._tones if tone.heard]
        for tone in self._tones:
            tone.heard = False
        earlier, self._candidates = self._candidates, []
        segments = cell.reshape(-1, SEGMENT)
        for frequency in _steady_lines(segments[:: len(segments) // SEARCH_SEGMENTS]):
            self._candidates.append(frequency)
            lasting = self._cells_seen == 0 or any(abs(frequency - other) < 2 / SEGMENT for other in earlier)
            if lasting and len(self._tones) < MAX_TONES and (tone := _confirm(cell, frequency)):
                self._tones.append(tone)
                _subtract(cell, tone)


def _steady_lines(segments: Complex64Array) -> list[float]:
    """Frequencies of narrow peaks present in every segment, strongest first. DC is the noise floor's business."""
    least = np.abs(np.fft.fft((segments - segments.sum() / segments.size) * _TAPER)).min(axis=0) ** 2
    # A tone at a tenth of the noise power stands this far above the minima of noise alone.
    peaks = np.flatnonzero(least > 200 * np.partition(least, SEGMENT // 2)[SEGMENT // 2])
    if not len(peaks):
        return []

    def beside(bins: int) -> np.ndarray:
        return np.maximum(least[peaks - bins], least[(peaks + bins) % SEGMENT])

    peaks = peaks[(least[peaks] >= beside(1)) & (least[peaks] > 30 * beside(4))]
    return np.fft.fftfreq(SEGMENT)[peaks[np.argsort(-least[peaks])]][:MAX_TONES].tolist()


def _amplitudes(cell: Complex64Array, frequency: float, span: int) -> tuple[Complex64Array, Complex64Array]:
    """The tone's complex amplitude in each span of the cell, and the one span of carrier that it multiplies."""
    carrier = np.exp(2j * np.pi * frequency * np.arange(span)).astype(np.complex64)
    return np.vecdot(carrier, cell.reshape(-1, span)) / span, carrier


def _frequency_error(amplitudes: Complex64Array, frequency: float) -> float:
    steps = amplitudes[1:] * amplitudes[:-1].conj() * np.exp(-2j * np.pi * frequency * SEGMENT)
    return float(np.median(np.angle(steps))) / (2 * np.pi * SEGMENT)


def _confirm(cell: Complex64Array, frequency: float) -> _Tone | None:
    """A keyed carrier has a spectral line too, but keeps switching off."""
    frequency += _frequency_error(_amplitudes(cell, frequency, SEGMENT)[0], frequency)
    low, high = np.quantile(np.abs(_amplitudes(cell - cell.mean(), frequency, 64)[0]), [0.05, 0.97])
    return _Tone(frequency, float(low)) if low > 0.45 * high else None


def _subtract(cell: Complex64Array, tone: _Tone) -> None:
    """A notch 1/SEGMENT of the band wide, which follows the tone's drift, phase noise and level."""
    amplitudes, carrier = _amplitudes(cell, tone.frequency, SEGMENT)
    sizes = np.abs(amplitudes)
    usual = float(np.median(sizes))
    tone.heard |= usual > 0.03 * tone.strength
    if sizes.max() < 1.3 * usual:
        tone.frequency += 0.2 * _frequency_error(amplitudes, tone.frequency)
    cell.reshape(-1, SEGMENT)[:] -= amplitudes[:, None] * carrier
