"""Commands that make, measure and extend models."""

import os
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from . import options as opt
from .output import Progress, note, print_records
from .reading import each_file, one_line, passing_over, tell

if TYPE_CHECKING:
    from ..signals.detection.burst import Burst
    from ..signals.formats.recording import CutBursts, Recording

LISTED_STRAYS = 20
_REPORT = rb"(?i)\s*<!doctype html"

Width = Annotated[float, Option(min=0.01, max=4, help="Of PSGRNN's layers; the paper's is 1")]


class Method(StrEnum):
    default = "default"
    psgrnn = "psgrnn"


def simulate(
    out: Path,
    preset: Annotated[str, Option(help="adsb, wifi or ook")] = "ook",
    emitters: Annotated[int, Option(min=1, max=100_000)] = 5,
    bursts: Annotated[int, Option(min=1, max=1_000_000, help="Per emitter")] = 100,
    seed: Annotated[int, Option(min=0, max=2**32, help="Of payloads and noise")] = 0,
    emitter_seed: Annotated[int, Option(min=0, max=2**32, help="Of the transmitters' hardware")] = 0,
    day: Annotated[int, Option(min=0)] = 0,
    receiver: Annotated[int, Option(min=0)] = 0,
    impairments: Annotated[float, Option(min=0, max=10, help="Scales the hardware's differences")] = 1.0,
    snr: Annotated[float, Option(min=-30, max=100, help="In dB")] = 20.0,
    frames: Annotated[bool, Option("--frames", help="Instead of a preset, ADS-B at 2.4 MS/s that decodes")] = False,
) -> None:
    """Write bursts from simulated same-model transmitters, one folder each."""
    from dataclasses import replace

    from ..signals.simulator.presets import Simulator, preset_named
    from ..signals.simulator.writer import write_aircraft, write_emitters

    if frames:
        written = write_aircraft(out, emitters, bursts, seed)
    else:
        simulator = Simulator(replace(preset_named(preset), snr_db=snr), emitter_seed, day, receiver, impairments)
        transmitters = f"--preset {preset.lower()} --emitter-seed {emitter_seed} --impairments {impairments:g}"
        written = write_emitters(out, simulator, emitters, bursts, seed, transmitters)
    with Progress("simulating", emitters) as progress:
        for _ in written:
            progress.advance(1)
    note(f"wrote {bursts} simulated bursts for each of {emitters} emitters to {out}")


def train(
    data: opt.Data,
    out: Annotated[Path, Option(metavar="BUNDLE")],
    method: Annotated[Method, Option(case_sensitive=False)] = Method.default,
    seed: opt.Seed = 0,
    false_unknown_rate: Annotated[float, Option(help="The share of known bursts that may be called unknown")] = 0.05,
    emitters: opt.Emitters = "",
    receivers: opt.Receivers = "",
    days: opt.Days = "",
    profile: opt.Profile = opt.ProfileChoice.generic,
    gallery: Annotated[bool, Option(help="Without one, the bundle knows nobody until they are enrolled")] = True,
    width: Width = 0.25,
    epochs: Annotated[int | None, Option(min=1, help="[default: 30; for PSGRNN 150, and in its paper 1000]")] = None,
    device: opt.Device = opt.DeviceChoice.auto,
    band: opt.Limits = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
) -> None:
    """Train a bundle. If it is interrupted, the same command resumes it."""
    from ..signals.errors import require_extra

    require_extra("train", "torch", "onnxscript")
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # torch's exporter reaches for any card that it sees
    from ..models.overwriting import require_place_for_bundle
    from ..signals.formats.names import Hints
    from ..training.dataset import build_dataset
    from ..training.folders import Selection, find_pieces

    require_place_for_bundle(out)
    selection = Selection(opt.names(emitters), opt.names(receivers), opt.names(days))
    with passing_over() as problems:
        pieces = find_pieces(data, Hints.typed(format, rate, freq), selection, profile == "adsb", problems)
        dataset = build_dataset(pieces, None, None, profile == "adsb", problems, opt.limits(band), method == "psgrnn")
        tell(problems)  # now, while there is still time to stop and mend them

        from ..models.network.engines import choose_device
        from ..training.export import train_bundle
        from ..training.loop import Run
        from ..training.psgrnn.method import Recipe
        from ..training.trainer import MIN_BURSTS

        paper = Recipe(width, epochs or Recipe.epochs) if method == "psgrnn" else None
        with Progress("training") as progress:
            run = Run(seed, choose_device(device.value), progress=progress.update)
            bundle, replaced = train_bundle(dataset, out, run, false_unknown_rate, paper, epochs, gallery)
        aside = bundle.training["set_aside"]
        _note_set_aside([(stray["file"], stray["start"], stray["reason"]) for stray in aside])
        offered = {name for piece in pieces for name in piece.only or piece.names} | set(dataset.names)
        for name in sorted(offered - set(bundle.training["bursts"])):
            note(f"left out {name}: it has fewer than {MIN_BURSTS} usable bursts; see them with `emitterwatch detect`")
        _note_replaced(out, replaced)
        kept = sum(bundle.training["bursts"].values())
        note(f"wrote {out}: {len(bundle.gallery.names)} emitters from {kept} bursts, with {len(aside)} set aside")


