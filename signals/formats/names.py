"""Rates and frequencies as people type them and as recording programs put them in file names."""

import math
import re
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache

from ..errors import InputError
from ..tuner import Band

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*([kmg]?)(?:hz|sps|s/s|sa/s)?", re.I)
_TOKEN = re.compile(r"(?<![a-z0-9.])(\d{1,12}(?:\.\d{1,9})?)([kmg]?)(hz|sps)?(?![a-z0-9])", re.I)
_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(\d{1,12})_(\d{1,12})_fc", re.I)
_URH = re.compile(r"-(\d{1,12}(?:_\d{1,9})?[kmg]?)hz-(\d{1,12}(?:_\d{1,9})?[kmg]?)sps", re.I)

# URH's suffixes count the bits of both components.
RAW_SUFFIXES = {
    **{f".{name}": name for name in ("cu8", "cs8", "cs16", "cf32", "cf64", "fc32", "sc16", "sc8", "ci8", "ci16")},
    ".cfile": "cf32",
    ".complex": "cf32",
    ".complex16s": "cs8",
    ".complex16u": "cu8",
    ".complex32s": "cs16",
    ".complex32u": "cu16",
    ".data": "cu8",
}


@dataclass(frozen=True)
class Hints:
    """What is known about samples from outside their bytes. None means not known."""

    format: str | None = None
    rate_hz: float | None = None
    centre_hz: float | None = None

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not 1 <= self.rate_hz <= 1e11:
            raise InputError(f"a sample rate of {self.rate_hz:g} S/s is impossible")
        if self.centre_hz is not None and not abs(self.centre_hz) <= 1e13:
            raise InputError(f"a centre frequency of {self.centre_hz:g} Hz is impossible")

    @cached_property
    def band(self) -> Band:
        return Band(self.rate_hz, self.centre_hz)

    @staticmethod
    @lru_cache(64)
    def typed(format: str | None, rate: str | None, freq: str | None) -> "Hints":
        return Hints(format, parse_hz(rate) if rate else None, parse_hz(freq) if freq else None)

    def over(self, weaker: "Hints") -> "Hints":
        """These hints, with the gaps filled from `weaker`."""
        return replace(weaker, **{key: value for key, value in asdict(self).items() if value is not None})


def parse_hz(text: str) -> float:
    """250k, 433.92M, 2.4e6, 2.4 MS/s or 1090MHz. Letter case does not matter: m is mega."""
    match = _QUANTITY.fullmatch(text.strip()[:60])
    if not match or not math.isfinite(value := float(match[1]) * _PREFIXES[match[2].lower()]):
        raise InputError(f"cannot read {text[:40]!r} as a rate or frequency; write it like 250k, 433.92M or 2.4e6")
    return round(value, 3)


def suffix_of(name: str) -> str:
    return "." + name.rpartition(".")[2].lower() if "." in name else ""


def hints_from_name(name: str) -> Hints:
    """Read the conventions of rtl_433, gqrx, URH, HackRF, SDR#, HDSDR and SDR++."""
    format = RAW_SUFFIXES.get(suffix_of(name))
    if match := _GQRX.search(name):
        return Hints(format or "cf32", float(match[2]) or None, float(match[1]))
    if match := _URH.search(name):
        return Hints(format, parse_hz(match[2].replace("_", ".")) or None, parse_hz(match[1].replace("_", ".")))
    rate_hz = centre_hz = None
    for number, prefix, unit in _TOKEN.findall(name.lower().removesuffix(suffix_of(name))):
        value = parse_hz(number + prefix)
        if unit == "sps" or (not unit and prefix == "k"):
            rate_hz = value if 1 <= value <= 1e11 else rate_hz
        elif (unit or prefix) and centre_hz is None and value <= 1e13:
            centre_hz = value
    return Hints(format, rate_hz, centre_hz)


def name_with_hints(stem: str, rate_hz: float, centre_hz: float, suffix: str) -> str:
    return f"{stem}_{centre_hz / 1e6:.10g}M_{rate_hz / 1e3:.10g}k{suffix}"
