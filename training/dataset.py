"""Labelled bursts, windowed and in time order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice, repeat
from statistics import mode
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as replace_fields

from ..models.batch import Windowing
from ..models.sorter import Sorter
from ..signals.arrays import BoolArray, Complex64Array, FloatArray, IntArray, require_finite
from ..signals.detection.burst import Burst
from ..signals.dominance import as_neighbour, dominant
from ..signals.errors import InputError
from ..signals.formats.problems import STRICT, Problems, naming
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Watch, scan
from ..signals.profile import MAX_WINDOW, Profile, Windows, bursts_from_rows
from ..signals.tuner import Band, Tuner
from .profiling import SURVEYED_PER_EMITTER, cut_profile, detected_profile

SURVEY_RATE_HZ = 500e3  # at least; a burst that needs more is wide, and the detector cuts it wider
MAX_SURVEYED = 512  # bursts under one label, neighbours included
SURVEYED_SAMPLES = 1 << 18  # of each


@dataclass(frozen=True)
class Piece:
    """One file of a data set."""

    emitter: str  # empty where annotations or claimed ids name the bursts
    origin: str
    content: Recording | CutBursts
    day: str = ""
    receiver: str = ""
    only: frozenset[str] = frozenset()  # the emitters wanted from a file that holds several

    @property
    def names(self) -> set[str]:
        labels = self.content.labels if isinstance(self.content, Recording) else []
        return {self.emitter} if self.emitter else {label.name for label in labels}

    @property
    def bands(self) -> list[Band]:
        content = self.content
        return [content.band] if isinstance(content, CutBursts) else [capture.received for capture in content.captures]


@dataclass(frozen=True)
class Dataset:
    profile: Profile
    band: Band
    windows: Windows
    emitters: np.ndarray  # names, one per burst, like the arrays below
    origins: np.ndarray  # files
    starts: IntArray
    snr_db: FloatArray  # NaN for bursts that came already cut
    neighbours: Sequence[tuple[str, int, str]] = ()  # bursts that their label is not for: file, start and why

    def __len__(self) -> int:
        return len(self.emitters)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.emitters.tolist()))

    @property
    def labels(self) -> IntArray:
        index = {name: label for label, name in enumerate(self.names)}
        return np.array([index[name] for name in self.emitters.tolist()], int)

    def take(self, bursts: IntArray | BoolArray) -> "Dataset":
        rows = np.arange(len(self))[bursts]
        columns = {name: getattr(self, name)[rows] for name in ("emitters", "origins", "starts", "snr_db")}
        return replace(self, windows=self.windows.take(rows), **columns)

    def only(self, names: Collection[str]) -> "Dataset":
        return self.take(np.isin(self.emitters, list(names)))

    def time_shares(self) -> FloatArray:
        """Where each burst lies among its emitter's, from 0 (first) to just under 1."""
        labels, shares = self.labels, np.zeros(len(self))
        order = np.argsort(labels, kind="stable")
        counts = np.bincount(labels)
        shares[order] = np.arange(len(self)) - np.repeat(np.cumsum(counts) - counts, counts) + 0.5
        return shares / counts[labels]


def build_dataset(
    pieces: Sequence[Piece],
    profile: Profile | None = None,
    band: Band | None = None,
    adsb: bool = False,
    problems: Problems = STRICT,
    limits_hz: tuple[float, float] | None = None,
    whole_band: bool = False,
) -> Dataset:
    """Detect and window. Without a profile and a band, both are worked out from the pieces.

    With `whole_band`, a profile that is worked out neither filters bursts nor stacks pulses, as in the PSGRNN paper.
    """
    band, learning = band or usual_band(pieces), not profile
    if not profile:
        pieces = usable_pieces(pieces, Watch(band, adsb, limits_hz), problems, finite=True)
        profile = Profile.for_adsb(band) if adsb else _learn_profile(pieces, band, limits_hz, whole_band)
    return windowed(pieces, Sorter([Windowing(profile, band, "", limits_hz)]), problems, each_file=not learning)[0]


