"""Labelled bursts, windowed and in time order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import mode
from typing import NamedTuple

import numpy as np

from ..signals.arrays import BoolArray, Complex64Array, FloatArray, IntArray, require_finite
from ..signals.detection.burst import Burst
from ..signals.errors import InputError
from ..signals.formats.problems import STRICT, Problems, naming
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Watch, scan
from ..signals.profile import MAX_WINDOW, Profile, Windows, bursts_from_rows
from ..signals.tuner import Band, Tuner
from .profiling import SURVEYED_PER_EMITTER, cut_profile, detected_profile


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
        return [content.band] if isinstance(content, CutBursts) else [capture.band for capture in content.captures]


@dataclass(frozen=True)
class Dataset:
    profile: Profile
    band: Band
    windows: Windows
    emitters: np.ndarray  # names, one per burst, like the arrays below
    origins: np.ndarray  # files
    starts: IntArray
    snr_db: FloatArray  # NaN for bursts that came already cut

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
) -> Dataset:
    """Detect and window. Without a profile and a band, both are worked out from the pieces."""
    band, usable = band or _usual_band(pieces), []
    for piece in pieces:
        with problems.attempt(piece.origin):
            piece = _in_band(piece, band, problems)
            if not profile:  # which is learnt from all the pieces at once
                _require_finite(piece.content)
            usable.append(piece)
    problems.require(usable)
    profile = profile or (Profile.for_adsb(band) if adsb else _learn_profile(usable, band))

    parts: list[_Part] = []
    anything_read = False
    for piece in usable:
        with problems.attempt(piece.origin):
            parts += list(_windowed(piece, profile, band))
            anything_read = True
    problems.require(anything_read)
    if not parts:
        raise InputError("no bursts were found; look at a file with `emitterwatch detect`")
    windows, *columns = zip(*parts, strict=True)
    return Dataset(profile, band, Windows.join(windows), *map(np.concatenate, columns))


class _Part(NamedTuple):
    """A batch of a data set."""

    windows: Windows
    emitters: list[str]
    origins: list[str]
    starts: Sequence[int]
    snr_db: list[float]


def _windowed(piece: Piece, profile: Profile, band: Band) -> Iterator[_Part]:
    if isinstance(piece.content, Recording):
        for bursts, names in named_bursts(piece, profile.watch(band)):
            bursts = [burst.placed_in(band) for burst in bursts]
            starts, snr_db = [burst.start for burst in bursts], [burst.snr_db for burst in bursts]
            yield _Part(profile.windows(bursts, band), names, [piece.origin] * len(bursts), starts, snr_db)
        return
    done = 0
    for rows in piece.content.batches():
        count, starts = len(rows), range(done, done := done + rows.size, rows.shape[1])
        yield _Part(
            profile.row_windows(rows), [piece.emitter] * count, [piece.origin] * count, starts, [np.nan] * count
        )


def _usual_band(pieces: Sequence[Piece]) -> Band:
    """The rate of most files, and the centre of most of those, so that an odd one cannot shut out the rest."""
    bands = [Counter(piece.bands).most_common(1)[0][0] for piece in pieces]
    usual = Band(mode([band.rate_hz for band in bands if band.rate_hz] or [None]))
    centres = [band.centre_hz for band in bands if band.same_rate(usual) and band.centre_hz is not None]
    return replace(usual, centre_hz=mode(centres or [None]))


def _in_band(piece: Piece, band: Band, problems: Problems) -> Piece:
    """What of a piece covers `band`. Cut bursts are retuned here, and recordings as they are scanned."""
    content = piece.content
    if isinstance(content, Recording):
        watch = Watch(band)
        piece = replace(piece, content=content.within(watch.check, piece.origin, problems))
        for given in dict.fromkeys(piece.bands):
            watch.check(given)
        return piece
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

    def name(burst: Burst) -> str | None:
        if piece.emitter or not labels:
            return piece.emitter or burst.claimed_id
        overlaps = np.minimum(stops, burst.start + burst.length) - np.maximum(starts, burst.start)
        names = {labels[row].name for row in np.flatnonzero(2 * overlaps >= np.minimum(burst.length, stops - starts))}
        return names.pop() if len(names) == 1 else None

    for bursts in scan(piece.content, watch):
        named = [(burst, who) for burst in bursts if (who := name(burst)) and (not piece.only or who in piece.only)]
        if named:
            yield [burst for burst, _ in named], [who for _, who in named]


def _first_rows(content: CutBursts) -> Complex64Array:
    return np.concatenate(list(replace(content, rows=content.rows[:SURVEYED_PER_EMITTER]).batches()))


def _learn_profile(pieces: Sequence[Piece], band: Band) -> Profile:
    cut = [piece.content.rows for piece in pieces if isinstance(piece.content, CutBursts)]
    if len(cut) == len(pieces) and len({rows.shape[1] for rows in cut}) == 1 and cut[0].shape[1] <= MAX_WINDOW:
        return cut_profile(cut)

    samples: defaultdict[str, list[Burst]] = defaultdict(list)
    for piece in pieces:
        with naming(piece.origin):
            if isinstance(piece.content, CutBursts):
                samples[piece.emitter] += bursts_from_rows(_first_rows(piece.content), band)
                continue
            for bursts, names in named_bursts(piece, Watch(band)):
                for burst, name in zip(bursts, names, strict=True):
                    if len(samples[name]) < SURVEYED_PER_EMITTER:
                        samples[name].append(burst.centred().at_rate(band.rate_hz))
                if len(samples.get(piece.emitter, ())) >= SURVEYED_PER_EMITTER:
                    break
    return detected_profile(list(samples.values()))
