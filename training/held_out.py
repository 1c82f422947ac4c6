"""What a gallery makes of each emitter's latest bursts, which neither it nor the network was fitted to."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..models.scoring.gallery import Gallery
from ..signals.arrays import BoolArray, FloatArray, IntArray

CONFUSED = 0.2  # of an emitter's bursts, from which another is named as too like it


def held_out_results(gallery: Gallery, scores: FloatArray, labels: IntArray, held: BoolArray) -> dict[str, Any]:
    """By emitter. Shape of `scores`: (bursts, emitters)."""
    scores, labels = scores[held], labels[held]
    nearest, rival = gallery.choose(scores)
    fits = scores[np.arange(len(labels)), nearest] <= gallery.threshold
    results = {}
    for label, name in enumerate(gallery.names):
        sent = labels == label
        others = Counter(np.where(nearest == label, rival, nearest)[sent & fits].tolist())
        results[name] = {
            "bursts": int(sent.sum()),
            "recognised": int((sent & fits & (nearest == label) & (rival < 0)).sum()),
            "unknown": int((sent & ~fits).sum()),
            "ambiguous": int((sent & (rival >= 0)).sum()),
            "misnamed": int((sent & fits & (nearest != label) & (rival < 0)).sum()),
            "alike": [
                gallery.names[row] for row, count in others.items() if row >= 0 and count >= CONFUSED * sent.sum()
            ],
        }
    return results


def held_out_lines(results: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for name, result in results.items():
        rest = "".join(f", {result[key]} {key}" for key in ("unknown", "ambiguous", "misnamed") if result[key])
        yield f"{name}: {result['recognised']} of {result['bursts']} held-out bursts recognised{rest}"
    for pair in dict.fromkeys(tuple(sorted((name, other))) for name in results for other in results[name]["alike"]):
        yield f"cannot tell {pair[0]} from {pair[1]}; if they are one transmitter, give them one folder"
