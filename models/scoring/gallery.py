"""The known emitters, and the extreme-value rejector that says when a burst is none of them."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from ...signals.arrays import BoolArray, Float32Array, FloatArray, IntArray
from ...signals.errors import InputError

NOISE, CARRIER = 0, 1  # feature columns
ALLOWANCE = 0.7  # the power of noise's growth that scores forgive; in full it would excuse weak strangers
STACKED_DOUBT = 1.5  # how far the effect of noise on stacked pulses may be underrated
MAX_WIDTH = 3.0  # of an enrolled emitter, against a trained one
WIDTHS = np.geomspace(1, 100, 80)
CLEARANCE = 4.0  # thresholds
MAX_PAIRS = 1 << 17
MAX_NAME = 128
ID_BYTES = 6
HOPELESS = 0.3  # with this share of noise, a rejected burst could be anyone's
KNEE = 4.0  # squared distance beyond which one kind of evidence counts less and less


class Verdicts(NamedTuple):
    """One entry per burst."""

    nearest: IntArray  # -1 in an empty gallery
    score: FloatArray
    weak: BoolArray


class Template(NamedTuple):
    """One emitter, in one model's features."""

    centroid: FloatArray
    anchor: FloatArray
    bursts: int
    scale: float


@dataclass(frozen=True, kw_only=True)
class Gallery:
    """Features are mapped to a space made of blocks, one per kind of evidence, in which usual distances are about 1.

    A burst's score against an emitter sums the evidence of each block. Weibull tails of held-out scores give the
    outlier probability and the threshold.
    """

    ids: list[str]
    names: list[str]
    centroids: FloatArray  # (emitters, features)
    anchors: FloatArray  # the centroids as trained or enrolled, before any drift was followed
    counts: IntArray  # bursts behind each centroid
    scales: FloatArray  # (emitters,) each emitter's spread, relative to the usual
    shapes: FloatArray  # (emitters,) each emitter's Weibull shape, relative to the usual
    origin: FloatArray  # (features,)
    transform: FloatArray  # (features, dimensions)
    blocks: IntArray  # (blocks + 1,) edges among the dimensions
    noise_levels: FloatArray  # (levels,) rising
    noise_growth: FloatArray  # (levels, blocks): how noise inflates squared distances
    noise_fading: float = 1.0  # noisier than nearly all the training bursts
    noise_limit: float = 1.0  # a noisier burst is never known
    stack: int = 1  # pulses averaged into each window, which has so much less noise than its burst
    weibull_shape: float = 1.0
    weibull_scale: float = 1.0
    threshold: float = 1.0
    version: int = 1
    merged_into: dict[str, str] = field(default_factory=dict)  # for a row's id, the emitter that it answers as
    modes: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))  # (modes, features), from their centroids
    mode_owners: IntArray = field(default_factory=lambda: np.zeros(0, int))
    # (features, dimensions), or empty: how much a burst's own echoes add to the usual variance of each dimension.
    blur: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))

    @cached_property
    def emitter_ids(self) -> list[str]:
        """Of each row. An emitter that was merged from several has a row, under its name, for each."""
        return [self.merged_into.get(key, key) for key in self.ids]

    def project(self, features: Float32Array) -> Float32Array:
        return np.matmul(features - self._origin, self._transform)

    @cached_property
    def _origin(self) -> Float32Array:
        return self.origin.astype(np.float32)

    @cached_property
    def _transform(self) -> Float32Array:
        return self.transform.astype(np.float32)

    @cached_property
    def points(self) -> Float32Array:
        return self.project(self.centroids.astype(np.float32))

    @cached_property
    def owners(self) -> IntArray:
        """The emitter of each centre: the centroids, then the modes."""
        return np.concatenate([np.arange(len(self.names)), self.mode_owners])

    @cached_property
    def _centres(self) -> Float32Array:
        modes = self.centroids[self.mode_owners] + self.modes if len(self.modes) else self.centroids[:0]
        return self.project(np.concatenate([self.centroids, modes]).astype(np.float32))

    def squared_distances(
        self, points: Float32Array, others: Float32Array, weights: FloatArray | None = None
    ) -> FloatArray:
        """Shapes: (bursts, dimensions), (others, dimensions), (bursts, dimensions) -> (blocks, bursts, others)."""
        # Centroids can lie hundreds of units apart, where float32 would lose the difference.
        here, there = points.astype(float), others.astype(float)
        squares = np.empty((len(self.blocks) - 1, len(here), len(there)))
        for block, (start, stop) in enumerate(pairwise(self.blocks.tolist())):
            a, b = here[:, start:stop], there[:, start:stop]
            if weights is None:
                squares[block] = np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T
            else:
                own = weights[:, start:stop]
                squares[block] = np.vecdot(weighted := a * own, a)[:, None] + own @ (b * b).T - 2 * weighted @ b.T
        return np.maximum(squares, 0, out=squares)

    def growth(self, noise: FloatArray) -> FloatArray:
        """Shapes: (bursts,) -> (blocks, bursts, 1)."""
        return np.array([np.interp(noise, self.noise_levels, column) for column in self.noise_growth.T])[:, :, None]

    @property
    def allowance(self) -> float:
        """Noise scatters stacked pulses but does not bias them, so it is forgiven in full."""
        return ALLOWANCE if self.stack == 1 else 1.0

    def squares_to(self, features: Float32Array, points: Float32Array) -> FloatArray:
        """Squared distances with each burst's noise and echoes allowed for. Shape: (blocks, bursts, points)."""
        weights = 1 / (features @ self.blur + ~self.blur.any(axis=0)) if self.blur.size else None
        squares = self.squared_distances(self.project(features), points, weights)
        squares /= self.growth(features[:, NOISE]) ** self.allowance
        return squares

    def evidence(self, features: Float32Array) -> FloatArray:
        """Squared distance to each centre, in its emitter's own spread. Shape: (blocks, bursts, centres)."""
        squares = self.squares_to(features, self._centres)
        squares /= self.scales[self.owners] ** 2
        return squares if (self.shapes == 1).all() else squares ** self.shapes[self.owners]

    def in_parts(self, count: int) -> list[slice]:
        """Slices of `count` bursts whose distances to every emitter stay small enough to hold."""
        step = max(1, MAX_PAIRS // max(1, len(self.owners)))
        return [slice(start, start + step) for start in range(0, count, step)]

    def judge(self, features: Float32Array) -> Verdicts:
        if len(parts := self.in_parts(len(features))) > 1:
            verdicts = [self.judge(features[part]) for part in parts]
            return Verdicts._make(map(np.concatenate, zip(*verdicts, strict=True)))
        noise = features[:, NOISE]
        if not self.names:
            return Verdicts(np.full(len(noise), -1), np.full(len(noise), np.inf), noise > self.noise_limit)
        evidence = self.evidence(features)
        scores = combine(evidence)
        score, weak = scores.min(axis=1), noise > self.noise_limit
        # A faded burst is called unknown only if it is still far out with twice its noise's effect forgiven.
        if (faded := (score > self.threshold) & (noise > self.noise_fading)).any():
            doubt = self.growth(noise[faded]) ** (2 - self.allowance)
            if self.stack > 1:
                doubt = np.where(weak[faded, None], doubt, np.minimum(doubt, STACKED_DOUBT))
            forgiven = evidence[:, faded] / doubt
            margin = np.where(weak[faded], 2, 1)
            weak[faded] = (combine(forgiven).min(axis=1) <= margin * self.threshold) | (noise[faded] > HOPELESS)
        return Verdicts(self.owners[scores.argmin(axis=1)], score, weak)

    @property
    def usable_noise(self) -> float:
        return 0.999 * min(self.noise_limit, HOPELESS)

    def as_usable(self, features: Float32Array) -> Float32Array:
        """The features of bursts that are known to be strong enough, whatever their noise reads."""
        features = features.copy()
        features[:, NOISE : NOISE + 1] = np.minimum(features[:, NOISE : NOISE + 1], self.usable_noise)
        return features

    def shape_scores(self, features: Float32Array) -> FloatArray | None:
        """Scores with the carrier, the first block, left out. None where the network itself sees the carrier."""
        if len(self.blocks) == 2:
            return None
        return np.concatenate(
            [combine(self.evidence(features[part])[1:]).min(axis=1) for part in self.in_parts(len(features))]
        )

    def outlier_probability(self, score: FloatArray) -> FloatArray:
        """Equation 12 of the PSGRNN paper: the share of known emitters' bursts that score lower."""
        return -np.expm1(-((score / self.weibull_scale) ** self.weibull_shape))

    def template(self, row: int) -> Template:
        return Template(self.centroids[row], self.anchors[row], int(self.counts[row]), float(self.scales[row]))

    def with_emitter(self, name: str, features: Float32Array) -> "Gallery":
        """Enrol a new emitter, in place of any of that name. Shape of `features`: (bursts, features)."""
        others = self.keeping([other != name for other in self.names])
        return others.with_templates([new_id()], [name], [others.fit_template(features)])

    def fit_template(self, features: Float32Array) -> Template:
        """Of an emitter that this gallery lacks. Shape of `features`: (bursts, features)."""
        features = features[features[:, NOISE] <= self.noise_limit] if len(features) else features
        if not len(features):
            raise InputError("there are no usable bursts to enrol from: all are too weak, too short or cut")
        points = self.project(features)
        spread = combine(self.squared_distances(points, np.median(points, axis=0, keepdims=True)))[:, 0]
        typical = features[spread <= max(2.5 * float(np.median(spread)), self.threshold)]
        # The network was not trained on this emitter, so its bursts may scatter more than a known one's. A centroid
        # from few bursts is itself uncertain, and they span little drift.
        centroid = typical.mean(axis=0, keepdims=True)
        squares = self.squared_distances(self.project(typical), self.project(centroid))
        usual = float(np.median(self.scales)) if self.names else 1.0
        to_others = self.squared_distances(self.project(centroid), self.points)

        def enough(width: float) -> bool:
            fits = np.quantile(combine(squares / width**2), 0.8) < self.threshold / 2
            # A signal of another kind scatters far more, and may, as long as it stays clear of everyone else.
            clear = self.names and combine(to_others / width**2).min() > CLEARANCE * self.threshold
            return bool(fits or (width >= MAX_WIDTH * usual and not clear))

        scale = next(filter(enough, usual * WIDTHS), usual * WIDTHS[-1]) * np.sqrt(1 + 3 / len(typical))
        return Template(centroid[0], centroid[0], len(typical), float(scale))

    def with_templates(self, ids: Sequence[str], names: Sequence[str], templates: Sequence[Template]) -> "Gallery":
        return replace(
            self,
            ids=[*self.ids, *ids],
            names=[*self.names, *names],
            centroids=np.vstack([self.centroids, *(template.centroid for template in templates)]),
            anchors=np.vstack([self.anchors, *(template.anchor for template in templates)]),
            counts=np.append(self.counts, np.array([template.bursts for template in templates], int)),
            scales=np.append(self.scales, [template.scale for template in templates]),
            shapes=np.append(self.shapes, np.ones(len(templates))),
        )

    def drifted(self, templates: Mapping[str, Template]) -> "Gallery":
        """With each centroid where its template has it, if that was followed from the same anchor."""
        centroids = self.centroids.copy()
        for row, key in enumerate(self.ids):
            if key in templates and np.array_equal(templates[key].anchor, self.anchors[row]):
                centroids[row] = templates[key].centroid
        return replace(self, centroids=centroids)

    def keeping(self, kept: list[bool]) -> "Gallery":
        rows = np.array(kept, bool)
        columns = {name: getattr(self, name)[rows] for name in ("centroids", "anchors", "counts", "scales", "shapes")}
        modes = rows[self.mode_owners]
        columns |= {"modes": self.modes[modes], "mode_owners": (rows.cumsum() - 1)[self.mode_owners[modes]]}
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


def combine(squares: FloatArray) -> FloatArray:
    """Sum the evidence over blocks, the first axis. Heavy tails keep one glitch from outweighing the rest."""
    return KNEE * np.log((1 + squares / KNEE).prod(axis=0))
