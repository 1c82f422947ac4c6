"""Sorting mixed training data into kinds of signal, each with a data set of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..models.batch import Windowing
from ..models.scoring.fitting import FOLDS
from ..models.sorter import Sorter
from ..signals.formats.problems import STRICT, Problems
from ..signals.formats.recording import CutBursts
from ..signals.frontend import Watch
from ..signals.kinds import Scope, describe, sort_into_kinds, usual
from .dataset import Dataset, Piece, build_dataset, surveyed, usable_pieces, usual_band, windowed
from .profiling import detected_profile

DESCRIBED = 16  # of each emitter's bursts


class KindData(NamedTuple):
    data: Dataset
    scope: Scope | None = None  # None for a bundle's only kind


def sorted_datasets(
    pieces: Sequence[Piece],
    adsb: bool = False,
    problems: Problems = STRICT,
    limits_hz: tuple[float, float] | None = None,
    whole_band: bool = False,
) -> list[KindData]:
    """An emitter goes to one kind with all its bursts. ADS-B, cut bursts and the paper's method make one kind."""
    if adsb or whole_band or any(isinstance(piece.content, CutBursts) for piece in pieces):
        return [KindData(build_dataset(pieces, None, None, adsb, problems, limits_hz, whole_band))]
    band = usual_band(pieces)
    pieces = usable_pieces(pieces, Watch(band, limits_hz=limits_hz), problems, finite=True)
    found = surveyed(pieces, band, limits_hz, whole_band=False)
    clean = {name: [burst for burst in bursts if not burst.flaw][:DESCRIBED] for name, bursts in found.items()}
    described = {name: usual(list(map(describe, bursts))) for name, bursts in clean.items() if len(bursts) >= FOLDS}
    kinds = sort_into_kinds(described)

    def dataset(names: Sequence[str], chosen: Sequence[Piece]) -> Dataset:
        profile = detected_profile([found[name] for name in found if name in names], band.rate_hz or 1.0, False)
        return windowed(chosen, Sorter([Windowing(profile, band, "", limits_hz)]), problems, each_file=False)[0]

    if len(kinds) < 2:
        return [KindData(dataset(list(found), pieces))]
    return [
        KindData(dataset(names, _holding(pieces, frozenset(names))), Scope.around([described[name] for name in names]))
        for names in kinds
    ]


def _holding(pieces: Sequence[Piece], names: frozenset[str]) -> list[Piece]:
    """A piece that names nobody has its bursts named by the ids that they claim."""
    return [replace(piece, only=names) for piece in pieces if piece.names & names or not piece.names]
