"""The bundle: a model and its gallery in one zip file of JSON, safetensors and ONNX. Nothing in it is executed."""

import hashlib
import io
import json
import os
import zipfile
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..signals.errors import InputError, TooLargeError
from ..signals.formats.files import naming
from ..signals.profile import Profile
from ..signals.tuner import Band
from .batch import Windowing
from .scoring.gallery import Gallery, ids_from

FORMAT = 2
SHIPPED = Path(__file__).parent / "shipped"
MAX_BYTES = 1 << 31  # unpacked; the paper's full network takes half of this


@dataclass(frozen=True)
class Bundle:
    profile: Profile
    band: Band
    network: dict[str, Any]  # how to build the torch module
    weights: bytes  # safetensors
    onnx: bytes
    self_test: dict[str, np.ndarray]  # `windows`, and the `features` they must give
    gallery: Gallery
    training: dict[str, Any]  # what was trained on, and the figures on held-out bursts

    @cached_property
    def model_version(self) -> str:
        return hashlib.sha256(self.weights).hexdigest()[:12]

    @cached_property
    def windowing(self) -> Windowing:
        return Windowing(self.profile, self.band, self.model_version)

    def summary(self) -> dict[str, Any]:
        return {
            "model": self.model_version,
            "gallery": self.gallery.version,
            "format": FORMAT,
            "method": self.network["method"],
            "emitters": self.gallery.names,
            "threshold": self.gallery.threshold,
            **asdict(self.band),
            "profile": {name: value for name, value in asdict(self.profile).items() if name != "envelope"},
            "training": self.training,
        }

    def to_bytes(self) -> bytes:
        manifest = {"format": FORMAT, "profile": asdict(self.profile), "band": asdict(self.band)}
        members = {
            "manifest.json": json.dumps({**manifest, "network": self.network, "training": self.training}, indent=1),
            "weights.safetensors": self.weights,
            "model.onnx": self.onnx,
            "self_test.safetensors": safetensors.numpy.save(self.self_test),
            "gallery.safetensors": gallery_to_bytes(self.gallery),
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)  # undated, so that a seed gives the same bytes
        return buffer.getvalue()

    def save(self, path: Path) -> None:
        write_whole(path, self.to_bytes())

    @staticmethod
    def load(path: Path) -> "Bundle":
        with naming(path), path.open("rb") as file:
            return Bundle.read(file)

    @staticmethod
    def read(file: io.BufferedIOBase, max_bytes: int = MAX_BYTES) -> "Bundle":
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > max_bytes:
                    raise TooLargeError(f"the bundle unpacks to more than {max_bytes >> 20} MiB")
                manifest = json.loads(archive.read("manifest.json"))
                if manifest["format"] not in range(1, FORMAT + 1):
                    raise InputError(f"the bundle has format {manifest['format']}; upgrade emitterwatch to read it")
                return Bundle(
                    Profile(**manifest["profile"]),
                    Band(**manifest["band"]),
                    manifest["network"],
                    archive.read("weights.safetensors"),
                    archive.read("model.onnx"),
                    safetensors.numpy.load(archive.read("self_test.safetensors")),
                    gallery_from_bytes(archive.read("gallery.safetensors")),
                    manifest["training"],
                )
        except InputError:
            raise
        except Exception as error:  # zipfile, json and safetensors each have their own
            raise InputError(f"the bundle is damaged, or is no bundle: {str(error)[:120]}") from error


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a crash cannot leave half a model."""
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def locate(name: str | Path) -> Path:
    """A bundle's path. `demo` and `adsb` name the shipped ones, unless a file has that name."""
    path = Path(name).expanduser()
    return SHIPPED / f"{name}.bundle" if str(name) in ("demo", "adsb") and not path.is_file() else path


def values_to_bytes(values: dict[str, Any]) -> bytes:
    """Safetensors, with whatever is no array as JSON in one more tensor."""
    arrays = {name: np.ascontiguousarray(value) for name, value in values.items() if isinstance(value, np.ndarray)}
    rest = json.dumps({name: value for name, value in values.items() if name not in arrays})
    return safetensors.numpy.save({**arrays, "json": np.frombuffer(rest.encode(), np.uint8)})


def values_from_bytes(data: bytes) -> dict[str, Any]:
    values: dict[str, Any] = safetensors.numpy.load(data)
    values.update(json.loads(values.pop("json").tobytes()))
    return values


def gallery_to_bytes(gallery: Gallery) -> bytes:
    return values_to_bytes({field.name: getattr(gallery, field.name) for field in fields(gallery)})


def gallery_from_bytes(data: bytes) -> Gallery:
    values = values_from_bytes(data)
    if "ids" not in values:  # format 1
        values["ids"] = ids_from(values["anchors"])
    numbers = [value for name, value in values.items() if name not in ("ids", "names")]
    sizes = {len(values["ids"]), len(set(values["ids"])), len(values["names"]), len(values["centroids"])}
    if len(sizes) > 1 or not all(np.isfinite(value).all() for value in numbers):
        raise ValueError("its gallery is inconsistent")
    return Gallery(**values)
