"""Writing what was found in a recording into its SigMF metadata, for viewers such as IQEngine and inspectrum."""

import json
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..arrays import ByteArray
from ..errors import InputError
from .files import beside, is_archive, located, metadata_path, read_bytes
from .mapping import map_file
from .names import Hints, suffix_of
from .recording import Capture, CutBursts, Recording
from .sigmf_reader import DATA, MAX_META_BYTES, META, Entry, complaints, count_in, require_small
from .sigmf_writer import DECIDED_BY, DETECTED_BY, EXTENSION, GUESS_KEY, SIDECAR_KEY, VERSION, is_guess
from .writing import locked, write_whole

_KEPT = ("decision", "reason", "emitter_id", "nearest", "outlier_score", "model", "claimed_id")
_COMPONENTS = ("f32", "f64", "i32", "i16", "u32", "u16", "i8", "u8")


def annotate(
    path: Path,
    given: Hints,
    records: Sequence[Mapping[str, Any]],
    decided: bool,
    limits_hz: tuple[float, float] | None = None,
) -> None:
    """Add an annotation for each record, which is a detection or, if `decided`, a decision.

    They take the place of what earlier runs wrote within `limits_hz`, though a detection never takes a decision's.
    Nothing else changes, and the samples are never written to.
    """
    data = map_file(path := located(path))
    if isinstance(content := read_bytes(path.name, data, given, beside(path)), CutBursts):
        raise InputError("its bursts are already cut, so it is no recording")
    if is_archive(path.name, data):
        raise InputError("it is an archive; unpack it first")
    with locked(target := metadata_path(path)), complaints():
        old = target.read_bytes() if target.exists() else None
        meta: Entry = json.loads(old) if old else {"global": {"core:version": VERSION, SIDECAR_KEY: True}}
        if meta["global"].get(SIDECAR_KEY) and suffix_of(path.name) != META:
            _describe(meta, path.name, data, content)
        extensions = meta["global"]["core:extensions"] = meta["global"].get("core:extensions") or []
        if all(extension["name"] != EXTENSION["name"] for extension in extensions):
            extensions.append(EXTENSION)
        meta["captures"] = meta.get("captures") or []
        placing = _Placing(meta, content)
        kept = [
            note
            for note in meta.get("annotations") or []
            if not is_guess(note)
            or (note["core:generator"] == DECIDED_BY and not decided)
            or not placing.lies_within(note, limits_hz)
        ]
        # What is left of earlier runs, corrected by hand or not, already stands for its burst.
        taken = {_place(note) for note in kept if GUESS_KEY in note}
        added = [note for record in records if _place(note := _note(record, decided, placing)) not in taken]
        meta["annotations"] = sorted(kept + added, key=lambda note: count_in(note, "sample_start"))
        text = json.dumps(meta, indent=2).encode() + b"\n"
        require_small(len(text), MAX_META_BYTES)  # or the recording could no longer be read
        if text != old:
            write_whole(target, text, like=None if old else path)


def _place(note: Entry) -> tuple[Any, ...]:
    return note.get("core:sample_start"), note.get("core:sample_count")


def _note(record: Mapping[str, Any], decided: bool, placing: "_Placing") -> Entry:
    label = (record["emitter"] or record["decision"]) if decided else record["claimed_id"] or "burst"
    facts = [f"SNR {record['snr_db']:.1f} dB"] if record["snr_db"] is not None else []
    if record.get("outlier_score") is not None:
        facts.append(f"outlier score {record['outlier_score']:.2f} against {record['nearest']}")
    return {
        **placing.box(record),
        "core:label": label,
        "core:comment": ", ".join(filter(None, (*facts, record.get("reason")))),
        "core:generator": DECIDED_BY if decided else DETECTED_BY,
        GUESS_KEY: label,
        **{f"emitterwatch:{key}": record[key] for key in _KEPT if record.get(key) is not None},
    }


