"""Commands that make models."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options as opt
from .output import Progress, note
from .reading import passing_over, tell
from .set_aside import note_replaced, note_set_aside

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
    from ..training.folders import Selection, find_pieces
    from ..training.kinds import sorted_datasets

    require_place_for_bundle(out)
    selection = Selection(opt.names(emitters), opt.names(receivers), opt.names(days))
    with passing_over() as problems:
        pieces = find_pieces(data, Hints.typed(format, rate, freq), selection, profile == "adsb", problems)
        datasets = sorted_datasets(pieces, profile == "adsb", problems, opt.limits(band), method == "psgrnn")
        tell(problems)  # now, while there is still time to stop and mend them

        from ..models.network.engines import choose_device
        from ..training.export import train_bundle
        from ..training.held_out import held_out_lines
        from ..training.loop import Run
        from ..training.psgrnn.method import Recipe
        from ..training.trainer import MIN_BURSTS

        paper = Recipe(width, epochs or Recipe.epochs) if method == "psgrnn" else None
        with Progress("training") as progress:
            run = Run(seed, choose_device(device.value), progress=progress.update)
            bundle, replaced = train_bundle(datasets, out, run, false_unknown_rate, paper, epochs, gallery)
        aside = bundle.training["set_aside"]
        note_set_aside([(stray["file"], stray["start"], stray["reason"]) for stray in aside])
        offered = {name for piece in pieces for name in piece.only or piece.names}
        offered |= {name for kind in datasets for name in kind.data.names}
        for name in sorted(offered - set(bundle.training["bursts"])):
            note(f"left out {name}: it has fewer than {MIN_BURSTS} usable bursts; see them with `emitterwatch detect`")
        for kind in bundle.kinds if len(bundle.kinds) > 1 else ():
            note(f"{kind.name}: {', '.join(kind.training['bursts'])}")
        for line in (
            line for kind in bundle.kinds * gallery for line in held_out_lines(kind.training.get("held_out", {}))
        ):
            note(line)
        note_replaced(out, replaced)
        kept = sum(bundle.training["bursts"].values())
        note(f"wrote {out}: {len(bundle.names)} emitters from {kept} bursts, with {len(aside)} set aside")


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
