"""Writing a simulated data set."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..formats.files import holds_samples
from ..formats.names import Hints, name_with_hints
from ..formats.samples import sample_format
from ..formats.writing import locked, write_whole
from .aircraft import BAND, aircraft_samples
from .presets import Simulator
from .scene import stream

PAUSE_S = 0.04
SETTINGS_FILE = ".simulated.json"


def write_emitters(
    out: Path, simulator: Simulator, emitters: int, bursts: int, seed: int, transmitters: str
) -> Iterator[Path]:
    """One subfolder per emitter, with cut bursts as .npy or a cs16 recording. Yields each file once written.

    `transmitters` holds the options that decide who the emitters are.
    """
    preset = simulator.preset
    stem = f"day{simulator.day}_rx{simulator.receiver}_seed{seed}"
    name = name_with_hints(stem, preset.rate_hz, preset.centre_hz, ".npy" if preset.row else ".cs16")
    _claim(out, {name}, transmitters, f"--emitters {emitters} --bursts {bursts} --snr {preset.snr_db:g}")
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
    rate_hz, centre_hz = BAND.rate_hz or 0, BAND.centre_hz or 0
    names = [name_with_hints(f"aircraft{number}_seed{seed}", rate_hz, centre_hz, ".cu8") for number in range(emitters)]
    _claim(out, set(names), "--frames", f"--emitters {emitters} --bursts {bursts}")
    for emitter, path in enumerate(out / name for name in names):
        path.write_bytes(sample_format("cu8").encode(aircraft_samples(emitter, 0xF00000 + emitter, bursts, seed)))
        yield path


def _claim(out: Path, names: Collection[str], transmitters: str, amounts: str) -> None:
    """Refuse a folder unless the new files add to the same transmitters' or repeat them exactly."""
    with locked(settings := out / SETTINGS_FILE):
        try:
            earlier: dict[str, Any] = {name: (a, b) for name, (a, b) in json.loads(settings.read_bytes()).items()}
        except (FileNotFoundError, ValueError, TypeError, AttributeError):
            earlier = {}
        for path in (path for path in out.rglob("*") if holds_samples(path, Hints())):
            if path.name not in earlier:
                raise InputError(f"{out} already holds other recordings, such as {path.name}; use a new folder")
            their_transmitters, their_amounts = earlier[path.name]
            if their_transmitters != transmitters or (path.name in names and their_amounts != amounts):
                raise InputError(f"{out} was simulated with {their_transmitters} {their_amounts}; use a new folder")
        write_whole(settings, json.dumps(earlier | dict.fromkeys(names, (transmitters, amounts)), indent=1).encode())
