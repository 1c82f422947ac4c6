"""The known emitters, and which of them, if any, a burst is from."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from ...signals.arrays import BoolArray, Float32Array, FloatArray, IntArray
from ...signals.errors import InputError
from .model import NOISE, Centres, Model, Readings, pooling, score_of
from .templates import Template, centres_of, fit_template

MAX_PAIRS = 1 << 17
MAX_NAME = 128
ID_BYTES = 6
_COLUMNS = ("centroids", "anchors", "counts", "scales", "spreads", "hops")  # as in a template


class Verdicts(NamedTuple):
    """One entry per burst."""

    nearest: IntArray  # -1 in an empty gallery
    score: FloatArray
    weak: BoolArray
    rival: IntArray  # the row of another emitter that fits about as well, or -1
    squares: FloatArray  # (bursts, 1 + blocks) to the nearest

    def of(self, burst: int) -> "Verdicts":
        return Verdicts._make(column[burst : burst + 1] for column in self)


@dataclass(frozen=True, kw_only=True)
class Gallery:
    """Emitters' templates. A Weibull tail of held-out scores gives the outlier probability and the threshold."""

    model: Model
    ids: list[str]
    names: list[str]
    centroids: FloatArray  # (emitters, features)
    anchors: FloatArray
    counts: IntArray
    scales: FloatArray  # (emitters, blocks)
    spreads: FloatArray
    hops: FloatArray
    shapes: FloatArray  # (emitters,) each emitter's Weibull shape against the usual, which only PSGRNN fits
    weibull_shape: float = 1.0
    weibull_scale: float = 1.0
    threshold: float = 1.0
    margin: float = 1.0  # nats by which the nearest emitter must lead the next
    version: int = 1
    merged_into: dict[str, str] = field(default_factory=dict)  # for a row's id, the emitter that it answers as

    @staticmethod
    def empty(model: Model) -> "Gallery":
        none, rows = np.zeros(0), np.zeros((0, len(model.origin)))
        scales, counts = np.zeros((0, len(model.block_names))), np.zeros(0, int)
        columns = {"centroids": rows, "anchors": rows, "scales": scales, "spreads": none, "hops": none, "shapes": none}
        return Gallery(model=model, ids=[], names=[], counts=counts, **columns)  # pyright: ignore[reportArgumentType]

    @cached_property
    def emitter_ids(self) -> list[str]:
        """Of each row. An emitter that was merged from several has a row, under its name, for each."""
        return [self.merged_into.get(key, key) for key in self.ids]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.ids)}

    @cached_property
    def centres(self) -> Centres:
        return centres_of(self.model, self.centroids, self.spreads, self.hops, self.scales)

    @cached_property
    def as_enrolled(self) -> "Gallery":
        return replace(self, centroids=self.anchors)

    @cached_property
    def _owners(self) -> IntArray:
        return np.unique(self.emitter_ids, return_inverse=True)[1]

    @cached_property
    def breadths(self) -> FloatArray:
        return self.centres.breadths()

    def squares(self, readings: Readings) -> FloatArray:
        """Shape: (1 + blocks, bursts, rows)."""
        squares = self.model.squares(readings, self.centres)
        return squares if (self.shapes == 1).all() else squares**self.shapes

    def in_parts(self, count: int) -> list[slice]:
        """Slices of `count` bursts whose distances to every emitter stay small enough to hold."""
        step = max(1, MAX_PAIRS // max(1, len(self.ids)))
        return [slice(start, start + step) for start in range(0, count, step)]

    def judge(self, features: Float32Array | FloatArray, bursts: int = 1) -> Verdicts:
        """Each row of `features` is one burst, or the centre of so many `bursts`."""
        if len(parts := self.in_parts(len(features))) > 1:
            verdicts = [self.judge(features[part], bursts) for part in parts]
            return Verdicts._make(map(np.concatenate, zip(*verdicts, strict=True)))
        index, weak = np.arange(len(features)), features[:, NOISE] > self.model.noise_limit
        none = np.full(len(features), -1)
        if not self.ids:
            return Verdicts(none, np.full(len(none), np.inf), weak, none, np.zeros((len(none), len(self.model.blocks))))
        squares = self.squares(self.model.read(features))
        squares[1:] /= pooling(bursts)
        scores = score_of(squares)
        nearest, rival = self.choose(scores)
        score = scores[index, nearest]
        # Noise is allowed for only roughly past the limit, so a weak burst must be twice as far out to be unknown.
        weak &= (score <= 2 * self.threshold) | (features[:, NOISE] > self.model.noise_levels[-1])
        return Verdicts(nearest, score, weak, rival, squares[:, index, nearest].T)

    def choose(self, scores: FloatArray) -> tuple[IntArray, IntArray]:
        """Each burst's nearest row, and a rival's or -1. Shape of `scores`: (bursts, rows).

        The nearest is the likeliest of the emitters that the burst fits, or else the one that it misses by least.
        """
        index = np.arange(len(scores))
        costs = np.where(scores <= self.threshold, scores + self.breadths, scores + 1e3)
        nearest = costs.argmin(axis=1)
        least = np.where(scores[index, nearest] <= self.threshold, costs[index, nearest], -np.inf)
        costs[self._owners == self._owners[nearest, None]] = np.inf
        rival = costs.argmin(axis=1)
        return nearest, np.where(costs[index, rival] < least + self.margin, rival, -1)

    def scores_without(self, features: Float32Array, *left_out: str) -> FloatArray:
        """Each burst's least score when `carrier`, or some blocks of the shape, are left out."""
        kept = [name not in left_out for name in ("carrier", *self.model.block_names)]
        parts = (self.squares(self.model.read(features[part]))[kept] for part in self.in_parts(len(features)))
        return np.concatenate([score_of(squares).min(axis=1) for squares in parts])

    def as_usable(self, features: Float32Array) -> Float32Array:
        """The features of bursts that are known to be strong enough, whatever their noise reads."""
        features = features.copy()
        features[:, NOISE : NOISE + 1] = np.minimum(features[:, NOISE : NOISE + 1], 0.999 * self.model.noise_limit)
        return features

    def outlier_probability(self, score: FloatArray) -> FloatArray:
        """Equation 12 of the PSGRNN paper: the share of known emitters' bursts that score lower."""
        return -np.expm1(-((score / self.weibull_scale) ** self.weibull_shape))

    def template(self, row: int) -> Template:
        facts = int(self.counts[row]), self.scales[row], float(self.spreads[row]), float(self.hops[row])
        return Template(self.centroids[row], self.anchors[row], *facts)

    def with_emitter(self, name: str, features: Float32Array) -> "Gallery":
        """Enrol a new emitter, in place of any of that name. Shape of `features`: (bursts, features)."""
        others = self.keeping([other != name for other in self.names])
        return others.with_templates([new_id()], [name], [others.fit_template(features)])

    def fit_template(self, features: Float32Array) -> Template:
        """Of an emitter that this gallery lacks. Shape of `features`: (bursts, features)."""
        features = features[features[:, NOISE] <= self.model.noise_limit] if len(features) else features
        if not len(features):
            raise InputError("there are no usable bursts to enrol from: all are too weak, too short or cut")
        return self.template_of(features)

    def template_of(self, features: Float32Array) -> Template:
        """However weak the bursts are."""
        squares = self.judge(np.median(features, axis=0, keepdims=True)).squares[0, 1:]
        return fit_template(self.model, features, self.model.scales_at(squares))

    def with_templates(self, ids: Sequence[str], names: Sequence[str], templates: Sequence[Template]) -> "Gallery":
        added = zip(_COLUMNS, zip(*templates, strict=True), strict=False)
        columns = {name: np.concatenate([getattr(self, name), values]) for name, values in added}
        shapes = np.append(self.shapes, np.ones(len(templates)))
        return replace(self, ids=[*self.ids, *ids], names=[*self.names, *names], shapes=shapes, **columns)

    def drifted(self, templates: Mapping[str, Template]) -> "Gallery":
        """With each centroid where its template has it, if that was followed from the same anchor."""
        centroids = self.centroids.copy()
        for row, key in enumerate(self.ids):
            if key in templates and np.array_equal(templates[key].anchor, self.anchors[row]):
                centroids[row] = templates[key].centroid
        return replace(self, centroids=centroids)

    def keeping(self, kept: list[bool]) -> "Gallery":
        columns = {name: getattr(self, name)[np.array(kept, bool)] for name in (*_COLUMNS, "shapes")}
        ids, names = list(compress(self.ids, kept)), list(compress(self.names, kept))
        return replace(self, ids=ids, names=names, version=self.version + 1, **columns)


def new_id() -> str:
    return secrets.token_hex(ID_BYTES)


def ids_from(anchors: FloatArray) -> list[str]:
    """Ids drawn from the templates as they were fitted, so that the same training gives the same ids."""
    ids: dict[str, None] = {}
    for anchor in anchors:
        seed = anchor.astype("<f8").tobytes()
        while (key := hashlib.sha256(seed).hexdigest()[: 2 * ID_BYTES]) in ids:
            seed += b"."
        ids[key] = None
    return list(ids)


def checked_name(name: str) -> str:
    if not 0 < len(name := name.strip()) <= MAX_NAME or not name.isprintable() or name in (".", ".."):
        raise InputError(f"a name has 1 to {MAX_NAME} printable characters, and is more than dots")
    return name