def _note_set_aside(bursts: Sequence[tuple[str, int, str]]) -> None:
    for file, start, reason in bursts[:LISTED_STRAYS]:
        note(one_line(f"set aside the burst at sample {start} of {file}: {reason}"))
    if len(bursts) > LISTED_STRAYS:
        note(f"and {len(bursts) - LISTED_STRAYS} more")


def _note_replaced(out: Path, kept: Path | None) -> None:
    if kept:
        note(f"the bundle that was at {out} is kept as {kept}; its enrolments and edits are not in the new one")


def evaluate(
    bundle: opt.BundlePath,
    data: opt.Data,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained page")] = None,
    emitters: opt.Emitters = "",
    receivers: opt.Receivers = "",
    days: opt.Days = "",
    device: opt.Device = opt.DeviceChoice.cpu,
    band: opt.Limits = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
    as_json: opt.AsJson = False,
) -> None:
    """Measure a bundle on labelled data. An emitter that it lacks counts as unknown."""
    from ..models.bundle import Bundle, locate
    from ..models.network.engines import open_engine
    from ..signals.errors import require_extra
    from ..signals.formats.names import Hints
    from ..signals.formats.writing import require_replaceable
    from ..training import evaluation
    from ..training.dataset import build_dataset
    from ..training.folders import Selection, find_pieces

    if report:
        require_extra("train", "matplotlib", "jinja2")
        require_replaceable(report, "report", _REPORT)
    model = Bundle.load(locate(bundle))
    selection = Selection(opt.names(emitters), opt.names(receivers), opt.names(days))
    with passing_over() as problems:
        pieces = find_pieces(data, Hints.typed(format, rate, freq), selection, model.profile.reads_ids, problems)
        dataset = build_dataset(pieces, model.profile, model.band, problems=problems, limits_hz=opt.limits(band))
        _note_set_aside(dataset.neighbours)
        result = evaluation.evaluate(open_engine(model, device.value), model.gallery, dataset)
        figures = result.figures()
        rows = [figures] if as_json else [{"figure": name, "value": value} for name, value in figures.items()]
        print_records(rows, ("figure", "value"), as_json)
        if report:
            from ..training.report import write_report

            write_report(result, dataset, model, report)


