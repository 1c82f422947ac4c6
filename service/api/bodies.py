"""The bodies that carry samples: raw bytes, .npy, JSON, or an uploaded file."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from msgspec import DecodeError, ValidationError, json
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from ...signals.errors import InputError, TooLargeError
from ...signals.formats import matlab, npy
from ...signals.formats.files import read_bytes
from ...signals.formats.names import Hints
from ...signals.formats.recording import CutBursts, Recording
from ...signals.formats.samples import sample_format
from .allowance import SMALL_BYTES, Allowance
from .schemas import Bursts, reference

MAX_BODY_BYTES = 64 << 20
MAX_JSON_BYTES = 16 << 20  # parsed, it takes ten times the room
MAX_BURSTS = 50_000
MAX_UPLOADS = 64
SMALL_CUT_BYTES = 1 << 20  # cut bursts need no detection

STRUCTURED = ("application/json", "multipart/form-data", "application/x-npy")

Content = Recording | CutBursts
Part = TypeVar("Part")
_TRUE, _FALSE = ("true", "1", "yes", "on"), ("false", "0", "no", "off")

_PARAMETERS = {
    "format": ("string", "Of raw samples: cf32 (the default), cs16, cs8 or cu8"),
    "rate": ("string", "Sample rate, such as 250k. The default is the model's"),
    "freq": ("string", "Centre frequency, such as 433.92M. The default is the model's"),
    "cut": ("boolean", "The raw samples are one burst, already cut"),
    "resample": ("boolean", "Changes nothing: every rate that holds the bursts is converted"),
    "together": ("boolean", "Each file is from one transmitter, and gets one decision"),
    "source": ("string", "Add the decisions to history and alerts under this name"),
}
_BODY = {
    "requestBody": {
        "required": True,
        "description": f"At most {MAX_BODY_BYTES >> 20} MiB ({MAX_JSON_BYTES >> 20} as JSON) and {MAX_BURSTS} bursts",
        "content": {
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
            "application/x-npy": {"schema": {"type": "string", "format": "binary"}},
            "application/json": {"schema": reference(Bursts)},
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
            },
        },
    },
}


def openapi(*without: str) -> dict[str, Any]:
    """The description of a route that takes samples."""
    parameters = [
        {"name": name, "in": "query", "description": meaning, "schema": {"type": kind}}
        for name, (kind, meaning) in _PARAMETERS.items()
        if name not in without
    ]
    return {"parameters": parameters, **_BODY}


def flag(query: Mapping[str, str], name: str) -> bool:
    if (value := query.get(name, "false").lower()) not in _TRUE + _FALSE:
        raise InputError(f"{name} must be true or false")
    return value in _TRUE


def media_type(header: str) -> str:
    return header.partition(";")[0].strip().lower()


def hints_in(query: Mapping[str, str]) -> Hints:
    return Hints.typed(query.get("format"), query.get("rate"), query.get("freq"))


async def read_contents(request: Request, query: Mapping[str, str], allowance: Allowance) -> tuple[list[Content], bool]:
    """What the request holds, and whether it is small."""
    kind, hints, cut = media_type(request.headers.get("content-type", "")), hints_in(query), flag(query, "cut")
    body = await allowance.read(request, MAX_JSON_BYTES if kind == "application/json" else MAX_BODY_BYTES)
    if not body:
        raise InputError("the body is empty")
    small = len(body) <= SMALL_BYTES
    if kind == "application/json":
        contents = _from_json(body, hints) if small else await asyncio.to_thread(_from_json, body, hints)
    elif kind == "multipart/form-data":
        small = False  # it may be compressed
        contents = await asyncio.to_thread(_from_files, await _uploads(request, body), hints, cut)
    else:
        contents = _from_files({"body.npy" if kind == "application/x-npy" else "": body}, hints, cut)
        small |= len(body) <= SMALL_CUT_BYTES and isinstance(contents[0], CutBursts)
    _require_few(sum(len(content.rows) for content in contents if isinstance(content, CutBursts)))
    return contents, small


async def stepped(parts: Iterator[Part], small: bool, bursts_in: Callable[[Part], int]) -> AsyncIterator[Part]:
    """Work through a body's batches, on a thread unless it is small, up to the limit on bursts."""
    count = 0
    while part := next(parts, None) if small else await asyncio.to_thread(next, parts, None):
        _require_few(count := count + bursts_in(part))
        yield part


def _require_few(bursts: int) -> None:
    if bursts > MAX_BURSTS:
        raise TooLargeError(f"the body holds over {MAX_BURSTS} bursts")


def _from_files(files: dict[str, bytes], hints: Hints, cut: bool) -> list[Content]:
    contents: list[Content] = []
    beside = {name: np.frombuffer(data, np.uint8) for name, data in files.items()}
    for name, data in beside.items():
        if name.lower().endswith((".sigmf-meta", ".hdr")) and len(files) > 1:
            continue
        if name.lower().endswith(matlab.SUFFIXES):
            # Their native parsers can crash on a damaged file, and would take the service with them.
            raise InputError("MAT and HDF5 files are read only by the command line; send a .npy")
        if cut and not name and not files[name].startswith(npy.MAGIC):
            contents.append(CutBursts(sample_format(hints.format or "cf32").decode(data)[None], hints.band))
            continue
        content = read_bytes(name, data, hints, beside.get, None if name else "cf32", 4 * MAX_BODY_BYTES // len(files))
        if cut and isinstance(content, Recording):
            contents += [CutBursts(capture.read(0, len(capture))[None], capture.band) for capture in content.captures]
        else:
            contents.append(content)
    return contents


async def _uploads(request: Request, body: bytes) -> dict[str, bytes]:
    async def stream() -> AsyncGenerator[bytes, None]:
        yield body

    try:
        form = await MultiPartParser(request.headers, stream(), max_files=MAX_UPLOADS, max_fields=16).parse()
    except (MultiPartException, FormParserError, LookupError) as error:
        raise InputError(f"the upload cannot be read: {error}") from error
    uploads = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
    files = {upload.filename or "upload": await upload.read() for upload in uploads}
    await form.close()
    if not files or len(files) < len(uploads):
        raise InputError("the upload must hold one or more files, each with its own name")
    return files


def _from_json(body: bytes, hints: Hints) -> list[Content]:
    shape = 'expected {"bursts": [{"i": [...], "q": [...]}]}, with i and q lists of numbers of one length'
    try:
        bursts = json.decode(body, type=Bursts).bursts
    except (ValidationError, RecursionError) as error:
        raise InputError(f"{shape}: {error}") from error
    except (DecodeError, UnicodeError) as error:
        raise InputError(f"the body is not JSON (NaN and Infinity are not allowed): {error}") from error
    _require_few(len(bursts))
    if not bursts or not all(len(burst.i) == len(burst.q) > 0 for burst in bursts):
        raise InputError(shape)
    rows = [np.array(burst.i) + 1j * np.array(burst.q) for burst in bursts]
    if len({len(row) for row in rows}) == 1:
        return [CutBursts(np.array(rows), hints.band)]
    return [CutBursts(row[None], hints.band) for row in rows]
