"""Writing bursts as annotated SigMF: one capture and one annotation for each."""

import io
import json
import tarfile
from collections.abc import Sequence
from datetime import UTC, datetime
from math import inf, isnan
from typing import Any

from ..detection.burst import Burst

VERSION = "1.2.5"
EXTENSION = {"name": "emitterwatch", "version": "1.0.0", "optional": True}
BURSTS_KEY = "emitterwatch:bursts"
SIDECAR_KEY = "emitterwatch:sidecar"  # the metadata was made only to hold annotations for a file of another format
GUESS_KEY = "emitterwatch:label"  # an annotation's label as it was written
DETECTED_BY, DECIDED_BY = "emitterwatch detect", "emitterwatch classify"
_YEAR_9999 = 2.5e11


def is_guess(note: dict[str, Any]) -> bool:
    """Whether an annotation is our own finding, which nobody has corrected. A model must not learn from those."""
    label = note.get("core:label")
    return note.get("core:generator") in (DETECTED_BY, DECIDED_BY) and note.get(GUESS_KEY, label) == label


def annotation(burst: Burst, position: int, label: str | None = None) -> dict[str, Any]:
    """Describes a burst whose samples were written at `position`."""
    divisor = round(burst.length / max(burst.extent, 1))
    note = {
        "core:sample_start": position + burst.lead,
        "core:sample_count": min(burst.extent, len(burst.samples) - burst.lead),
        "core:label": label,
        "emitterwatch:snr_db": round(burst.snr_db, 2),
        "emitterwatch:carrier": burst.carrier,
        "emitterwatch:claimed_id": burst.claimed_id,
        "emitterwatch:shift_hz": burst.shift_hz or None,
        "emitterwatch:bandwidth_hz": None if isnan(burst.bandwidth_hz) else round(burst.bandwidth_hz, 1),
        "emitterwatch:divisor": divisor if burst.shift_hz and not burst.lasting and divisor > 1 else None,
        "emitterwatch:lasting": burst.lasting or None,
    }
    return {key: value for key, value in note.items() if value is not None}


def capture(burst: Burst, position: int) -> dict[str, Any]:
    """Each burst has a centre frequency of its own. Its lead is kept here too, as other tools edit annotations."""
    centre_hz = burst.band.centre_hz
    entry: dict[str, Any] = {"core:sample_start": position, "emitterwatch:lead": burst.lead}
    if centre_hz is not None:
        entry["core:frequency"] = centre_hz
    if 0 < (first_at := burst.began_at - burst.lead / (burst.band.rate_hz or inf)) < _YEAR_9999:  # not NaN
        entry["core:datetime"] = f"{datetime.fromtimestamp(first_at, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    return entry


def metadata(rate_hz: float | None, captures: Sequence[dict[str, Any]], annotations: Sequence[dict[str, Any]]) -> bytes:
    """One file has one rate."""
    top = {
        "core:datatype": "cf32_le",
        "core:version": VERSION,
        "core:recorder": "emitterwatch",
        "core:extensions": [EXTENSION],
        BURSTS_KEY: True,  # each capture is one burst, already detected
        **({"core:sample_rate": rate_hz} if rate_hz else {}),
    }
    return json.dumps({"global": top, "captures": captures, "annotations": annotations}, indent=1).encode()


def sigmf_archive(name: str, bursts: Sequence[Burst]) -> bytes:
    """Bursts of a lower rate are brought to the highest among them."""
    rate_hz = max(burst.band.rate_hz or 0 for burst in bursts) or None
    bursts = [burst.at_rate(rate_hz) for burst in bursts]
    positions = [sum(len(earlier.samples) for earlier in bursts[:index]) for index in range(len(bursts))]
    notes = [annotation(burst, position, name) for burst, position in zip(bursts, positions, strict=True)]
    meta = metadata(rate_hz, list(map(capture, bursts, positions)), notes)
    members = {"meta": meta, "data": b"".join(burst.samples.tobytes() for burst in bursts)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for kind, content in members.items():
            entry = tarfile.TarInfo(f"{name}/{name}.sigmf-{kind}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
