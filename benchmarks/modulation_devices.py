"""The real transmitters that modulation recognition is measured on, in two halves, and their bursts at any rate."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import fft

from emitterwatch.models.modulation_results import Candidates, bursts_to_describe
from emitterwatch.signals.formats.files import open_file
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.recording import Capture, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import WHOLE_BAND
from emitterwatch.signals.tuner import Band

# Fixed before any result was seen. The design half has the five that were known to fail, and alternate others.
HALVES = {
    "design": {
        "ook": "ism/Acurite-5n1 ism/Bresser ism/Hideki ism/TFA modulation/ook/ neighbourhood/esperanza/ "
        "neighbourhood/s3318p/ neighbourhood/schrader-tpms/ neighbourhood/wh5/ sl109h/sensor-140/",
        "fsk": "ism/Danfoss modulation/2fsk/ modulation/gfsk/ neighbourhood/current-cost/ neighbourhood/oil-3/",
        "ofdm": "modulation/ofdm/dot11a",
    },
    "held-out": {
        "ook": "ism/Acurite-986 ism/Fineoffset ism/LaCrosse neighbourhood/acurite-606tx/ neighbourhood/rubicson/ "
        "neighbourhood/wh1080/ sl109h/sensor-134/ sl109h/sensor-188/ sl109h/sensor-197/ sl109h/sensor-201/",
        "fsk": "ism/Renault neighbourhood/efergy-e2/ neighbourhood/oil-1/ neighbourhood/oil-2/",
        "ofdm": "modulation/ofdm/dot11n",
    },
}
RATES_HZ = (250e3, 2.4e6, 10e6)
FAMILIES = {"ook": "ook"} | dict.fromkeys(("2fsk", "cpfsk", "gfsk", "msk"), "fsk")


class Device(NamedTuple):
    name: str
    family: str
    paths: list[Path]


def devices(data: Path, half: str, families=("ook", "fsk")) -> list[Device]:
    return [
        Device(prefix.strip("/"), family, sorted(data.glob(prefix + "*")))
        for family in families
        for prefix in HALVES[half][family].split()
    ]


def main_burst(bursts):
    return max(bursts, key=lambda burst: burst.length * 10 ** (burst.snr_db / 10), default=None)


def widened(samples, factor, seed):
    """A capture somewhere in a band that is `factor` times as wide, the rest of which has its own noise density."""
    rng = np.random.default_rng(seed)
    blocks = samples[: len(samples) // 1250 * 1250].reshape(-1, 250)
    powers = np.vecdot(blocks, blocks).real
    samples = blocks.ravel() - blocks[powers <= 2 * powers.min()].mean()  # or the receiver's DC would become a carrier
    noise = np.median(np.quantile(np.abs(fft.fft(blocks * np.hanning(250))) ** 2, 0.1, axis=0)) / (0.375 * 250)
    noise /= 0.105  # a tenth of exponential values lie under this
    count = round(len(samples) * factor)
    spectrum = rng.standard_normal(2 * count, np.float32).view("c8") * np.float32((noise * len(samples) / 2) ** 0.5)
    shift = round(rng.uniform(-0.4, 0.4) * (count - len(samples)))
    spectrum[np.rint(fft.fftfreq(len(samples)) * len(samples)).astype(int) + shift] = fft.fft(samples)
    return fft.ifft(spectrum, overwrite_x=True)


def candidates(path: Path, rate_hz: float) -> list[Candidates]:
    """The bursts that `emitterwatch modulation` finds. Cut rows, and faster recordings, stay as they are."""
    content = open_file(path, Hints())
    if isinstance(content, Recording) and (factor := rate_hz / content.captures[0].band.known_rate_hz) > 1:
        (capture,) = content.captures
        samples = widened(capture.read(0, len(capture)), factor, len(capture))
        content = Recording([Capture(samples.view(np.uint8), sample_format("cf32"), Band(rate_hz))])
    return list(bursts_to_describe(content, WHOLE_BAND))
