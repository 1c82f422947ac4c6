"""A simulated scene as a source: known emitters take turns, and after a while strangers join them."""

from ....signals.errors import InputError
from ....signals.simulator import busy_band
from ....signals.simulator.presets import PRESETS, Simulator, preset_named
from ....signals.simulator.scene import stream
from ....signals.stream import Event
from ....signals.tuner import Band
from .replay import Pacer
from .url import SourceUrl


class SceneSource:
    quantum = 0.0
    silence_limit_s = None

    def __init__(self, url: SourceUrl, wanted: Band) -> None:
        fitting = next((name for name, preset in PRESETS.items() if preset.rate_hz == wanted.rate_hz), "ook")
        preset = preset_named(url.options.get("preset", fitting))
        known, strangers = int(url.number("known", 4, 1, 1000)), int(url.number("strangers", 1, 0, 1000))
        every_s = url.number("every", 0.2 if preset.row is None else 0.01, 1e-5, 3600)
        first_stranger = url.number("stranger_after", 6, 0, 1e9) / every_s
        simulator = Simulator(preset, int(url.number("emitter_seed", 0, 0, 2**32)))
        seed = int(url.number("seed", 12345, 0, 2**32))

        def sender(turn: int) -> int:
            return turn % (known + strangers * (turn >= first_stranger))

        if not url.flag("busy"):
            self._rate_hz, self._chunks = preset.rate_hz, stream(simulator, sender, int(every_s * preset.rate_hz), seed)
        elif preset is PRESETS["ook"]:
            self._rate_hz, self._chunks = busy_band.RATE_HZ, busy_band.busy_band(simulator, sender, every_s, seed)
        else:
            raise InputError("a busy band can be simulated only for the preset ook")
        self.band = Band(self._rate_hz, preset.centre_hz)
        self._pacer = Pacer()

    def read(self) -> list[Event]:
        chunk = next(self._chunks)
        self._pacer.wait(len(chunk) / self._rate_hz)
        return [chunk]

    def close(self) -> None:
        """Nothing is held."""


open_source = SceneSource
