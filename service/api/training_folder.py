"""Emitters' example bursts as files that `train` reads."""

import asyncio
import io
import re
import tarfile
import time
import unicodedata
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from math import isnan

import numpy as np
from msgspec.structs import replace

from ...signals.detection.burst import Burst
from ...signals.finding import whole_rows
from ...signals.formats.sigmf_writer import sigmf_archive
from ...signals.tuner import Band

TOP = "examples"
MAX_NAME_BYTES = 200
# What Linux, macOS or Windows refuses in a name, and what `train` passes over.
_UNSAFE = re.compile(r'[\\/:*?"<>|]|^\.|[. ]$|^(?=__MACOSX|(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


def folder_name(name: str, taken: set[str]) -> str:
    """As near to the name as is safe, since `train` calls the emitter that. It is added to `taken`."""
    folder = safe = _UNSAFE.sub("_", name.encode()[:MAX_NAME_BYTES].decode(errors="ignore"))
    number = 1
    while (plain := unicodedata.normalize("NFC", folder).casefold()) in taken:
        folder = f"{safe} ({(number := number + 1)})"
    taken.add(plain)
    return folder


def as_sigmf(label: str, bursts: Sequence[Burst]) -> bytes:
    """An annotation needs a level and a carrier, which bursts that no detector has seen lack."""
    return sigmf_archive(label, [_measured(burst) if isnan(burst.snr_db) else burst for burst in bursts])


def _measured(burst: Burst) -> Burst:
    (row,) = whole_rows(burst.body[None], burst.band, 0)
    return replace(burst, snr_db=row.snr_db, carrier=row.carrier)


def _files(folder: str, bursts: Sequence[Burst]) -> dict[str, bytes]:
    """Bursts that a user cut go back into arrays, so that they are trained on as they were before."""
    detected = [burst for burst in bursts if not burst.precut]
    files = {"bursts.sigmf": as_sigmf(folder, detected)} if detected else {}
    arrays = defaultdict[tuple[int, Band], list[np.ndarray]](list)
    for burst in bursts:
        if burst.precut:
            arrays[len(burst.samples), burst.band].append(burst.samples)
    for number, ((_, band), rows) in enumerate(arrays.items(), 1):
        hints = [f"_{value:.0f}{unit}" for value, unit in ((band.centre_hz, "Hz"), (band.rate_hz, "sps")) if value]
        np.save(buffer := io.BytesIO(), np.array(rows))
        files[f"cut-{number}{''.join(hints)}.npy"] = buffer.getvalue()
    return files


async def training_folder(emitters: Iterable[tuple[str, Sequence[Burst]]]) -> AsyncIterator[bytes]:
    """A tar, an emitter at a time."""
    buffer, taken = io.BytesIO(), set[str]()
    with tarfile.open(fileobj=buffer, mode="w|", format=tarfile.PAX_FORMAT) as archive:
        for name, bursts in emitters:
            folder = folder_name(name, taken)
            for file, content in (await asyncio.to_thread(_files, folder, bursts)).items():
                entry = tarfile.TarInfo(f"{TOP}/{folder}/{file}")
                entry.size, entry.mtime = len(content), int(time.time())
                await asyncio.to_thread(archive.addfile, entry, io.BytesIO(content))
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()
