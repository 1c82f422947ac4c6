"""Writing a simulated data set."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..formats.names import name_with_hints
from ..formats.samples import sample_format
from .aircraft import BAND, aircraft_samples
from .presets import Simulator
from .scene import stream

PAUSE_S = 0.04


def write_emitters(out: Path, simulator: Simulator, emitters: int, bursts: int, seed: int) -> Iterator[Path]:
    """One subfolder per emitter, with cut bursts as .npy or a cs16 recording. Yields each file once written."""
    preset = simulator.preset
    stem = f"day{simulator.day}_rx{simulator.receiver}_seed{seed}"
    name = name_with_hints(stem, preset.rate_hz, preset.centre_hz, ".npy" if preset.row else ".cs16")
    for emitter in range(emitters):
        path = out / f"emitter-{emitter:02d}" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if preset.row:
            np.save(path, simulator.bursts(emitter, bursts, seed))
        else:
            period = preset.length + int(PAUSE_S * preset.rate_hz)
            chunks = stream(simulator, lambda _, emitter=emitter: emitter, period, seed, bursts)
            with path.open("wb") as file:
                file.writelines(map(sample_format("cs16").encode, chunks))
        yield path


def write_aircraft(out: Path, emitters: int, bursts: int, seed: int) -> Iterator[Path]:
    """One cu8 recording for each aircraft, with frames that decode. The address is the label."""
    out.mkdir(parents=True, exist_ok=True)
    for emitter in range(emitters):
        path = out / name_with_hints(f"aircraft{emitter}_seed{seed}", BAND.rate_hz or 0, BAND.centre_hz or 0, ".cu8")
        path.write_bytes(sample_format("cu8").encode(aircraft_samples(emitter, 0xF00000 + emitter, bursts, seed)))
        yield path
