"""Ways to name the sender of a burst without a model."""

import json
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np

from ...signals.arrays import power
from ...signals.detection.burst import Burst
from ...signals.errors import InputError
from ...signals.formats.samples import sample_format

SAME_CARRIER_HZ = 5000.0
SAME_DURATION = 1.5
MAX_SORTED = 200
DECODER_PAUSE_S = 0.15  # longer than the silence after which any of rtl_433's decoders gives up on a packet


@dataclass
class _Kind:
    carrier_hz: float
    duration: float


class Sorter:
    """Likely emitters, told apart by carrier and duration. Both are followed as they drift."""

    def __init__(self) -> None:
        self._kinds: list[_Kind] = []

    def __call__(self, burst: Burst, rate_hz: float) -> str | None:
        carrier_hz = burst.carrier * rate_hz
        alike = [kind for kind in self._kinds if 1 / SAME_DURATION < burst.extent / kind.duration < SAME_DURATION]
        kind = min(alike, key=lambda kind: abs(kind.carrier_hz - carrier_hz), default=None)
        if kind is None or abs(kind.carrier_hz - carrier_hz) > SAME_CARRIER_HZ:
            if len(self._kinds) == MAX_SORTED:
                return None
            self._kinds.append(kind := _Kind(carrier_hz, burst.extent))
        kind.carrier_hz += 0.3 * (carrier_hz - kind.carrier_hz)
        kind.duration += 0.3 * (burst.extent - kind.duration)
        return f"unnamed-{next(row for row, other in enumerate(self._kinds) if other is kind) + 1}"


class Rtl433:
    """rtl_433 fed with our own samples, one burst at a time, since two programs cannot share a dongle."""

    def __init__(self) -> None:
        if not (program := shutil.which("rtl_433")):
            raise InputError("rtl_433 is not on the PATH; on Debian or Ubuntu run `apt install rtl-433`")
        self._program = program

    def __call__(self, burst: Burst, rate_hz: float) -> str | None:
        level = np.sqrt(np.quantile(power(burst.samples), 0.99)) + 1e-20
        padded = np.pad(burst.samples * np.float32(0.8 / level), int(DECODER_PAUSE_S * rate_hz))
        command = [self._program, "-c", "0", "-s", f"{rate_hz:.0f}", "-F", "json", "-r", "cu8:-"]
        output = subprocess.run(command, input=sample_format("cu8").encode(padded), capture_output=True, check=False)
        packets = [json.loads(line) for line in output.stdout.splitlines() if line.startswith(b"{")]
        names = {"-".join(str(own[key]) for key in ("model", "id") if key in own) for own in packets if "model" in own}
        return names.pop() if len(names) == 1 else None
