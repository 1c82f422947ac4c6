"""A gallery of bundle format 1, in today's model. Its scores and its threshold stay as they were."""

from typing import Any

import numpy as np

from ...signals.formats.problems import readable
from .gallery import Gallery, ids_from
from .model import CARRIER, Model
from .templates import between_of

FORGIVEN = 0.7  # the power of noise's growth that its scores allowed for
NO_CARRIER = 1e3  # a spread that nothing exceeds, where the network itself sees the carrier


def converted(old: dict[str, Any], ppm: float) -> Gallery:
    """Its further centres for one emitter become templates that are merged into that emitter."""
    first = int(len(old["blocks"]) > 2)  # the carrier's block, which PSGRNN lacks
    blocks, spread = old["blocks"][first:] - first, 1 / abs(old["transform"][CARRIER, 0]) if first else NO_CARRIER
    added = old["noise_growth"] ** FORGIVEN - 1
    transform, blur = old["transform"][:, first:], old.get("blur", np.zeros((0, 0)))
    model = Model(
        origin=old["origin"],
        transform=transform,
        blocks=blocks,
        block_names=["measures", "network"][1 - first :],
        between=between_of(old["centroids"] @ transform, blocks),
        ppm=ppm,
        jitter=spread / 2 * first,
        noise_levels=old["noise_levels"],
        noise_variances=np.c_[first * spread**2 * added[:, 0], np.repeat(added[:, first:], np.diff(blocks), axis=1)],
        noise_limit=old["noise_limit"],
        blur=blur[:, first:],
    )
    count, owners = len(old["names"]), old.get("mode_owners", np.zeros(0, int))
    rows = np.concatenate([np.arange(count), owners])
    offsets = np.zeros_like(old["centroids"][rows])
    offsets[count:] = old["modes"] if len(owners) else 0
    ids = ids_from(old["anchors"][rows] + offsets)
    return Gallery(
        model=model,
        ids=ids,
        names=[readable(old["names"][row]) for row in rows],
        centroids=old["centroids"][rows] + offsets,
        anchors=old["anchors"][rows] + offsets,
        counts=np.append(old["counts"], np.zeros(len(owners), int)),
        scales=np.repeat(old["scales"][rows, None] ** 2, len(blocks) - 1, axis=1),
        spreads=spread * old["scales"][rows],
        hops=np.zeros(len(rows)),
        shapes=old["shapes"][rows],
        merged_into={key: ids[owner] for key, owner in zip(ids[count:], owners, strict=True)},
        **{name: old[name] for name in ("weibull_shape", "weibull_scale", "threshold", "version")},
    )
