"""SigMF recordings. Samples go through the shared reader, since the sigmf package misreads headers and archives."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..arrays import ByteArray
from ..detection.burst import Burst
from ..errors import InputError, TooLargeError
from .names import Hints
from .recording import Capture, Label, Recording
from .samples import sample_format
from .sigmf_writer import BURSTS_KEY

MAX_META_BYTES = 256 << 20


def read_sigmf(meta: ByteArray, stem: str, beside: Callable[[str], ByteArray | None], given: Hints) -> Recording:
    """`beside` finds another file of the same folder by name."""
    if len(meta) > MAX_META_BYTES:
        raise TooLargeError(f"the SigMF metadata is over {MAX_META_BYTES >> 20} MiB")
    try:
        return _read(json.loads(meta.tobytes()), stem, beside, given)
    except KeyError as error:
        raise InputError(f"the SigMF metadata lacks {error}") from error
    except (TypeError, ValueError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"the SigMF metadata is not valid: {str(error)[:100]}") from error


def _count(entry: dict[str, Any], key: str, default: int = 0) -> int:
    if not 0 <= (value := int(entry.get(f"core:{key}", default))) < 2**62:
        raise ValueError(f"core:{key} is out of range")
    return value


def _optional(entry: dict[str, Any], key: str) -> float | None:
    return None if entry.get(f"core:{key}") is None else float(entry[f"core:{key}"])


def _saved_burst(capture: Capture, note: dict[str, Any]) -> Burst:
    start, length = _count(note, "sample_start"), _count(note, "sample_count")
    if not capture.start <= start < start + length <= capture.start + len(capture):
        raise ValueError("a saved burst lies outside its capture")
    snr_db, carrier = float(note["emitterwatch:snr_db"]), float(note["emitterwatch:carrier"])
    claimed_id = note.get("emitterwatch:claimed_id") and str(note["emitterwatch:claimed_id"])
    return Burst(
        start,
        length,
        capture.read(0, 0),
        capture.band,
        start - capture.start,
        length,
        snr_db,
        carrier,
        None,
        claimed_id,
    )


def _read(meta: dict[str, Any], stem: str, beside: Callable[[str], ByteArray | None], given: Hints) -> Recording:
    top = meta["global"]
    if not given.format and top["core:datatype"].lower().startswith("r"):
        raise InputError(f"this is real-valued ({top['core:datatype'][:12]}), such as audio, not IQ")
    format = sample_format(given.format or top["core:datatype"])
    dataset = top.get("core:dataset") or f"{stem}.sigmf-data"
    if "/" in dataset or "\\" in dataset:
        raise InputError("core:dataset must be a bare file name")
    if top.get("core:metadata_only") or (data := beside(dataset)) is None:
        raise InputError(f"its samples are missing: there is no {dataset[:100]!r} beside the metadata")
    data = data[: max(0, len(data) - _count(top, "trailing_bytes"))]
    channels, first = max(1, _count(top, "num_channels")), _count(top, "offset")
    stride = format.size * channels

    entries = sorted(meta.get("captures") or [{}], key=lambda entry: _count(entry, "sample_start"))
    starts = [0, *(max(0, _count(entry, "sample_start") - first) for entry in entries[1:])]
    captures: list[Capture] = []
    headers, skipped = 0, None
    for entry, start, stop in zip(entries, starts, [*starts[1:], len(data)], strict=True):
        headers += _count(entry, "header_bytes")
        told = Hints(None, _optional(top, "sample_rate"), _optional(entry, "frequency"))
        own = data[headers + start * stride : headers + stop * stride]
        capture = Capture(own, format, given.over(told).band, start, channels)
        # Writers add captures for headers and timestamps alike; only a retune or a new index proves a break.
        skipped, before = _count(entry, "global_index", start) - start, skipped
        same = bool(captures) and captures[-1].band == capture.band and skipped == before
        captures.append(replace(capture, follows=same and "core:datetime" not in entry))
    total = sum(map(len, captures))
    if not total:
        raise InputError("empty: there are no samples")
    if len(captures[-1].data) % stride:
        format.count(len(captures[-1].data))
    if top.get(BURSTS_KEY):
        notes = zip(captures, meta["annotations"], strict=True)
        captures = [replace(capture, follows=False, burst=_saved_burst(capture, note)) for capture, note in notes]
    labels = [
        Label(
            _count(note, "sample_start") - first, _count(note, "sample_count", total), str(note["core:label"]).strip()
        )
        for note in meta.get("annotations") or []
        if note.get("core:label")
    ]
    return Recording(captures, labels)
