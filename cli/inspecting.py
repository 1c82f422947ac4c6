"""Commands that look into recordings."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import options as opt
from .output import Progress, note, print_records

if TYPE_CHECKING:
    from ..signals.finding import Detection
    from ..signals.formats.names import Hints
    from ..signals.formats.recording import CutBursts, Recording

BURST_COLUMNS = ("file", "start", "length", "snr_db", "carrier_offset_hz")

Reader = Callable[["Recording | CutBursts", Callable[[int], None]], Iterable["Detection"]]


def over_files(files: list[Path], hints: "Hints", read: Reader) -> Iterator[dict[str, Any]]:
    from msgspec.structs import asdict

    from ..signals.formats.files import naming, open_file

    metas = {path.with_suffix("") for path in files if path.suffix == ".sigmf-meta"}
    for path in files:
        if path.suffix == ".sigmf-data" and path.with_suffix("") in metas:
            continue  # a wildcard names both halves of a pair
        name = str(path).encode(errors="replace").decode()
        with naming(path):
            content = open_file(path, hints)
            with Progress(path.name, len(content)) as progress:
                yield from ({"file": name, **asdict(record)} for record in read(content, progress.advance))


def detect(
    files: opt.Files,
    profile: opt.Profile = opt.ProfileChoice.generic,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw what was found")] = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
) -> None:
    """List the bursts in recordings."""
    from ..signals.errors import require_extra
    from ..signals.finding import describe, find_bursts
    from ..signals.formats.names import Hints

    hints, adsb = Hints.typed(format, rate, freq), profile == "adsb"

    def read(content: "Recording | CutBursts", advance: Callable[[int], None]) -> Iterator["Detection"]:
        for bursts in find_bursts(content, adsb, advance):
            yield from (describe(burst) for burst in bursts)

    records: Iterable[dict[str, Any]] = over_files(files, hints, read)
    if plot:
        require_extra("train", "matplotlib")
        from ..training.plots import plot_detections

        records = list(records)
        plot_detections(files, hints, records, plot)
    if not print_records(records, (*BURST_COLUMNS, *["claimed_id"] * adsb), as_json):
        note("no bursts were found")


def classify(
    bundle: opt.BundlePath,
    files: opt.Files,
    resample: Annotated[bool, Option("--resample", help="Accept recordings at a higher rate than the model's")] = False,
    device: opt.Device = opt.DeviceChoice.cpu,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
) -> None:
    """Say which known emitter sent each burst, or that it is unknown."""
    from ..models.bundle import Bundle, locate
    from ..models.classifier import Classifier
    from ..signals.formats.names import Hints

    hints = Hints.typed(format, rate, freq)
    classifier = Classifier(Bundle.load(locate(bundle)), device.value)
    records = over_files(files, hints, lambda content, advance: classifier.classify(content, resample, advance))
    if not print_records(records, (*BURST_COLUMNS, "decision", "nearest", "outlier_score", "reason"), as_json):
        note("no bursts were found")
