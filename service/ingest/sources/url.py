"""Source URLs."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from urllib.parse import parse_qsl, unquote, urlsplit

from ....signals.errors import InputError
from ....signals.formats.names import Hints
from ....signals.formats.pipe import STDIN
from ....signals.formats.samples import sample_format
from ....signals.frontend import Watch
from ....signals.tuner import Band
from .base import Source

# The module that serves each scheme, and the options it takes. None admits any, for a driver to read.
_SCHEMES: dict[str, tuple[str, set[str] | None]] = {
    "soapy": ("soapy", None),
    "zmq+tcp": ("zeromq", {"socket", "format", "key", "tags", "pdu", "swap_iq"}),
    "rtltcp": ("rtltcp", {"gain", "ppm", "bias_tee"}),
    "file": ("replay", {"format", "realtime", "loop"}),
    "sim": ("scene", {"preset", "known", "strangers", "stranger_after", "every", "seed", "emitter_seed", "busy"}),
}
_FLAGS = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
MAX_NAME = 64
USUAL_TUNING = {"rate": "2.4M", "freq": "433.92M"}  # of a radio, where no bundle says
_SECRET_KEY = re.compile(r"pass|pwd|secret|token|auth|credential|.key", re.IGNORECASE)
_CREDENTIALS = re.compile(r"^(.*?://|(?=.*:.*@)).*@", re.DOTALL)  # user@ in a URL, or user:password@ anywhere


def _masked(key: str, value: str) -> str:
    return "***" if _SECRET_KEY.search(key) else _CREDENTIALS.sub(r"\1***@", value)


@dataclass(frozen=True, repr=False)
class SourceUrl:
    text: str
    scheme: str
    host: str
    port: int | None
    path: str
    options: dict[str, str]

    @staticmethod
    def parse(text: str) -> "SourceUrl":
        bare = text.strip().partition("?")[0] == STDIN
        try:
            parts = urlsplit("file:" * bare + text.strip(), allow_fragments=False)
            port, pairs = parts.port, parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True)
        except ValueError as error:
            raise InputError("cannot read the source URL; check its host and port") from error
        if parts.scheme not in _SCHEMES:
            raise InputError(
                "a source starts with soapy://, zmq+tcp://, rtltcp://, file: or sim:, or is - for standard input"
            )
        # Read on, and parts of a password would be shown as the port, a file's name or an option.
        stray = ":" in parts.netloc and "@" in parts.path + "".join(key for key, _ in pairs)
        if stray or (parts.password and parts.scheme == "file"):
            raise InputError("cannot read the source URL; leave out the password before the @, which is never used")
        allowed = _SCHEMES[parts.scheme][1]
        common = {"name", "rate", "freq"}
        options = {key.lower() if allowed or key.lower() in common else key: value for key, value in pairs}
        if allowed and (unknown := options.keys() - allowed - common):
            raise InputError(
                f"unknown option {min(unknown)!r}; this source takes {', '.join(sorted(allowed | common))}"
            )
        if parts.scheme in ("zmq+tcp", "rtltcp") and not (parts.hostname and (port or parts.scheme == "rtltcp")):
            raise InputError(f"give the sender's address as {parts.scheme}://HOST:PORT")
        path = unquote(parts.netloc + parts.path) if parts.scheme == "file" else ""
        return SourceUrl(text, parts.scheme, parts.hostname or "", port, path, options)

    @property
    def name(self) -> str:
        if self.is_stdin:
            return self.options.get("name", "")[:MAX_NAME] or "stdin"
        place = f"{self.host}:{self.port or 1234}" if self.host else self.path.rpartition("/")[2]
        detail = place or self.options.get("serial") or self.options.get("driver")
        return (self.options.get("name") or "-".join(filter(None, (self.scheme.partition("+")[0], detail))))[:MAX_NAME]

    @property
    def identity(self) -> str:
        """What it reads from, whatever that is tuned to."""
        path = Path(self.path).expanduser().resolve() if self.path and not self.is_stdin else self.path
        return f"{self.scheme} {self.host} {self.port} {path} {self.name}"

    def with_usual_tuning(self) -> "SourceUrl":
        missing = [f"{key}={value}" for key, value in USUAL_TUNING.items() if not self.options.get(key)]
        if not (self.is_radio and missing):
            return self
        address, _, query = self.text.strip().partition("?")
        return SourceUrl.parse(f"{address}?{'&'.join(filter(None, [query, *missing]))}")

    @property
    def shown(self) -> str:
        """The URL without its secrets."""
        address, mark, query = self.text.partition("?")
        options = []
        for option in query.split("&"):
            key, _, value = map(unquote, option.partition("="))
            options.append(option if _masked(key, value) == value else f"{key}={_masked(key, value)}")
        return re.sub("//[^/]*@", "//***@", address, count=1) + mark + "&".join(options)

    def redact(self, text: str) -> str:
        """A driver's words, without the secrets that it was given."""
        for key, value in self.options.items():
            text = text.replace(value, _masked(key, value)) if value else text
        return text

    @property
    def is_stdin(self) -> bool:
        return self.path == STDIN

    @property
    def is_radio(self) -> bool:
        return self.scheme in ("soapy", "rtltcp")

    @property
    def hints(self) -> Hints:
        return Hints.typed(*(self.options.get(key) for key in ("format", "rate", "freq")))

    @property
    def lossless(self) -> bool:
        """Whether the source can wait when classification falls behind."""
        return self.scheme == "file" and not self.flag("realtime")

    def flag(self, key: str) -> bool | None:
        value = self.options.get(key, "auto").lower()
        if value != "auto" and value not in _FLAGS:
            raise InputError(f"{key} must be true or false, not {value[:20]!r}")
        return _FLAGS.get(value)

    def number(self, key: str, default: float, low: float, high: float) -> float:
        try:
            if low <= (value := float(self.options.get(key, default))) <= high:
                return value
        except ValueError:
            pass
        raise InputError(f"{key} must be a number from {low:g} to {high:g}, not {self.options[key][:20]!r}")

    def open(self, wanted: Band) -> Source:
        return self._module().open_source(self, wanted)

    def check(self, watch: Watch) -> Band:
        """Refuse what can never work, and return the expected band. An absent sender or radio may still turn up."""
        if self.hints.format:
            sample_format(self.hints.format)
        if self.scheme in ("file", "sim"):
            band = self.open(watch.band).band
        else:
            band = self.hints.band
            self._module().Options.read(self)
        return watch.check(band)

    def _module(self) -> ModuleType:
        return import_module(".stdin" if self.is_stdin else f".{_SCHEMES[self.scheme][0]}", __package__)


def unique_names(urls: list[SourceUrl]) -> list[str]:
    if sum(url.is_stdin for url in urls) > 1:
        raise InputError("only one source can read standard input")
    names: list[str] = []
    for url in urls:
        if url.name in names and "name" in url.options:
            raise InputError(f"two sources are named {url.name!r}")
        names.append(f"{url.name}-{len(names) + 1}" if url.name in names else url.name)
    return names
