"""Commands that say what kind of signal a burst is."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from . import options as opt
from .inspecting import BURST_COLUMNS, over_files
from .output import Progress, note, print_records

SIMULATED_PER_CLASS = 1500


def modulation(
    files: opt.Files,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="From `train-modulation` [default: the shipped one]")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the first burst's cyclic spectrum")] = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
) -> None:
    """Say each burst's modulation, symbol rate and carrier."""
    from ..models.modulation import ModulationModel
    from ..signals.errors import require_extra
    from ..signals.formats.names import Hints

    hints = Hints.typed(format, rate, freq)
    records: Iterable[dict[str, Any]] = over_files(files, hints, ModulationModel.load(model).describe)
    if plot:
        require_extra("train", "matplotlib")
        from ..training.plots import plot_cyclic_spectrum

        if records := list(records):
            plot_cyclic_spectrum(hints, records[0], plot)
    if not print_records(records, (*BURST_COLUMNS, "modulation", "symbol_rate", "symbol_rate_hz", "jammer"), as_json):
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
    from ..signals.errors import InputError, require_extra

    require_extra("train", "sklearn")
    from ..signals.formats.names import Hints
    from ..training.folders import Selection, find_pieces
    from ..training.modulation.examples import examples_of
    from ..training.modulation.fitting import fit_model
    from ..training.modulation.labelled import labelled_bursts
    from ..training.modulation.simulated import training_bursts

    if out.is_dir():
        raise InputError(f"{out} is a folder; a model is one file, such as {out / 'modulation.svm'}")
    if data:
        bursts = labelled_bursts(find_pieces(data, Hints.typed(format, rate, freq), Selection()))
    else:
        bursts = training_bursts(SIMULATED_PER_CLASS, seed)
    note("measuring features")
    with Progress("searching") as progress:
        trained = fit_model(*examples_of(bursts, seed), seed, progress=progress.update)
    trained.save(out)
    note(f"wrote {out}: {', '.join(trained.classes)}; {trained.training['cross_validated']:.1%} cross-validated")