class _Placing:
    """Viewers go by the rate and centre that the metadata states, which options may have overruled."""

    def __init__(self, meta: Entry, content: Recording) -> None:
        self._first, self._rate_hz = count_in(meta["global"], "offset"), meta["global"].get("core:sample_rate")
        self._entries = sorted(meta["captures"], key=lambda entry: count_in(entry, "sample_start")) or [{}]
        self._captures = content.captures

    def _axis(self, start: int) -> tuple[Capture, float, float]:
        """The capture that holds a sample, its stated centre, and the stated hertz in each one as it was read."""
        capture = self._captures[max(0, bisect_right(self._captures, start, key=lambda capture: capture.start) - 1)]
        row = bisect_right(self._entries, start + self._first, key=lambda entry: count_in(entry, "sample_start"))
        scale = float(self._rate_hz) / capture.band.known_rate_hz if self._rate_hz else 1.0
        return capture, float(self._entries[max(0, row - 1)].get("core:frequency") or 0), scale

    def box(self, record: Mapping[str, Any]) -> Entry:
        box: Entry = {"core:sample_start": record["start"] + self._first, "core:sample_count": record["length"]}
        capture, centre_hz, scale = self._axis(record["start"])
        if record["carrier_offset_hz"] is None:
            return box
        if capture.band.centre_hz is None:
            offset_hz = record["carrier_offset_hz"] - (capture.burst.shift_hz if capture.burst else 0)
        else:
            offset_hz = record["frequency_hz"] - capture.band.centre_hz
        width_hz = record["bandwidth_hz"] or capture.band.rate_hz or 0
        for edge, side in (("lower", -1), ("upper", 1)):
            box[f"core:freq_{edge}_edge"] = round(centre_hz + scale * (offset_hz + side * width_hz / 2), 1)
        return box

    def lies_within(self, note: Entry, limits_hz: tuple[float, float] | None) -> bool:
        if not limits_hz or "core:freq_lower_edge" not in note:
            return True
        capture, centre_hz, scale = self._axis(count_in(note, "sample_start") - self._first)
        offset_hz = ((note["core:freq_lower_edge"] + note["core:freq_upper_edge"]) / 2 - centre_hz) / scale
        return limits_hz[0] <= (capture.band.centre_hz or 0) + offset_hz <= limits_hz[1]


def _describe(meta: Entry, name: str, data: ByteArray, content: Recording) -> None:
    """Say where in a file of another format its samples lie. SigMF calls that a non-conforming dataset."""
    first = content.captures[0]
    component = f"{first.format.component.kind}{8 * first.format.component.itemsize}"
    position, end = byte_bounds(data)
    if component not in _COMPONENTS or not np.may_share_memory(data, first.data):
        raise InputError("SigMF cannot describe how it holds its samples; convert it to raw IQ first")
    order = {"<": "_le", ">": "_be", "|": ""}[first.format.component.str[0]]
    olds, entries = {count_in(entry, "sample_start"): entry for entry in meta.get("captures") or []}, []
    for capture in content.captures:
        begin, _ = byte_bounds(capture.data)
        facts = {"sample_start": capture.start, "frequency": capture.band.centre_hz}
        entries.append(_updated(olds.pop(capture.start, {}), facts | {"header_bytes": begin - position or None}))
        position = begin + len(capture) * capture.format.size * capture.channels
    meta["captures"] = sorted([*entries, *olds.values()], key=lambda entry: count_in(entry, "sample_start"))
    facts = {
        "datatype": f"c{component}{order}",
        "dataset": None if suffix_of(name) == DATA else name,
        "sample_rate": first.band.rate_hz,
        "trailing_bytes": end - position or None,
    }
    meta["global"] = _updated(meta["global"], facts)


def _updated(entry: Entry, facts: Mapping[str, Any]) -> Entry:
    merged = entry | {f"core:{key}": value for key, value in facts.items()}
    return {key: value for key, value in merged.items() if value is not None}
