"""Rates and frequencies as people type them and as recording programs put them in file names."""

import math
import re
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..errors import InputError
from ..tuner import Band

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*([kmg]?)(?:hz|sps|s/s|sa/s)?", re.I)
_TOKEN = re.compile(
    r"(?<![a-z0-9.])(?P<number>\d{1,3}(?:,\d{3}){2,3}|\d{1,12}(?:[.,]\d{1,9})?)(?:[ _](?=[kmg]?(?:hz|sps)))?"
    r"(?:(?P<prefix>[kmg])(?P<fraction>\d{1,6})?|(?=hz|sps))(?P<unit>hz|sps)?(?![a-z0-9])",
    re.I,
)
# 433_92M is 433.92 MHz, but take_433_868M is the 433rd at 868 MHz.
_ISM_MHZ = "(?:315|433|434|868|869|915)"
_SPLIT_DECIMAL = re.compile(rf"(?<![a-z0-9.])({_ISM_MHZ})[-_p](?!{_ISM_MHZ}m)(?=\d{{1,3}}m(?:hz)?(?![a-z0-9]))", re.I)
_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(\d{1,12})_(\d{1,12})_fc", re.I)
_URH = re.compile(r"-(\d{1,12}(?:_\d{1,9})?[kmg]?)hz-(\d{1,12}(?:_\d{1,9})?[kmg]?)sps", re.I)

MAX_NAME = 255
MAX_NAMED_RATE_HZ = 125e6  # a larger number in a name is a centre frequency
MAX_DOUBTFUL_HZ = 25e6  # up to here, a lone number of M is as likely a rate as a centre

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
PLAIN_SUFFIXES = (".bin", ".raw", ".iq", ".dat")  # raw too, but of any format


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


class _Quantity(NamedTuple):
    """A number with a prefix or a unit, in a name."""

    text: str
    value: float
    prefix: str  # as written
    unit: str
    start: int
    stop: int

    @property
    def bare(self) -> str:
        """The prefix, if no unit follows it."""
        return "" if self.unit else self.prefix.lower()

    @property
    def is_length(self) -> bool:
        """As in 2m, 1.5m or 100m, which are metres or minutes."""
        small = self.value < 10e6 or (self.value <= 200e6 and self.value % 1e6 == 0)
        return self.prefix == "m" and not self.unit and small

    @property
    def may_be_rate(self) -> bool:
        if self.unit:
            return self.unit == "sps" and 1e3 <= self.value <= 1e11  # 4sps counts samples per symbol
        return self.bare in ("k", "m") and 1e3 <= self.value <= MAX_NAMED_RATE_HZ

    @property
    def may_be_centre(self) -> bool:
        if self.unit:
            return self.unit == "hz" and 1e4 <= self.value <= 1e13
        low, high = {"k": (MAX_NAMED_RATE_HZ + 1, 1e11), "m": (1e5, 1e11), "g": (1e9, 7.25e9)}[self.bare]
        return low <= self.value <= high and not self.is_length

    def follows(self, other: "_Quantity") -> bool:
        return self.start == other.stop + 1


def _quantity(match: re.Match[str]) -> _Quantity:
    number, prefix = match["number"], match["prefix"] or ""
    # 1,024k and 1,090M have thousands; 433,92M, 433,920M and 2,048M have decimals.
    grouped = r"1,090" if prefix.lower() in ("m", "g") else r"\d{1,3}(,\d{3})+"
    number = number.replace(",", "" if re.fullmatch(grouped, number) or number.count(",") > 1 else ".")
    if match["fraction"] and "." not in number:
        number += f".{match['fraction']}"
    return _Quantity(match[0], parse_hz(number + prefix), prefix, (match["unit"] or "").lower(), *match.span())


def _doubt(what: str, options: str, quantities: list[_Quantity]) -> InputError:
    listed = " or ".join(dict.fromkeys(quantity.text for quantity in quantities))
    return InputError(f"its name leaves the {what} in doubt ({listed[:80]}); give {options}, or rename it")


def _centres(quantities: list[_Quantity]) -> list[_Quantity]:
    """The likeliest: the largest by far, or the one before a rate. A bare G may be degrees or a gain, so it yields."""
    found = [quantity for quantity in quantities if quantity.may_be_centre]
    if any(quantity.bare != "g" and quantity.value > MAX_NAMED_RATE_HZ for quantity in found):
        found = [quantity for quantity in found if quantity.bare != "g"]
    found = [quantity for quantity in found if 4 * quantity.value > max(other.value for other in found)]
    rates = [quantity for quantity in quantities if quantity.may_be_rate]
    return [quantity for quantity in found if any(rate.follows(quantity) for rate in rates)] or found


def _rate_hz(quantities: list[_Quantity], centres: list[_Quantity]) -> float | None:
    """A number of sps, the k after the centre, or else the only k. An M is a rate only straight after the centre."""
    found = [quantity for quantity in quantities if quantity.may_be_rate and quantity not in centres]
    after = [quantity for quantity in found if any(map(quantity.follows, centres))]
    found = (
        [quantity for quantity in found if quantity.unit]
        or [quantity for quantity in after if quantity.bare == "k"]
        or [quantity for quantity in found if not quantity.is_length]
        or after
    )
    if not found:
        if len(centres) == 1 and centres[0].bare == "m" and centres[0].value <= MAX_DOUBTFUL_HZ:
            raise _doubt("sample rate", "--rate", centres)
        return None
    rate = found[0]
    misplaced = rate.bare == "m" and (rate not in after or (rate.is_length and centres[0].prefix != "m"))
    if misplaced or len({quantity.value for quantity in found}) > 1:
        raise _doubt("sample rate", "--rate", found)
    return rate.value


def _centre_hz(centres: list[_Quantity], rate_hz: float | None) -> float | None:
    centres = [centre for centre in centres if centre.unit or centre.value > (rate_hz or 0)]
    if len({centre.value for centre in centres}) > 1 or (centres and centres[0].bare == "g" and (rate_hz or 0) < 1e6):
        raise _doubt("centre frequency", "--freq", centres)
    return centres[0].value if centres else None


def hints_from_name(name: str, known: Hints | None = None) -> Hints:
    """Fill what is not `known` by the conventions of rtl_433, gqrx, URH, HackRF, SDR#, HDSDR and SDR++.

    Raises InputError if the name can be read in two ways, and nothing known settles it.
    """
    suffix = suffix_of(name)
    known = (known or Hints()).over(Hints(RAW_SUFFIXES.get(suffix)))
    if match := _GQRX.search(name):
        return known.over(Hints("cf32", float(match[2]) or None, float(match[1])))
    if match := _URH.search(name):
        return known.over(
            Hints(None, parse_hz(match[2].replace("_", ".")) or None, parse_hz(match[1].replace("_", ".")))
        )
    stem = name[: len(name) - len(suffix)] if suffix[1:2].isalpha() else name
    quantities = [_quantity(match) for match in _TOKEN.finditer(_SPLIT_DECIMAL.sub(r"\1.", stem[-MAX_NAME:]))]
    centres = _centres(quantities)
    rate_hz = known.rate_hz or _rate_hz(quantities, centres)
    return Hints(known.format, rate_hz, _centre_hz(centres, rate_hz) if known.centre_hz is None else known.centre_hz)


def name_with_hints(stem: str, rate_hz: float, centre_hz: float, suffix: str) -> str:
    return f"{stem}_{centre_hz / 1e6:.10g}M_{rate_hz / 1e3:.10g}k{suffix}"
