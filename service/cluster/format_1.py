"""Reading messages of format 1, which may still wait in a sensor's backlog or in the broker after an upgrade.

Such a message is its length, then a JSON header led by its own length, then plain arrays, each padded to eight bytes.
"""

import math
import struct
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from msgspec import convert, json

from ...models.batch import Batch
from ...models.decisions import Decided, Decision
from ...signals.detection.burst import Burst
from ...signals.profile import Windows
from ...signals.tuner import Band
from .deduplication import Envelope


def _unpacked(body: bytes) -> tuple[dict[str, Any], list[np.ndarray]]:
    position = 8 + struct.unpack_from("<I", body, 4)[0]
    header, layouts = json.decode(body[8:position])
    arrays = []
    for dtype, shape in layouts:
        position += (4 - position) % 8
        arrays.append(np.frombuffer(body, dtype, math.prod(shape), position).reshape(shape).copy())
        position += arrays[-1].nbytes
    return header, arrays


def _bursts(header: dict[str, Any], raw: np.ndarray, band: Band) -> list[Burst]:
    shapes = header["examples"]
    return [
        Burst(
            start=record["start"],
            length=record["length"],
            samples=raw[end - size : end],
            band=band,
            lead=max(lead, 0),
            extent=extent,
            snr_db=math.nan if lead < 0 else record["snr_db"],
            carrier=math.nan if lead < 0 else (record["carrier_offset_hz"] or 0) / (band.rate_hz or 1),
            flaw=reason,
            claimed_id=record["claimed_id"],
            precut=lead < 0,
            began_at=record["began"],
            found_at=record["time"],
        )
        for record, reason, (size, lead, extent), end in zip(
            header["records"],
            header.get("reasons") or [None] * len(shapes),
            shapes,
            accumulate(size for size, _, _ in shapes),
            strict=True,
        )
    ]


def bursts_message(body: bytes) -> tuple[Envelope, Batch]:
    header, (windows, counts, raw) = _unpacked(body)
    bursts = _bursts(header, raw, Band(header["rate_hz"]))
    return Envelope(*header["envelope"]), Batch(bursts, Windows(windows, counts, header["reasons"]), header["model"])


def decisions_message(body: bytes, band: Band, id_of: Callable[[str], str]) -> tuple[Envelope, Decided, np.ndarray]:
    """It holds neither the band of its bursts nor its emitters' ids."""
    header, (features, raw, outlines) = _unpacked(body)
    decisions = convert(header["records"], list[Decision])
    for decision in decisions:
        decision.nearest_id = decision.nearest and id_of(decision.nearest)
        decision.emitter_id = decision.emitter and decision.nearest_id
    return (
        Envelope(*header["envelope"]),
        Decided(_bursts(header, raw, band), decisions, header["scored"], features),
        outlines,
    )
