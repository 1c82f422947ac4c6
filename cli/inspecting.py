"""Commands that look into recordings."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import options as opt
from .output import STDIN, note, print_records
from .reading import each_file, passing_over

if TYPE_CHECKING:
    from ..signals.finding import Detection
    from ..signals.formats.names import Hints
    from ..signals.formats.recording import CutBursts, Recording

BURST_COLUMNS = ("file", "start", "length", "snr_db", "carrier_offset_hz")
_PICTURE = rb"\x89PNG|%PDF|%!PS|<\?xml|<svg|\xff\xd8\xff|II\*\x00|RIFF....WEBP"


def with_file(found: Iterable[tuple[str, "Detection"]]) -> Iterator[dict[str, Any]]:
    from msgspec.structs import asdict

    return ({"file": name, **asdict(record)} for name, record in found)


def require_place_for_plot(path: Path) -> None:
    from ..signals.errors import require_extra
    from ..signals.formats.writing import require_replaceable

    require_extra("train", "matplotlib")
    require_replaceable(path, "picture", _PICTURE)


def _require_files(files: list[Path], option: str) -> None:
    from ..signals.errors import InputError

    if Path(STDIN) in files:
        raise InputError(f"{option} needs files; save standard input to one first")


def _annotator(
    files: list[Path], hints: "Hints", decided: bool, band: str | None
) -> Callable[[Path, list["Detection"]], None]:
    from msgspec.structs import asdict

    from ..signals.formats.annotating import annotate
    from ..signals.formats.problems import naming

    _require_files(files, "--annotate")

    def write(path: Path, found: list["Detection"]) -> None:
        with naming("it was read, but cannot be annotated"):
            annotate(path, hints, list(map(asdict, found)), decided, opt.limits(band))

    return write


def detect(
    files: opt.Files,
    profile: opt.Profile = opt.ProfileChoice.generic,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw what was found")] = None,
    band: opt.Limits = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
    as_csv: opt.AsCsv = False,
    annotate: opt.Annotate = False,
) -> None:
    """List the bursts in recordings."""
    from ..signals.finding import describe, find_bursts
    from ..signals.formats.files import distinct
    from ..signals.formats.names import Hints
    from ..signals.frontend import Watch

    hints, adsb = Hints.typed(format, rate, freq), profile == "adsb"
    watch = Watch(adsb=adsb, limits_hz=opt.limits(band), iq=False)
    after = _annotator(files, hints, False, band) if annotate else None

    def read(content: "Recording | CutBursts", advance: Callable[[int], None]) -> Iterator["Detection"]:
        for bursts in find_bursts(content, watch, advance):
            yield from (describe(burst) for burst in bursts)

    with passing_over() as problems:
        records: Iterable[dict[str, Any]] = with_file(each_file(files, hints, read, problems, watch, after))
        if plot:
            _require_files(files, "--plot")
            require_place_for_plot(plot)
            from ..training.plots import plot_detections

            records = list(records)
            if drawn := [path for path in distinct(files, hints) if str(path) not in problems.failed]:
                plot_detections(drawn, hints, records, plot)
        if not print_records(records, (*BURST_COLUMNS, *["claimed_id"] * adsb), as_json):
            note("no bursts were found")


def classify(
    bundle: opt.BundlePath,
    files: opt.Files,
    together: Annotated[bool, Option("--together", help="A file is one transmitter, and gets one decision")] = False,
    resample: Annotated[bool, Option("--resample", hidden=True)] = False,
    device: opt.Device = opt.DeviceChoice.cpu,
    band: opt.Limits = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
    as_csv: opt.AsCsv = False,
    annotate: opt.Annotate = False,
) -> None:
    """Say which known emitter sent each burst, or that it is unknown."""
    from ..models.bundle import Bundle, locate
    from ..models.classifier import Classifier
    from ..signals.formats.names import Hints

    hints = Hints.typed(format, rate, freq)
    classifier = Classifier(Bundle.load(locate(bundle)), device.value, opt.limits(band))
    after = _annotator(files, hints, True, band) if annotate else None

    def read(content: "Recording | CutBursts", advance: Callable[[int], None]) -> Iterator["Detection"]:
        return classifier.classify(content, advance, together)

    with passing_over() as problems:
        records = with_file(each_file(files, hints, read, problems, classifier.windowing.watch, after))
        if not print_records(records, (*BURST_COLUMNS, "decision", "nearest", "outlier_score", "reason"), as_json):
            note("no bursts were found")
