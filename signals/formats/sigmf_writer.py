"""Writing bursts as annotated SigMF: one capture and one annotation for each."""

import io
import json
import tarfile
from collections.abc import Sequence
from typing import Any

from ..detection.burst import Burst
from ..tuner import Band

BURSTS_KEY = "emitterwatch:bursts"


def annotation(burst: Burst, position: int, label: str | None = None) -> dict[str, Any]:
    """Describes a burst whose samples were written at `position`."""
    note = {
        "core:sample_start": position + burst.lead,
        "core:sample_count": min(burst.extent, len(burst.samples) - burst.lead),
        "core:label": label,
        "emitterwatch:snr_db": round(burst.snr_db, 2),
        "emitterwatch:carrier": burst.carrier,
        "emitterwatch:claimed_id": burst.claimed_id,
    }
    return {key: value for key, value in note.items() if value is not None}


def metadata(band: Band, positions: Sequence[int], annotations: Sequence[dict[str, Any]]) -> bytes:
    top = {
        "core:datatype": "cf32_le",
        "core:version": "1.2.5",
        "core:recorder": "emitterwatch",
        "core:extensions": [{"name": "emitterwatch", "version": "1.0.0", "optional": True}],
        BURSTS_KEY: True,  # each capture is one burst, already detected
        **({"core:sample_rate": band.rate_hz} if band.rate_hz else {}),
    }
    tuning = {} if band.centre_hz is None else {"core:frequency": band.centre_hz}
    captures = [{"core:sample_start": position, **tuning} for position in positions]
    return json.dumps({"global": top, "captures": captures, "annotations": annotations}, indent=1).encode()


def sigmf_archive(name: str, bursts: Sequence[Burst], band: Band) -> bytes:
    positions = [sum(len(earlier.samples) for earlier in bursts[:index]) for index in range(len(bursts))]
    notes = [annotation(burst, position, name) for burst, position in zip(bursts, positions, strict=True)]
    members = {"meta": metadata(band, positions, notes), "data": b"".join(burst.samples.tobytes() for burst in bursts)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for kind, content in members.items():
            entry = tarfile.TarInfo(f"{name}/{name}.sigmf-{kind}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
