"""The paper's two data sets, simulated."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..signals.formats.recording import CutBursts
from ..signals.simulator.presets import Simulator, preset_named
from ..signals.tuner import Band
from .dataset import Dataset, Piece, build_dataset

# Known emitters, strangers, and each one's bursts for training and for a test (Tables 2 and 6, the second cut down).
SIZES = {"adsb": (15, 10, 80, 20), "wifi": (4, 2, 200, 200)}
TEST_SEED = 1_000_000


def simulated_pieces(
    preset: str,
    seed: int,
    test: bool,
    days: Iterable[int] = (0,),
    receivers: Sequence[int] = (0,),
    snr_db: float | None = None,
) -> list[Piece]:
    """Training bursts of the known emitters, or fresh test bursts of those and the strangers."""
    known, strangers, training_bursts, test_bursts = SIZES[preset]
    settings = preset_named(preset)
    settings = settings if snr_db is None else replace(settings, snr_db=snr_db)
    pieces = []
    for day, receiver in ((day, receiver) for day in days for receiver in receivers):
        simulator = Simulator(settings, seed, day, receiver)
        for emitter in range(known + strangers * test):
            rows = simulator.bursts(emitter, test_bursts if test else training_bursts, seed + TEST_SEED * test)
            content = CutBursts(rows, Band(settings.rate_hz, settings.centre_hz))
            pieces.append(Piece(f"emitter-{emitter:02d}", f"simulated {preset}", content, str(day), str(receiver)))
    return pieces


def simulated_task(preset: str, seed: int) -> tuple[Dataset, Dataset]:
    train = build_dataset(simulated_pieces(preset, seed, test=False))
    return train, build_dataset(simulated_pieces(preset, seed, test=True), train.profile, train.band)