def windowed(pieces: Sequence[Piece], sorter: Sorter, problems: Problems, each_file: bool = True) -> list[Dataset]:
    """A data set for each of the sorter's kinds, of the bursts that go to it. The first lists the neighbours."""
    parts: list[_Part] = []
    anything_read = False
    for piece in usable_pieces(pieces, sorter.watch, problems):
        with problems.attempt(piece.origin):
            parts += list(_parts(piece, sorter))
            anything_read = True
    problems.require(anything_read)
    if not parts:
        raise InputError("no bursts were found; look at a file with `emitterwatch detect`")
    _, found, *columns = zip(*parts, strict=True)
    models, emitters, origins, starts, snr_db = map(np.concatenate, columns)
    kept, neighbours = _dominant(emitters, origins, list(chain.from_iterable(found)), each_file)
    datasets = []
    for kind in sorter.kinds:
        rows = models == kind.key
        windows = [part.windows for part in parts if part.models[0] == kind.key] or [kind.detected([]).windows]
        facts = emitters[rows], origins[rows], starts[rows], snr_db[rows]
        data = Dataset(kind.profile, kind.band, Windows.join(windows), *facts, () if datasets else neighbours)
        datasets.append(data if kept[rows].all() else data.take(kept[rows]))
    return datasets


class _Part(NamedTuple):
    """A batch of a data set."""

    windows: Windows
    found: Sequence[Burst | None]  # without their samples; None where a burst's label is beyond doubt
    models: list[str]
    emitters: list[str]
    origins: list[str]
    starts: list[int]
    snr_db: list[float]


def _parts(piece: Piece, sorter: Sorter) -> Iterator[_Part]:
    if isinstance(piece.content, Recording):
        named = ((sorter.detected(bursts), iter(names)) for bursts, names in named_bursts(piece, sorter.watch))
    else:
        named = [(sorter.batches(piece.content), repeat(piece.emitter))]
    for batches, names in named:
        for batch in batches:
            count = len(bursts := batch.bursts)
            yield _Part(
                batch.windows,
                [None if burst.claimed_id or burst.precut else burst.without_samples() for burst in bursts],
                [batch.model] * count,
                list(islice(names, count)),
                [piece.origin] * count,
                [burst.start for burst in bursts],
                [burst.snr_db for burst in bursts],
            )


def _dominant(
    emitters: np.ndarray, origins: np.ndarray, found: Sequence[Burst | None], each_file: bool
) -> tuple[BoolArray, list[tuple[str, int, str]]]:
    """Which bursts to keep, and the others. A label is for the dominant transmitter of all that bears it.

    With `each_file`, a file that lacks it keeps its own dominant one, so that a test loses no hard case.
    """
    labelled: defaultdict[str, dict[int, Burst]] = defaultdict(dict)
    for row, burst in enumerate(found):
        if burst:
            labelled[emitters[row]][row] = burst
    kept, neighbours = np.ones(len(found), bool), []
    for bursts in labelled.values():
        rows = np.array(list(bursts))
        kept[rows] = dominant(list(bursts.values()))
        for origin in set(origins[rows]) - set(origins[rows[kept[rows]]]) if each_file else ():
            in_file = rows[origins[rows] == origin]
            kept[in_file] = dominant([bursts[row] for row in in_file])
        neighbours += [(origins[row], bursts[row].start, as_neighbour(bursts[row])) for row in rows[~kept[rows]]]
    if not kept.any():
        raise InputError("only always-on signals were found; look at a file with `emitterwatch detect`")
    return kept, neighbours


def usual_band(pieces: Sequence[Piece]) -> Band:
    """The rate of most files, and the centre of most of those. Cut bursts cannot be resampled, so they come first."""
    bands = [Counter(piece.bands).most_common(1)[0][0] for piece in pieces]
    cut = [piece.content.band for piece in pieces if isinstance(piece.content, CutBursts)]
    rates = [band.rate_hz for band in cut if band.rate_hz] or [band.rate_hz for band in bands if band.rate_hz]
    usual = Band(mode(rates or [None]))
    centres = [band.centre_hz for band in bands if band.same_rate(usual) and band.centre_hz is not None]
    return replace(usual, centre_hz=mode(centres or [None]))


def usable_pieces(pieces: Sequence[Piece], watch: Watch, problems: Problems, finite: bool = False) -> list[Piece]:
    """With `finite`, every sample is checked now, since a profile is learnt from all the pieces at once."""
    usable = []
    for piece in pieces:
        with problems.attempt(piece.origin):
            piece = _watched(piece, watch, problems)
            if finite:
                _require_finite(piece.content)
            usable.append(piece)
    problems.require(usable)
    return usable


def _watched(piece: Piece, watch: Watch, problems: Problems) -> Piece:
    """What of a piece can be watched. Cut bursts are retuned here, and recordings as they are windowed."""
    content, band = piece.content, watch.band
    if isinstance(content, Recording):
        content = content.within(watch.check, piece.origin, problems)
        for given in dict.fromkeys(capture.band for capture in content.captures if not capture.burst):
            watch.check(given)
        return replace(piece, content=content)
    content.band.require_rate_of(band)
    if band.centre_hz is None or content.band.centre_hz in (None, band.centre_hz):
        return piece
    tuner = Tuner(content.band.filled_from(band), band)
    _require_finite(content)
    rows = np.concatenate([tuner.push(rows.ravel()).reshape(rows.shape) for rows in content.batches()])
    return replace(piece, content=CutBursts(rows, tuner.band))


