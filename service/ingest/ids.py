"""A burst's id and data, as rtl_433 reads them at the burst's own baseband."""

from collections.abc import Sequence
from math import log10, nan

import numpy as np

from ...signals.arrays import Complex64Array, power
from ...signals.detection.burst import Burst
from ...signals.frontend import USUAL_RATE_HZ
from .rtl433 import ON_LEVEL, Mode, Reading

NARROW, WIDE = Mode(250_000, "classic"), Mode(1_000_000, "minmax")  # rtl_433's defaults below and above 800 MHz
WIDE_ABOVE_HZ = 800e6
BANDWIDTHS = 1.4  # that the filter passes
LEAST_CHANNEL = 0.12  # but at least this share of the decoder's rate, or its shortest pulses would be smeared
LEAST_SNR_DB = 3.0  # after the filter. Below it nothing is read, but decoders with weak checksums find ids in noise
SHORTEST_S = 0.0005  # no packet that rtl_433 knows is shorter
_ID = ("model", "channel", "id")
_INTEGRITY = {"CRC": 3, "DIGEST": 3, "CHECKSUM": 2, "PARITY": 1}


def name_of(reading: Reading) -> str:
    return "-".join(str(reading[key]) for key in _ID if key in reading)


def modes_for(burst: Burst) -> list[Mode]:
    """In the order in which to try them. There are none for a burst that cannot hold a packet."""
    if not burst.duration_s >= SHORTEST_S:
        return []
    if BANDWIDTHS * burst.bandwidth_hz > NARROW.rate_hz:
        modes = [WIDE]
    else:
        modes = [NARROW, WIDE] if (burst.frequency_hz or np.inf) > WIDE_ABOVE_HZ else [NARROW]
    return [mode for mode in modes if not _filtered_snr_db(burst, mode) < LEAST_SNR_DB]


def _channel_hz(burst: Burst, mode: Mode) -> float:
    return min(max(LEAST_CHANNEL * mode.rate_hz, BANDWIDTHS * burst.bandwidth_hz), burst.band.known_rate_hz)


def _filtered_snr_db(burst: Burst, mode: Mode) -> float:
    """NaN where no detector has measured the burst."""
    if not burst.bandwidth_hz > 0:
        return nan
    measured_hz = min(max(USUAL_RATE_HZ, burst.bandwidth_hz), burst.band.known_rate_hz)
    return burst.snr_db + 10 * log10(measured_hz / _channel_hz(burst, mode))


def baseband(burst: Burst, mode: Mode) -> Complex64Array:
    """Centred, rid of its neighbours and of most of the noise, and at the level that the decoder expects."""
    if np.isfinite(burst.carrier):
        burst = burst.centred()
    if burst.bandwidth_hz > 0:
        burst = burst.at_rate(_channel_hz(burst, mode))
    burst = burst.at_rate(mode.rate_hz)
    strengths = power(burst.body[:: burst.extent // 4096 + 1])
    level = np.median(strengths[strengths >= np.quantile(strengths, 0.98) / 3])
    return burst.samples * np.float32(ON_LEVEL / (level**0.5 + 1e-20))


def whole_reading(readings: Sequence[Reading]) -> Reading | None:
    """What one sender said in a burst, which may hold repeats and several types of message.

    Where the same pulses read as several models, the one with the strongest integrity check is believed. Two ids of
    that model mean a collision or a misreading, and then neither is.
    """
    if not readings:
        return None
    model = max(readings, key=lambda reading: _INTEGRITY.get(reading.get("mic", ""), 0))["model"]
    believed = [reading for reading in readings if reading["model"] == model]
    if len(set(map(name_of, believed))) > 1:
        return None
    return {key: value for reading in believed for key, value in reading.items()}
