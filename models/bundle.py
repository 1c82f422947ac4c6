"""The bundle: each kind's model and gallery in one zip of JSON, safetensors and ONNX. Nothing in it is executed."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from msgspec import convert, to_builtins

from ..signals.errors import InputError
from ..signals.formats.archives import Room, open_zip, unzipped
from ..signals.formats.problems import naming, readable
from ..signals.formats.writing import write_whole
from ..signals.kinds import Scope
from ..signals.profile import Profile
from ..signals.tuner import Band
from .batch import Windowing
from .scoring import format_1
from .scoring.gallery import Gallery
from .scoring.model import Model, ppm_of
from .sorter import Sorter

FORMAT = 2
SHIPPED = Path(__file__).parent / "shipped"
MAX_BYTES = 1 << 31  # unpacked; the paper's full network takes half of this
MAX_KINDS = 256
MAX_EXPANSION = 20  # weights barely compress
RETIRED = ("gap", "fixed_length")  # format 1 kept these settings for the detector in its profile


@dataclass(frozen=True)
class Kind:
    """A family of signals that are windowed alike, with its network and its emitters."""

    profile: Profile
    band: Band
    network: dict[str, Any]  # how to build the torch module
    weights: bytes  # safetensors
    onnx: bytes
    self_test: dict[str, np.ndarray]  # `windows`, and the `features` they must give
    gallery: Gallery
    training: dict[str, Any]  # what was trained on, and the figures on held-out bursts
    name: str
    scope: Scope | None = None  # None where it was trained alone: then it takes whatever no other kind fits

    @cached_property
    def model_version(self) -> str:
        return hashlib.sha256(self.weights).hexdigest()[:12]

    @cached_property
    def windowing(self) -> Windowing:
        return Windowing(self.profile, self.band, self.model_version, name=self.name, scope=self.scope)

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "model": self.model_version,
            "gallery": self.gallery.version,
            "method": self.network["method"],
            "emitters": list(dict.fromkeys(self.gallery.names)),
            "threshold": self.gallery.threshold,
            **asdict(self.band),
            "profile": {name: value for name, value in asdict(self.profile).items() if name != "envelope"},
            "scope": to_builtins(self.scope),
        }

    def members(self, **more: Any) -> dict[str, str | bytes]:
        """The files that hold it, with `more` in the manifest."""
        manifest = {**more, "name": self.name, "scope": to_builtins(self.scope), "profile": asdict(self.profile)}
        manifest |= {"band": asdict(self.band), "network": self.network, "training": self.training}
        return {
            "manifest.json": json.dumps(manifest, indent=1),
            "weights.safetensors": self.weights,
            "model.onnx": self.onnx,
            "self_test.safetensors": safetensors.numpy.save(self.self_test),
            "gallery.safetensors": gallery_to_bytes(self.gallery),
        }

    @staticmethod
    def read(manifest: dict[str, Any], member: Callable[[str], bytes]) -> "Kind":
        profile = Profile(**{key: value for key, value in manifest["profile"].items() if key not in RETIRED})
        band = Band(**manifest["band"])
        return Kind(
            profile,
            band,
            manifest["network"],
            member("weights.safetensors"),
            member("model.onnx"),
            safetensors.numpy.load(member("self_test.safetensors")),
            gallery_from_bytes(member("gallery.safetensors"), band),
            json.loads(readable(json.dumps(manifest["training"], ensure_ascii=False))),
            readable(manifest.get("name") or name_of(profile, band)),
            convert(manifest.get("scope"), Scope | None),
        )


def name_of(profile: Profile, band: Band) -> str:
    """For a kind that has no scope."""
    if profile.kind == "pulses" or profile.bandwidth:
        return Scope.of(profile, band).name
    return {"adsb": "ADS-B", "cut": "cut bursts", "packet": "packets"}[profile.kind]


@dataclass(frozen=True)
class Bundle:
    """The first kind's files lie at the top of the zip, and each other's in a folder."""

    kinds: tuple[Kind, ...]

    def __post_init__(self) -> None:
        if not 1 <= len({kind.windowing.key for kind in self.kinds}) == len(self.kinds) <= MAX_KINDS:
            raise InputError(f"a bundle holds 1 to {MAX_KINDS} kinds, each with a network of its own")

    @cached_property
    def sorter(self) -> Sorter:
        return Sorter(kind.windowing for kind in self.kinds)

    @cached_property
    def model_version(self) -> str:
        versions = [kind.model_version for kind in self.kinds]
        return hashlib.sha256("".join(versions).encode()).hexdigest()[:12] if versions[1:] else versions[0]

    @property
    def names(self) -> list[str]:
        """Of its emitters, each once."""
        return list(dict.fromkeys(name for kind in self.kinds for name in kind.gallery.names))

    @property
    def training(self) -> dict[str, Any]:
        reports = [kind.training for kind in self.kinds]
        bursts = {name: count for report in reports for name, count in report.get("bursts", {}).items()}
        set_aside = [burst for report in reports for burst in report.get("set_aside", ())]
        return {**reports[0], "bursts": bursts, "set_aside": set_aside}

    def summary(self) -> dict[str, Any]:
        """What only a kind has, such as a threshold, is given for the first."""
        kinds = [kind.summary() for kind in self.kinds]
        first = {key: value for key, value in kinds[0].items() if key not in ("name", "scope")}
        whole = {"model": self.model_version, "format": FORMAT, "emitters": self.names, "training": self.training}
        return {**first, **whole, "kinds": kinds}

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for index, kind in enumerate(self.kinds):
                for name, content in kind.members(format=FORMAT, kinds=len(self.kinds)).items():
                    # Undated, so that a seed gives the same bytes.
                    archive.writestr(zipfile.ZipInfo(_folder(index) + name), content)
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

                def member(index: int, name: str) -> bytes:
                    content = io.BytesIO()
                    content.writelines(unzipped(archive, _folder(index) + name, room))
                    return content.getvalue()

                manifests = [first := json.loads(member(0, "manifest.json"))]
                if first["format"] not in range(1, FORMAT + 1):
                    raise InputError(f"the bundle has format {first['format']}; upgrade emitterwatch to read it")
                manifests += [json.loads(member(index, "manifest.json")) for index in range(1, first.get("kinds", 1))]
                return Bundle(tuple(Kind.read(each, partial(member, index)) for index, each in enumerate(manifests)))
        except InputError:
            raise
        except Exception as error:  # zipfile, json and safetensors each have their own
            raise InputError(f"the bundle is damaged, or is no bundle: {str(error)[:120]}") from error


def _folder(index: int) -> str:
    return f"kind-{index + 1}/" if index else ""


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
    values = {field.name: getattr(gallery, field.name) for field in fields(gallery) if field.name != "model"}
    return values_to_bytes(
        values | {f"model.{field.name}": getattr(gallery.model, field.name) for field in fields(Model)}
    )


def gallery_from_bytes(data: bytes, band: Band = Band()) -> Gallery:  # noqa: B008
    """Only one of format 1 needs its `band`."""
    values = values_from_bytes(data)
    if not all(np.isfinite(value).all() for value in values.values() if isinstance(value, np.ndarray | float)):
        raise ValueError("its gallery is inconsistent")
    if "ids" not in values:
        return format_1.converted(values, ppm_of(band.rate_hz, band.centre_hz))
    if len({len(values["ids"]), len(set(values["ids"])), len(values["names"]), len(values["centroids"])}) > 1:
        raise ValueError("its gallery is inconsistent")
    return Gallery(model=Model(**{field.name: values.pop(f"model.{field.name}") for field in fields(Model)}), **values)
