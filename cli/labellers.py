"""Ways to name the sender of a burst without a model."""

import json
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from ..signals.arrays import power
from ..signals.detection.burst import Burst
from ..signals.errors import InputError
from ..signals.formats.samples import sample_format

SAME_CARRIER_HZ = 5000.0
SAME_DURATION = 1.5
MAX_SORTED = 200
DECODER_PAUSE_S = 0.15  # longer than the silence after which any of rtl_433's decoders gives up on a packet
DECODER_RATE_HZ = 250e3  # what most of its decoders were written for
LEAST_CHANNEL_HZ = 60e3
MINMAX_ABOVE_HZ = 800e6  # where rtl_433 changes to its other FSK detector
_ID = ("model", "channel", "id")


@dataclass
class _Kind:
    name: str
    carrier_hz: float
    duration: float


class Sorter:
    """Likely emitters, told apart by carrier and duration. Both are followed as they drift.

    None joins a folder of an earlier run: two sensors of one model can lie closer than one of them drifts.
    """

    def __init__(self, out: Path) -> None:
        self._out = out
        self._kinds: list[_Kind] = []

    def __call__(self, burst: Burst) -> str | None:
        carrier_hz = burst.offset_hz if burst.band.rate_hz else burst.carrier
        duration = burst.duration_s if burst.band.rate_hz else burst.extent
        alike = [kind for kind in self._kinds if 1 / SAME_DURATION < duration / kind.duration < SAME_DURATION]
        kind = min(alike, key=lambda kind: abs(kind.carrier_hz - carrier_hz), default=None)
        if kind is None or abs(kind.carrier_hz - carrier_hz) > SAME_CARRIER_HZ:
            if len(self._kinds) == MAX_SORTED:
                return None
            self._kinds.append(kind := _Kind(self._claim_folder(), carrier_hz, duration))
        kind.carrier_hz += 0.3 * (carrier_hz - kind.carrier_hz)
        kind.duration += 0.3 * (duration - kind.duration)
        return kind.name

    def _claim_folder(self) -> str:
        self._out.mkdir(parents=True, exist_ok=True)
        numbers = count(1)
        while True:
            with suppress(FileExistsError):
                (folder := self._out / f"unnamed-{next(numbers)}").mkdir()
                return folder.name


class Rtl433:
    """rtl_433 fed with our own samples, one burst at a time, since two programs cannot share a dongle."""

    def __init__(self) -> None:
        if not (program := shutil.which("rtl_433")):
            raise InputError("rtl_433 is not on the PATH; on Debian or Ubuntu run `apt install rtl-433`")
        self._program = program

    def __call__(self, burst: Burst) -> str | None:
        if burst.bandwidth_hz > 0:  # or a stronger neighbour in its baseband would lend it its name
            usual_hz = max(DECODER_RATE_HZ, 2 * burst.bandwidth_hz)
            burst = burst.centred().at_rate(
                min(max(LEAST_CHANNEL_HZ, 2 * burst.bandwidth_hz), burst.band.known_rate_hz)
            )
            burst = burst.at_rate(usual_hz)
        rate_hz, centre_hz = burst.band.known_rate_hz, burst.band.centre_hz
        level = np.sqrt(np.quantile(power(burst.samples), 0.99)) + 1e-20
        padded = np.pad(burst.samples * np.float32(0.8 / level), int(DECODER_PAUSE_S * rate_hz))
        samples = sample_format("cu8").encode(padded)
        # The frequency comes first, since above 800 MHz it resets a rate of 250k.
        tuning = [*(["-f", f"{centre_hz:.0f}"] if centre_hz else []), "-s", f"{rate_hz:.0f}"]
        names = self._decode(samples, tuning)
        if not names and (centre_hz or 0) > MINMAX_ABOVE_HZ:  # that detector misses some real sensors, OOK ones too
            names = self._decode(samples, [*tuning, "-Y", "classic"])
        return names.pop() if len(names) == 1 else None

    def _decode(self, samples: bytes, options: list[str]) -> set[str]:
        command = [self._program, "-c", "0", *options, "-F", "json", "-r", "cu8:-"]
        output = subprocess.run(command, input=samples, capture_output=True, check=False)
        packets = [json.loads(line) for line in output.stdout.splitlines() if line.startswith(b"{")]
        return {"-".join(str(packet[key]) for key in _ID if key in packet) for packet in packets if "model" in packet}
