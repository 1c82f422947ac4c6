"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .output import choose_csv


class DeviceChoice(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class ProfileChoice(StrEnum):
    generic = "generic"
    adsb = "adsb"


BundlePath = Annotated[Path, Argument(metavar="BUNDLE", help="A trained bundle, or `demo` or `adsb` for a shipped one")]
Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Recordings, .npy files of bursts already cut, or - for standard input"),
]
Data = Annotated[Path, Argument(metavar="DATA", help="A folder with a subfolder per emitter, SigMF, or a public set")]
Format = Annotated[str | None, Option("--format", help="cu8, cs8, cs16 or cf32, if the file does not say")]
Rate = Annotated[str | None, Option(help="Sample rate, such as 250k, if the file does not say")]
Freq = Annotated[str | None, Option(help="Centre frequency, such as 433.92M, if the file does not say")]
Limits = Annotated[
    str | None, Option("--band", metavar="LOW:HIGH", help="Watch only this, such as 433.8M:434.1M [default: all]")
]
AsJson = Annotated[bool, Option("--json", help="One JSON object per line", is_eager=True)]
AsCsv = Annotated[bool, Option("--csv", help="CSV with a heading, safe to open in a spreadsheet", callback=choose_csv)]
Annotate = Annotated[bool, Option("--annotate", help="Also write them into each file's SigMF metadata")]
Seed = Annotated[int, Option(min=0, max=2**32)]
Device = Annotated[DeviceChoice, Option(case_sensitive=False)]
Profile = Annotated[ProfileChoice, Option(case_sensitive=False)]
Emitters = Annotated[str, Option(help="Only these, as A,B", show_default=False)]
Receivers = Annotated[str, Option(help="Only these, as A,B", show_default=False)]
Days = Annotated[str, Option(help="Only these, as A,B", show_default=False)]
SOURCE_HELP = (
    "soapy://?driver=rtlsdr, zmq+tcp://HOST:PORT, rtltcp://HOST:PORT, file:PATH, sim:, or - for standard input."
)
Sources = Annotated[list[str] | None, Option(metavar="URL", help=f"{SOURCE_HELP} May be repeated.")]
Ids = Annotated[str | None, Option(metavar="DECODER", help="Read each burst's id and data with `rtl_433`")]
Nats = Annotated[str | None, Option(metavar="URL", help="The broker, as nats://HOST:PORT or tls://HOST:PORT")]
Host = Annotated[str | None, Option(help="Beyond 127.0.0.1, a token is required")]
TokenFile = Annotated[Path | None, Option(help="Holds the token; a random one is written if it is missing")]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="A settings file")]
DeviceSetting = Annotated[DeviceChoice | None, Option(case_sensitive=False, help="[default: auto]")]
Port = Annotated[int | None, Option(help="[default: 8000]")]


def limits(text: str | None) -> tuple[float, float] | None:
    from ..signals.frontend import Watch

    return None if text is None else Watch.parse_limits(text)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