def enrol(
    bundle: opt.BundlePath,
    name: str,
    files: opt.Files,
    out: Annotated[Path | None, Option(metavar="BUNDLE", help="Write here, and leave the bundle as it is")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace an emitter of the same name")] = False,
    band: opt.Limits = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
) -> None:
    """Add an emitter to a bundle without retraining. Ten bursts are enough."""
    import dataclasses

    import numpy as np

    from ..models.bundle import Bundle, locate
    from ..models.classifier import Classifier
    from ..models.overwriting import replace_bundle, require_place_for_bundle
    from ..models.scoring.gallery import checked_name
    from ..signals.dominance import as_neighbour, dominant
    from ..signals.errors import InputError
    from ..signals.formats.names import Hints
    from ..signals.formats.writing import locked

    path, name, hints = locate(bundle), checked_name(name), Hints.typed(format, rate, freq)
    if path != bundle.expanduser() and not out:
        raise InputError("a shipped bundle is not changed in place; give --out")

    def load() -> Bundle:
        loaded = Bundle.load(path)
        if name in loaded.gallery.names and not replace:
            raise InputError(f"the bundle already has an emitter called {name!r}; give --replace to enrol it afresh")
        return loaded

    model = load()
    if out:
        require_place_for_bundle(out)
    classifier = Classifier(model, limits_hz=opt.limits(band))

    def read(content: "Recording | CutBursts", advance: Callable[[int], None]) -> Iterator[tuple["Burst", np.ndarray]]:
        for batch in classifier.windowing.batches(content, advance):
            decided = classifier.decide(batch)
            yield from zip(compress(decided.bursts, decided.scored), decided.features, strict=True)

    with passing_over() as problems:
        results = each_file(files, hints, read, problems, classifier.windowing.watch)
        found = [(file, burst.without_samples(), row) for file, (burst, row) in results]
        kept = dominant([burst for _, burst, _ in found])
        _note_set_aside([(file, burst.start, as_neighbour(burst)) for file, burst, _ in compress(found, ~kept)])
        rows = np.array([row for _, _, row in compress(found, kept)])
        if out and not (out.exists() and out.samefile(path)):
            gallery = model.gallery.with_emitter(name, rows)
            _note_replaced(out, replace_bundle(out, dataclasses.replace(model, gallery=gallery), like=path))
        else:
            with locked(path):
                latest = load()  # another command may have changed it meanwhile
                if latest.model_version != model.model_version:
                    raise InputError(f"{path} was trained again meanwhile; enrol once more")
                gallery = latest.gallery.with_emitter(name, rows)
                dataclasses.replace(latest, gallery=gallery).save(path)
        note(f"enrolled {name} from {gallery.counts[-1]} of {len(rows)} bursts")


def experiment(
    name: Annotated[str, Argument(help="PSGRNN's ablations, snr, days or receivers; or modulation")],
    out: Annotated[Path, Option(help="A folder for the tables and plots")] = Path("results"),
    wisig: Annotated[Path | None, Option(help="A real WiSig file, for days and receivers")] = None,
    width: Width = 0.25,
    epochs: Annotated[int, Option(min=1)] = 30,
    bursts: Annotated[int, Option(min=3, help="For modulation: of each class at each SNR")] = 60,
    seed: opt.Seed = 100,
    device: opt.Device = opt.DeviceChoice.auto,
) -> None:
    """Repeat an experiment of the PSGRNN paper, beside the default method, or those of the PSO-SVM paper."""
    from ..signals.errors import require_extra

    require_extra("train", "torch", "matplotlib", "sklearn")
    from ..models.network.engines import choose_device
    from ..training.loop import Run
    from ..training.modulation.experiments import run_experiments
    from ..training.psgrnn.experiments import Lab, experiment_named
    from ..training.psgrnn.method import Recipe

    with Progress(name) as progress:
        if name == "modulation":
            run_experiments(out / name, bursts, epochs, seed, progress.update)
        else:
            run = Run(seed, choose_device(device.value), progress=progress.update)
            experiment_named(name)(Lab(out / name, run, Recipe(width, epochs), wisig))
    note(f"wrote tables and plots to {out / name}")
