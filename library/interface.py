"""What `import emitterwatch` offers. Each function runs the same stages as the command of its name."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from ..models.bundle import Bundle, locate
from ..models.classifier import Classifier
from ..models.decisions import Decision
from ..models.modulation_results import ModulationDecision
from ..models.network.engines import Device, choose_device
from ..models.overwriting import require_place_for_bundle
from ..models.scoring.gallery import checked_name
from ..signals.errors import InputError, require_extra
from ..signals.finding import Detection, describe, find_bursts
from ..signals.frontend import Watch
from .arguments import FilePath, Limits, Samples, content_from, hints_of, limits_of, reporting

if TYPE_CHECKING:
    from ..models.modulation import ModulationModel

ProfileName = Literal["generic", "adsb"]


def _require_choice(name: str, value: object, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} is one of {', '.join(get_args(choices))}, not {value!r:.40}")


class Model:
    """A bundle that is ready to classify. `load` and `train` make one. It keeps no state between calls."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def __repr__(self) -> str:
        return f"<emitterwatch.Model {self._classifier.bundle.model_version} of {len(self.emitters)} emitters>"

    @property
    def emitters(self) -> list[str]:
        """The names that it knows."""
        return self._classifier.bundle.names

    def classify(
        self,
        samples: Samples,
        rate_hz: float | None = None,
        frequency_hz: float | None = None,
        *,
        format: str | None = None,
        together: bool = False,
    ) -> list[Decision]:
        """Say which known emitter sent each burst, or that it is unknown.

        `samples` is a recording of shape (samples,), cut bursts of shape (bursts, samples), raw bytes in `format`, or a
        file's path. `frequency_hz` is their centre. It and the rate default to the file's, and then to the bundle's.
        `together` says that all the bursts come from one transmitter, and gives one decision.
        """
        with reporting() as problems:
            hints, watch = hints_of(rate_hz, frequency_hz, format), self._classifier.windowing.watch
            return list(self._classifier.classify(content_from(samples, hints, problems, watch), together=together))


def load(path: FilePath, *, device: Device = "cpu", band_hz: Limits | None = None) -> Model:
    """Open a trained bundle, or `demo` or `adsb`. With `band_hz`, only carriers in that range are classified."""
    with reporting():
        _require_choice("device", device, Device)
        return Model(Classifier(Bundle.load(locate(Path(path))), device, limits_of(band_hz)))


def detect(
    samples: Samples,
    rate_hz: float | None = None,
    frequency_hz: float | None = None,
    *,
    format: str | None = None,
    band_hz: Limits | None = None,
    profile: ProfileName = "generic",
) -> list[Detection]:
    """List the bursts in a recording. The first arguments are those of `Model.classify`."""
    with reporting() as problems:
        _require_choice("profile", profile, ProfileName)
        watch = Watch(adsb=profile == "adsb", limits_hz=limits_of(band_hz), iq=False)
        content = content_from(samples, hints_of(rate_hz, frequency_hz, format), problems, watch)
        return [describe(burst) for bursts in find_bursts(content, watch) for burst in bursts]


def _modulation_model(path: FilePath | None) -> "ModulationModel":
    from ..models.modulation import ModulationModel  # SciPy is slow to import

    return ModulationModel.load(None if path is None else Path(path))


_shipped_modulation_model = cache(lambda: _modulation_model(None))


def modulation(
    samples: Samples,
    rate_hz: float | None = None,
    frequency_hz: float | None = None,
    *,
    format: str | None = None,
    band_hz: Limits | None = None,
    model: FilePath | None = None,
) -> list[ModulationDecision]:
    """Say each burst's modulation, symbol rate and carrier. `model` is a file from `train-modulation`."""
    with reporting() as problems:
        content = content_from(samples, hints_of(rate_hz, frequency_hz, format), problems)
        loaded = _shipped_modulation_model() if model is None else _modulation_model(model)
        return list(loaded.describe(content, watch=Watch(limits_hz=limits_of(band_hz))))


def train(
    data: FilePath | Mapping[str, Samples | list[Any] | tuple[Samples, ...]],
    out: FilePath,
    *,
    rate_hz: float | None = None,
    frequency_hz: float | None = None,
    format: str | None = None,
    band_hz: Limits | None = None,
    profile: ProfileName = "generic",
    false_unknown_rate: float = 0.05,
    epochs: int | None = None,
    seed: int = 0,
    device: Device = "auto",
) -> Model:
    """Train a bundle by the default method, save it at `out`, and return it.

    `data` is a folder with a subfolder per emitter, or maps each name to samples or to a list of them, oldest first.
    """
    with reporting() as problems:
        require_extra("train", "torch", "onnxscript")
        from ..training.dataset import Piece
        from ..training.export import train_bundle
        from ..training.folders import Selection, find_pieces
        from ..training.kinds import sorted_datasets
        from ..training.loop import Run
        from ..training.trainer import MIN_BURSTS

        _require_choice("profile", profile, ProfileName)
        _require_choice("device", device, Device)
        if (epochs is not None and epochs < 1) or not 0 <= seed <= 2**32:
            raise InputError("epochs is at least 1, and seed is from 0 to 2**32")
        require_place_for_bundle(out := Path(out).expanduser())
        hints, limits_hz, adsb = hints_of(rate_hz, frequency_hz, format), limits_of(band_hz), profile == "adsb"
        if isinstance(data, Mapping):
            pieces = [
                Piece(checked_name(str(name)), f"{name}[{number}]", content_from(samples, hints, problems))
                for name, given in data.items()
                for number, samples in enumerate(given if isinstance(given, list | tuple) else [given])
            ]
        else:
            pieces = find_pieces(Path(data).expanduser(), hints, Selection(), adsb, problems)
        if not pieces:
            raise InputError("there are no samples to train on")
        datasets = sorted_datasets(pieces, adsb, problems, limits_hz)
        bundle, replaced = train_bundle(
            datasets, out, Run(seed, choose_device(device)), false_unknown_rate, None, epochs, True
        )
        offered = {name for piece in pieces for name in piece.names}
        offered |= {name for kind in datasets for name in kind.data.names}
        for name in sorted(offered - set(bundle.training["bursts"])):
            problems.remark(name, f"it was left out, as it has fewer than {MIN_BURSTS} usable bursts")
        if aside := bundle.training["set_aside"]:
            problems.remark(out, f"{len(aside)} bursts were set aside; its manifest.json lists them")
        if replaced:
            problems.remark(out, f"the bundle that was there had enrolments or edits, and is kept as {replaced}")
        return Model(Classifier(bundle, limits_hz=limits_hz))
