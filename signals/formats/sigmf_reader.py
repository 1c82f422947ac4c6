"""SigMF recordings. Samples go through the shared reader, since the sigmf package misreads headers and archives."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import inf, nan
from typing import Any

from msgspec import structs

from ..arrays import ByteArray
from ..detection.burst import Burst
from ..errors import InputError, TooLargeError
from ..finding import whole_rows
from .names import PLAIN_SUFFIXES, RAW_SUFFIXES, Hints, hints_from_name, suffix_of
from .problems import readable
from .recording import Capture, Label, Recording
from .samples import sample_format
from .sigmf_writer import BURSTS_KEY, SIDECAR_KEY, is_guess

META, DATA = ".sigmf-meta", ".sigmf-data"
MAX_META_BYTES = 256 << 20
MAX_CAPTURES = 200_000
USUAL_LEAD = 64  # samples of quiet before a saved burst, where nothing is left to say

Beside = Callable[[str], ByteArray | None]  # finds another file of the same folder by name
Entry = dict[str, Any]


@contextmanager
def complaints() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"the SigMF metadata lacks {error}") from error
    except (TypeError, ValueError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"the SigMF metadata is not valid: {str(error)[:100]}") from error


def require_small(meta_bytes: int, most_bytes: int) -> None:
    """Parsed, metadata takes up to thirty times the room."""
    if meta_bytes > most_bytes:
        raise TooLargeError(f"the SigMF metadata is over {most_bytes >> 20} MiB")


class Metadata:
    """A .sigmf-meta file, called `stem` without its suffix."""

    def __init__(self, text: ByteArray, stem: str, beside: Beside, most_bytes: int = MAX_META_BYTES) -> None:
        require_small(len(text), most_bytes)
        self._beside = beside
        with complaints():
            self._meta = json.loads(text.tobytes())
            self.dataset = _dataset(self._meta["global"], stem, beside)  # the name of the file with the samples
            self.is_sidecar = bool(self._meta["global"].get(SIDECAR_KEY))

    def read(self, given: Hints) -> Recording:
        with complaints():
            return _read(self._meta, self.dataset, self._beside(self.dataset), given)


def _dataset(top: Entry, stem: str, beside: Beside) -> str:
    """The file that it names, its other half, or a raw file of the same stem. One of the stated type comes first."""
    if named := top.get("core:dataset"):
        if "/" in named or "\\" in named:
            raise InputError("core:dataset must be a bare file name")
        return named
    if beside(stem + DATA) is None:
        suffixes = (*RAW_SUFFIXES, *PLAIN_SUFFIXES)
        names = [stem] * (suffix_of(stem) in suffixes) + [stem + suffix for suffix in suffixes]
        if found := [name for name in names if beside(name) is not None]:
            return min(found, key=lambda name: _contradicts(name, top["core:datatype"]))
    return stem + DATA


def _contradicts(name: str, datatype: str) -> bool:
    if suffix_of(name) == ".data" or not (named := RAW_SUFFIXES.get(suffix_of(name))):
        return False
    return sample_format(named).component.str[1:] != sample_format(datatype).component.str[1:]


def count_in(entry: dict[str, Any], key: str, default: int = 0) -> int:
    if not 0 <= (value := int(entry.get(f"core:{key}", default))) < 2**62:
        raise ValueError(f"core:{key} is out of range")
    return value


def _optional(entry: dict[str, Any], key: str) -> float | None:
    return None if entry.get(f"core:{key}") is None else float(entry[f"core:{key}"])


def _saved_bursts(
    captures: list[Capture], leads: dict[int, int], notes: list[Entry], first: int
) -> tuple[list[Capture], list[Entry]]:
    """Each capture as the burst that was saved in it, and the annotations that were saved with them.

    Another tool may have added, removed or reordered annotations, so each is matched to its capture by position.
    """
    captures = [capture for capture in captures if len(capture)]
    starts, bursts, ours = [capture.start for capture in captures], dict[int, Burst](), []
    for note in (note for note in notes if "emitterwatch:snr_db" in note and "emitterwatch:carrier" in note):
        start, length = count_in(note, "sample_start") - first, count_in(note, "sample_count")
        capture = captures[row := bisect_right(starts, start) - 1]
        if row not in bursts and capture.start <= start < start + length <= capture.start + len(capture):
            captures[row] = replace(capture, divisor=max(1, int(note.get("emitterwatch:divisor", 1))))
            claimed_id = note.get("emitterwatch:claimed_id")
            bursts[row] = Burst(
                start,
                length,
                capture.read(0, 0),
                capture.band,
                lead=start - capture.start,
                extent=length,
                snr_db=float(note["emitterwatch:snr_db"]),
                carrier=float(note["emitterwatch:carrier"]),
                claimed_id=claimed_id and readable(claimed_id),
                shift_hz=float(note.get("emitterwatch:shift_hz", 0)),
                bandwidth_hz=float(note.get("emitterwatch:bandwidth_hz", nan)),
                lasting=bool(note.get("emitterwatch:lasting")),
            )
        ours.append(note)
    lead = next((burst.lead for burst in bursts.values()), USUAL_LEAD)
    saved = [
        replace(capture, follows=False, burst=bursts.get(row) or _measured(capture, leads.get(capture.start) or lead))
        for row, capture in enumerate(captures)
    ]
    return saved, ours or notes


def _measured(capture: Capture, lead: int) -> Burst:
    """A saved burst that has lost its annotation. It has `lead` samples of quiet at both ends."""
    lead = min(lead, len(capture) // 4)
    (burst,) = whole_rows(capture.read(lead, len(capture) - lead)[None], capture.band, capture.start + lead)
    return structs.replace(burst, samples=capture.read(0, 0), lead=lead)


def _read(meta: Entry, dataset: str, data: ByteArray | None, given: Hints) -> Recording:
    top = meta["global"]
    if not given.format and top["core:datatype"].lower().startswith("r"):
        raise InputError(f"this is real-valued ({top['core:datatype'][:12]}), such as audio, not IQ")
    format = sample_format(given.format or top["core:datatype"])
    if data is None:
        raise InputError(f"its samples are missing: there is no {dataset[:100]!r} beside the metadata")
    if not given.format and not top.get("core:dataset") and _contradicts(dataset, format.name):
        raise InputError(f"the SigMF metadata says {format.name}, but {dataset[:100]!r} says otherwise; give --format")
    data = data[: max(0, len(data) - count_in(top, "trailing_bytes"))]
    channels, first = max(1, count_in(top, "num_channels")), count_in(top, "offset")
    stride = format.size * channels

    if len(meta.get("captures") or ()) > MAX_CAPTURES:
        raise TooLargeError(f"the recording has over {MAX_CAPTURES} captures")
    entries = sorted(meta.get("captures") or [{}], key=lambda entry: count_in(entry, "sample_start"))
    starts = [0, *(max(0, count_in(entry, "sample_start") - first) for entry in entries[1:])]
    captures: list[Capture] = []
    headers, skipped = 0, None
    for entry, start, stop in zip(entries, starts, [*starts[1:], len(data)], strict=True):
        headers += count_in(entry, "header_bytes")
        hints = given.over(Hints(None, _optional(top, "sample_rate"), _optional(entry, "frequency")))
        hints = hints if suffix_of(dataset) == DATA else hints_from_name(dataset, hints)
        capture = Capture(data[headers + start * stride : headers + stop * stride], format, hints.band, start, channels)
        # Writers add captures for headers and timestamps alike; only a retune or a new index proves a break.
        skipped, before = count_in(entry, "global_index", start) - start, skipped
        same = bool(captures) and captures[-1].band == capture.band and skipped == before
        captures.append(replace(capture, follows=same and "core:datetime" not in entry))
    total = sum(map(len, captures))
    if not total:
        raise InputError("empty: there are no samples")
    notes = [note for note in meta.get("annotations") or [] if not is_guess(note)]
    if top.get(BURSTS_KEY):
        leads = {
            start: max(0, int(entry.get("emitterwatch:lead", 0))) for start, entry in zip(starts, entries, strict=True)
        }
        captures, notes = _saved_bursts(captures, leads, notes, first)
    labels = [
        Label(
            count_in(note, "sample_start") - first,
            count_in(note, "sample_count", total),
            str(note["core:label"]).strip(),
            float(note.get("core:freq_lower_edge", -inf)),
            float(note.get("core:freq_upper_edge", inf)),
        )
        for note in notes
        if note.get("core:label")
    ]
    return Recording(captures, labels)
