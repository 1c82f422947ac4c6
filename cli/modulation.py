"""Commands that say what kind of signal a burst is."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from . import options as opt
from .inspecting import BURST_COLUMNS, require_place_for_plot, with_file
from .output import Progress, note, print_records
from .reading import each_file, passing_over

SIMULATED_PER_CLASS = 1500


def _with_details(record: dict[str, Any]) -> dict[str, Any]:
    """What only some classes have, as one column of a table."""
    in_hertz, parts = record["cyclic_frequencies_hz"] is not None, [record["coding"]]
    for name in ("pulse", "gap"):
        if widths := record[f"{name}_widths_us" if in_hertz else f"{name}_widths"]:
            parts.append(f"{name}s {'/'.join(f'{width:.0f}' for width in widths)} {'us' if in_hertz else 'samples'}")
    if record["spreading_factor"]:
        parts.append(f"SF{record['spreading_factor']}")
    if spacing := record["subcarrier_spacing"]:
        apart = f"{record['subcarrier_spacing_hz'] / 1e3:.4g} kHz" if in_hertz else f"1/{1 / spacing:.0f} of the rate"
        parts.append(f"subcarriers {apart} apart")
    return record | {"details": ", ".join(filter(None, parts)) or None}


def modulation(
    files: opt.Files,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="From `train-modulation` [default: the shipped one]")
    ] = None,
    band: opt.Limits = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the first burst's cyclic spectrum")] = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
    as_csv: opt.AsCsv = False,
) -> None:
    """Say each burst's modulation, symbol rate and carrier."""
    from ..models.modulation import ModulationModel
    from ..signals.formats.names import Hints
    from ..signals.frontend import Watch

    hints, watch = Hints.typed(format, rate, freq), Watch(limits_hz=opt.limits(band))
    describe = partial(ModulationModel.load(model).describe, watch=watch)
    with passing_over() as problems:
        records: Iterable[dict[str, Any]] = with_file(each_file(files, hints, describe, problems))
        if plot:
            require_place_for_plot(plot)
            from ..training.plots import plot_cyclic_spectrum

            if records := list(records):
                plot_cyclic_spectrum(hints, records[0], plot)
        columns = (*BURST_COLUMNS, "modulation", "confidence", "symbol_rate", "symbol_rate_hz", "jammer", "details")
        if not print_records(records if as_json or as_csv else map(_with_details, records), columns, as_json):
            note("no bursts were found")


def train_modulation(
    out: Annotated[Path, Option(metavar="FILE")],
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A subfolder per class, SigMF or RadioML [default: simulated]")
    ] = None,
    seed: opt.Seed = 0,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
) -> None:
    """Train a modulation model: an SVM, tuned by a particle swarm."""
    from ..signals.errors import require_extra

    require_extra("train", "sklearn")
    from ..models.overwriting import require_place_for_modulation_model
    from ..signals.formats.names import Hints
    from ..training.folders import Selection, find_pieces
    from ..training.modulation.examples import examples_of
    from ..training.modulation.fitting import fit_model
    from ..training.modulation.labelled import labelled_bursts
    from ..training.modulation.simulated import training_bursts

    require_place_for_modulation_model(out)
    with passing_over() as problems:
        if data:
            pieces = find_pieces(data, Hints.typed(format, rate, freq), Selection(), problems=problems)
            bursts = labelled_bursts(pieces, problems)
        else:
            bursts = training_bursts(SIMULATED_PER_CLASS, seed)
        note("measuring features")
        with Progress("searching") as progress:
            trained = fit_model(*examples_of(bursts, seed), seed, progress=progress.update)
        trained.save(out)
        note(f"wrote {out}: {', '.join(trained.classes)}; {trained.training['cross_validated']:.1%} cross-validated")
