"""Settings: defaults, then a TOML file, then EMITTERWATCH_* variables, then the command line."""

import hashlib
import ipaddress
import os
import re
import secrets
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, InitSettingsSource, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from ..models.bundle import locate
from ..models.general import GENERAL
from ..models.network.engines import Device
from ..signals.errors import InputError
from ..signals.formats.files import naming
from ..signals.frontend import Watch
from ..signals.tuner import Band
from .ingest.sources.url import SourceUrl

PREFIX = "EMITTERWATCH_"
MIN_TOKEN = 16
ANYWHERE = -1e12, 1e12  # hertz
_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_token(path: Path, create: bool) -> str:
    with naming(path):
        if create and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o640)
            path.write_text(secrets.token_urlsafe(32))
        return path.read_text("utf-8-sig", "replace").strip()


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "emitterwatch"


def parse_seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+\.?\d*|\.\d+) *(s|m|min|h|d|)", text.strip().lower())):
        raise ValueError(f"cannot read {text[:40]!r} as a time; write it like 90s, 30m or 12h")
    return float(found[1]) * _SECONDS[found[2]]


Sources = Annotated[
    list[str], NoDecode, BeforeValidator(lambda v: v.split() if isinstance(v, str) else v), Field(max_length=64)
]
Models = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    NoDecode,  # a variable holds one path, which may have spaces in it
    BeforeValidator(lambda v: [v] if isinstance(v, str) else v),
    Field(max_length=16),
]
AnyCaseDevice = Annotated[Device, BeforeValidator(lambda v: v.strip().lower() if isinstance(v, str) else v)]
Decoder = Annotated[Literal["rtl_433"] | None, BeforeValidator(lambda v: v and v.strip().lower().replace("-", "_"))]
Limits = Annotated[
    tuple[float, float] | None, NoDecode, BeforeValidator(lambda v: Watch.parse_limits(v) if isinstance(v, str) else v)
]
Seconds = Annotated[
    float, BeforeValidator(lambda v: parse_seconds(v) if isinstance(v, str) else v), Field(ge=0, le=366 * 86400)
]
Port = Annotated[int, Field(ge=0, le=65535)]
File = Annotated[Path, AfterValidator(Path.expanduser)]


class _FileSource(InitSettingsSource):
    """The TOML file that a stronger source names as `config`. Its keys may be in any case, and have dashes."""

    def __call__(self) -> dict[str, Any]:
        if not (file := self.current_state.get("config")):
            return {}
        with naming(file):
            try:
                parsed = tomllib.loads(Path(file).read_text("utf-8-sig"))
            except ValueError as error:
                raise InputError(f"not valid UTF-8 TOML: {error}") from error
        return {key.lower().replace("-", "_"): value for key, value in parsed.items()}


class NodeSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, defer_build=True)

    config: Path | None = None
    host: str = Field(default="127.0.0.1", min_length=1)
    port: Port = 0
    token: str | None = Field(default=None, repr=False)
    token_file: File | None = None
    nats: str | None = Field(default=None, repr=False)
    nats_prefix: str = Field(default="emitterwatch", pattern=r"^[A-Za-z0-9_-]{1,32}$")
    nats_token_file: File | None = None
    nats_credentials: File | None = None
    nats_ca: File | None = None
    nats_cert: File | None = None
    nats_key: File | None = None

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], *_: Any, **sources: PydanticBaseSettingsSource
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return sources["init_settings"], sources["env_settings"], _FileSource(settings_cls, {})

    def access_token(self) -> str | None:
        """The token, if there is one. A token file that does not exist yet is given a random one."""
        token = self.token
        if token is None and self.token_file:
            token = read_token(self.token_file, create=True)
        if token is not None and len(token) < MIN_TOKEN:
            raise InputError(f"the token must have at least {MIN_TOKEN} characters")
        if token is None and not is_loopback(self.host):
            raise InputError(f"listening on {self.host} needs a token: set {PREFIX}TOKEN, or give --token-file")
        return token


class SensorSettings(NodeSettings):
    sources: Sources
    band: Limits = None
    ids: Decoder = None
    data_dir: File | None = None
    backlog_mb: int = Field(default=1024, ge=8)


