"""The command that lists the transmitters in recordings."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from . import options as opt
from .output import note, print_records
from .reading import each_file, passing_over

if TYPE_CHECKING:
    from ..signals.detection.burst import Burst
    from ..signals.formats.recording import CutBursts, Recording

COLUMNS = ("frequency_hz", "bandwidth_hz", "modulation", "duration_s", "period_s", "count", "snr_db")


def survey(
    files: opt.Files,
    band: opt.Limits = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
    as_csv: opt.AsCsv = False,
) -> None:
    """List the transmitters in recordings, with no model."""
    from msgspec.structs import asdict

    from ..models.modulation import ModulationModel
    from ..models.survey import Survey
    from ..signals.finding import find_bursts
    from ..signals.formats.names import Hints
    from ..signals.formats.recording import CutBursts
    from ..signals.frontend import Watch

    watch, surveyed = Watch(limits_hz=opt.limits(band)), Survey()

    def read(content: "Recording | CutBursts", advance: Callable[[int], None]) -> Iterator["Burst"]:
        if isinstance(content, CutBursts):
            watch.check(content.band)
        for bursts in find_bursts(content, watch, advance):
            yield from bursts

    with passing_over() as problems:
        for name, burst in each_file(files, Hints.typed(format, rate, freq), read, problems, watch):
            surveyed.add(burst, name)
        found = surveyed.transmitters(ModulationModel.load())
        offsets = ["carrier_offset_hz"] * any(each.frequency_hz is None for each in found)
        if not print_records(map(asdict, found), (*offsets, *COLUMNS), as_json):
            note("no transmitters were found")