def _require_finite(content: Recording | CutBursts) -> None:
    if isinstance(content, CutBursts):
        parts = content.batches()
    else:
        parts = (part for capture in content.captures if not capture.format.quantum for part in capture.chunks())
    for part in parts:
        require_finite(part)


def named_bursts(piece: Piece, watch: Watch) -> Iterator[tuple[list[Burst], list[str]]]:
    """Batches of a recording's bursts, with the emitter of each. Bursts that nothing names are passed over."""
    assert isinstance(piece.content, Recording)
    labels = sorted(piece.content.labels, key=lambda label: label.start)
    starts, stops = np.array([(label.start, label.start + label.length) for label in labels]).reshape(-1, 2).T
    lows_hz, highs_hz = np.array([(label.low_hz, label.high_hz) for label in labels]).reshape(-1, 2).T

    def name(burst: Burst) -> str | None:
        if piece.emitter or not labels:
            return piece.emitter or burst.claimed_id
        overlaps = np.minimum(stops, burst.start + burst.length) - np.maximum(starts, burst.start)
        rows = np.flatnonzero(2 * overlaps >= np.minimum(burst.length, stops - starts))
        # Where labels share a time, their frequencies tell them apart. Tools write those as offsets too.
        carriers_hz = (burst.frequency_hz or np.nan, burst.offset_hz)
        spanning = [row for row in rows if any(lows_hz[row] <= at_hz <= highs_hz[row] for at_hz in carriers_hz)]
        names = {labels[row].name for row in spanning or rows}
        return names.pop() if len(names) == 1 else None

    for bursts in scan(piece.content, watch):
        bursts = [burst.placed_in(watch.band) for burst in bursts]
        named = [(burst, who) for burst in bursts if (who := name(burst)) and (not piece.only or who in piece.only)]
        if named:
            yield [burst for burst, _ in named], [who for _, who in named]


def _first_rows(content: CutBursts) -> Complex64Array:
    return np.concatenate(list(replace(content, rows=content.rows[:SURVEYED_PER_EMITTER]).batches()))


def _learn_profile(
    pieces: Sequence[Piece], band: Band, limits_hz: tuple[float, float] | None, whole_band: bool
) -> Profile:
    cut = [piece.content.rows for piece in pieces if isinstance(piece.content, CutBursts)]
    if len(cut) == len(pieces) and len({rows.shape[1] for rows in cut}) == 1 and cut[0].shape[1] <= MAX_WINDOW:
        return cut_profile(cut)
    found = surveyed(pieces, band, limits_hz, whole_band := whole_band or bool(cut))
    return detected_profile(list(found.values()), band.rate_hz or 1.0, whole_band)


def surveyed(
    pieces: Sequence[Piece], band: Band, limits_hz: tuple[float, float] | None, whole_band: bool
) -> dict[str, list[Burst]]:
    """Enough of each emitter's first bursts to work out a profile."""
    rows: defaultdict[str, list[Burst]] = defaultdict(list)
    found: defaultdict[str, list[Burst]] = defaultdict(list)
    watch = Watch(band, limits_hz=limits_hz, least_rate_hz=band.rate_hz if whole_band else SURVEY_RATE_HZ)
    for piece in pieces:
        with naming(piece.origin):
            if isinstance(piece.content, CutBursts):
                rows[piece.emitter] += bursts_from_rows(_first_rows(piece.content), band.filled_from(Band(1.0)))
                continue
            if _is_enough(found.get(piece.emitter, [])):
                continue
            for bursts, names in named_bursts(piece, watch):
                for burst, name in zip(bursts, names, strict=True):
                    if len(found[name]) < MAX_SURVEYED:
                        found[name].append(replace_fields(burst, samples=burst.samples[:SURVEYED_SAMPLES].copy()))
                if _is_enough(found.get(piece.emitter, [])):
                    break
    for name, bursts in found.items():
        rows[name] += compress(bursts, dominant(bursts))
    return dict(rows)


def _is_enough(bursts: Sequence[Burst]) -> bool:
    if len(bursts) < SURVEYED_PER_EMITTER:
        return False
    return len(bursts) >= MAX_SURVEYED or dominant(bursts).sum() >= SURVEYED_PER_EMITTER