class WorkerSettings(NodeSettings):
    device: AnyCaseDevice = "auto"


class Settings(NodeSettings):
    model: Models = []  # with none, the general bundle learns what is on the air
    baseline: Seconds = 1800.0
    modulation_model: File | None = None
    sources: Sources = []
    band: Limits = None
    ids: Decoder = None
    mqtt: str | None = Field(default=None, repr=False)
    mqtt_password_file: File | None = None
    mqtt_ca: File | None = None
    mqtt_cert: File | None = None
    mqtt_key: File | None = None
    mqtt_prefix: str = Field(default="emitterwatch", pattern=r"^[A-Za-z0-9_-]{1,32}$")
    webhook: str | None = Field(default=None, repr=False)
    port: Port = 8000
    device: AnyCaseDevice = "auto"
    data_dir: File | None = None
    keep_decisions: int = Field(default=1_000_000, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _without_a_model(cls, given: dict[str, Any]) -> dict[str, Any]:
        """No frequency is then a mistake, as one that a trained bundle lacks would be."""
        return given if given.get("model") or given.get("band") else {**given, "band": ANYWHERE}

    def require_work(self) -> None:
        if self.model:
            return
        if self.nats:
            raise InputError(
                "a cluster needs --model; learn one with `serve --source URL` at a sensor, and save GET /model/bundle"
            )
        if not self.sources:
            raise InputError(
                f"name a bundle with --model, {PREFIX}MODEL, or `model` in the settings file;"
                " or give a --source, to learn what is on the air"
            )
        if len({band.centre_hz is None for band in self.source_bands}) > 1:
            raise InputError("with no model and several sources, give each its centre frequency as freq=")

    @cached_property
    def source_urls(self) -> list[SourceUrl]:
        urls = [SourceUrl.parse(text) for text in self.sources]
        return urls if self.model else [url.with_usual_tuning() for url in urls]

    @cached_property
    def source_bands(self) -> list[Band]:
        """As they are with no bundle to fill in what is missing."""
        return [url.check(Watch(limits_hz=self.band)) for url in self.source_urls]

    @property
    def model_paths(self) -> dict[str, Path]:
        """By name: the file's, without its suffix, and numbered if that is taken."""
        paths: dict[str, Path] = {}
        for number, path in enumerate(map(locate, self.model or [GENERAL]), 1):
            paths[f"{path.stem}-{number}" if path.stem in paths else path.stem] = path
        return paths

    @property
    def data_folder(self) -> Path:
        if self.data_dir:
            return self.data_dir
        if not self.model:
            urls = sorted(self.source_urls, key=lambda url: url.identity)
            name = re.sub(r"[^A-Za-z0-9_.-]+", "_", "+".join(url.name for url in urls))[:64].lstrip(".")
            return (
                state_folder()
                / f"{name}-{hashlib.sha256(ascii([url.identity for url in urls]).encode()).hexdigest()[:8]}"
            )
        path = locate(self.model[0]).resolve()
        return state_folder() / f"{path.stem}-{hashlib.sha256(bytes(path)).hexdigest()[:8]}"

    def checked_modulation_model(self) -> Path | None:
        if self.modulation_model:
            from ..models.modulation import ModulationModel  # brings SciPy, which is slow to import

            ModulationModel.load(self.modulation_model)
        return self.modulation_model


Kind = TypeVar("Kind", bound=NodeSettings)


def load_settings(kind: type[Kind], file: Path | None, **given: Any) -> Kind:
    """`given` holds the command line's options, with None for those that were left out."""
    try:
        return kind(**{name: value for name, value in {**given, "config": file}.items() if value not in (None, [])})
    except ValidationError as error:
        first = error.errors()[0]
        name, problem = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            raise InputError(
                f"name a source with --source, {PREFIX}SOURCES, or `sources` in the settings file"
            ) from error
        if first["type"] == "extra_forbidden":
            problem = f"no such setting; there are {', '.join(kind.model_fields)}"
        raise InputError(f"setting {name}: {problem}") from error
