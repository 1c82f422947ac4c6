"""The bundle: a model and its gallery in one zip file of JSON, safetensors and ONNX. Nothing in it is executed."""

import hashlib
import io
import json
import zipfile
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..signals.errors import InputError
from ..signals.formats.archives import Room, open_zip, unzipped
from ..signals.formats.problems import naming, readable
from ..signals.formats.writing import write_whole
from ..signals.profile import Profile
from ..signals.tuner import Band
from .batch import Windowing
from .scoring.gallery import Gallery, ids_from

FORMAT = 2
SHIPPED = Path(__file__).parent / "shipped"
MAX_BYTES = 1 << 31  # unpacked; the paper's full network takes half of this
MAX_EXPANSION = 20  # weights barely compress
RETIRED = ("gap", "fixed_length")  # format 1 kept these settings for the detector in its profile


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
            "emitters": list(dict.fromkeys(self.gallery.names)),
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
            room = Room(file.seek(0, io.SEEK_END), max_bytes, MAX_EXPANSION)
            with open_zip(file) as archive:

                def member(name: str) -> bytes:
                    content = io.BytesIO()
                    content.writelines(unzipped(archive, name, room))
                    return content.getvalue()

                manifest = json.loads(member("manifest.json"))
                if manifest["format"] not in range(1, FORMAT + 1):
                    raise InputError(f"the bundle has format {manifest['format']}; upgrade emitterwatch to read it")
                return Bundle(
                    Profile(**{key: value for key, value in manifest["profile"].items() if key not in RETIRED}),
                    Band(**manifest["band"]),
                    manifest["network"],
                    member("weights.safetensors"),
                    member("model.onnx"),
                    safetensors.numpy.load(member("self_test.safetensors")),
                    gallery_from_bytes(member("gallery.safetensors")),
                    json.loads(readable(json.dumps(manifest["training"], ensure_ascii=False))),
                )
        except InputError:
            raise
        except Exception as error:  # zipfile, json and safetensors each have their own
            raise InputError(f"the bundle is damaged, or is no bundle: {str(error)[:120]}") from error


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
        values |= {"ids": ids_from(values["anchors"]), "names": list(map(readable, values["names"]))}
    numbers = [value for name, value in values.items() if name not in ("ids", "names", "merged_into")]
    sizes = {len(values["ids"]), len(set(values["ids"])), len(values["names"]), len(values["centroids"])}
    if len(sizes) > 1 or not all(np.isfinite(value).all() for value in numbers):
        raise ValueError("its gallery is inconsistent")
    return Gallery(**values)
