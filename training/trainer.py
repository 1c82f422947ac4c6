"""From a labelled data set to a network and its gallery."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..models.classifier import by_burst
from ..models.network.fingerprinter import Fingerprinter, as_tensor
from ..models.scoring.fitting import FOLDS, Examples, calibrated, find_strays, fit_gallery, fit_paper_gallery
from ..models.scoring.gallery import Gallery
from ..models.scoring.model import NOISE, ppm_of
from ..signals.arrays import Complex64Array, Float32Array, FloatArray
from ..signals.errors import InputError
from .augment import with_noise
from .dataset import Dataset
from .default_method import ROUNDS, fit_default, session_changes
from .held_out import held_out_results
from .loop import Run
from .psgrnn.method import Recipe, fit_psgrnn
from .reference import learn_reference

MIN_BURSTS = FOLDS
STRAY = "unlike the rest of its emitter's"
SESSION_WEIGHT = 0.3  # of the made-up sessions' changes, which are harsher than a usual one
NOISE_WEIGHT = 0.5
NOISE_LEVELS = 7
FADE = 1.5  # times the usual noise, which a usual fade adds
MAX_FITTED = 20_000
MAX_CHANGED = 1200
BATCH_SAMPLES = 1 << 17


@dataclass(frozen=True)
class Trained:
    module: Fingerprinter
    gallery: Gallery
    data: Dataset  # without the bursts that were set aside
    report: dict[str, Any]
    softmax: nn.Module | None = None

    def run(self, windows: Complex64Array) -> Float32Array:
        return features_of(self.module, windows)


@torch.no_grad()
def features_of(
    module: Fingerprinter, windows: Complex64Array, change: Callable[[Tensor], Tensor] = lambda same: same
) -> Float32Array:
    device = module.eval().aligner.ticks.device
    parts = torch.view_as_complex(as_tensor(windows)).split(max(1, BATCH_SAMPLES // windows.shape[1]))
    return torch.cat([module(torch.view_as_real(change(part.to(device)))) for part in parts]).cpu().numpy()


def _burst_features(module: Fingerprinter, data: Dataset, **change: Callable[[Tensor], Tensor]) -> Float32Array:
    return by_burst(features_of(module, data.windows.samples, **change), data.windows)


def _set_aside(data: Dataset, reasons: np.ndarray) -> tuple[Dataset, list[dict[str, Any]]]:
    """Split off the bursts that have a reason against them, and emitters that this leaves with too few."""
    few = np.bincount(data.labels, reasons == "")[data.labels] < MIN_BURSTS
    reasons = np.where((reasons == "") & few, "its emitter has too few bursts", reasons)
    if (out := reasons != "").all():
        raise InputError(f"no emitter has {MIN_BURSTS} usable bursts; record more, and better ten of each")
    return data.take(~out), _listed(
        zip(data.origins[out], data.starts[out].tolist(), reasons[out].tolist(), strict=True)
    )


def _listed(bursts: Iterable[tuple[str, int, str]]) -> list[dict[str, Any]]:
    """Each file is named with its folder alone, since a bundle may be shared."""
    return [{"file": "/".join(Path(file).parts[-2:]), "start": start, "reason": why} for file, start, why in bursts]


def without_strays(data: Dataset, device: str) -> tuple[Dataset, list[dict[str, Any]]]:
    """Set aside what cannot be windowed, and what disagrees with its folder in carrier or physical measures."""
    data, unusable = _set_aside(data, np.array([why or "" for why in data.windows.reasons]))
    probe = Fingerprinter(learn_reference(data.windows.samples, data.profile)).to(device)
    data, strays = _without_misfits(probe, data, left_out="network")
    return data, unusable + strays


def _without_misfits(module: Fingerprinter, data: Dataset, left_out: str = "") -> tuple[Dataset, list[dict[str, Any]]]:
    return _set_aside(data, np.where(find_strays(examples_of(module, data, left_out)), STRAY, ""))


def _default_gallery(module: Fingerprinter, data: Dataset, false_unknown_rate: float) -> tuple[Gallery, dict[str, Any]]:
    """With what became of each emitter's held-out bursts."""
    # Far more bursts than this would cost memory and tell the fit nothing new.
    counts = np.bincount(data.labels)[data.labels]
    strides = -(-counts // max(10 * FOLDS, MAX_FITTED // len(data.names)))
    data = data.take((data.time_shares() * counts).astype(int) % strides == 0)
    examples = examples_of(module, data)
    usual = _usual_noise(examples.features)
    shares = np.geomspace(usual / 2, max(4 * usual, 1 / data.profile.stack), NOISE_LEVELS)
    noisier = np.stack([_noisier(module, data, share) for share in shares])
    gallery, scores = fit_gallery(examples, noisier, false_unknown_rate)
    return gallery, held_out_results(gallery, scores, data.labels, examples.folds == examples.folds.max())


def train(
    data: Dataset,
    run: Run,
    false_unknown_rate: float = 0.05,
    paper: Recipe | None = None,
    rounds: int = ROUNDS,
    after_epoch: Callable[[Fingerprinter, nn.Module], None] | None = None,
) -> Trained:
    """The default method, or PSGRNN by the `paper` recipe. Each emitter's last quarter is kept from the network."""
    if not 0 < false_unknown_rate <= 0.5:
        raise InputError(f"the false-unknown rate is a share above 0 and up to 0.5, not {false_unknown_rate}")
    torch.manual_seed(run.seed)
    data, aside = without_strays(data, run.device)
    early = data.time_shares() < 1 - 1 / FOLDS
    seen = data.take(early)
    reference = learn_reference(seen.windows.samples, data.profile, decimate=not paper)
    torch.manual_seed(run.seed)
    softmax, more = None, {}
    if paper:
        module = Fingerprinter(reference, "psgrnn", width=paper.width, complex_valued=paper.complex_valued)
        watch = after_epoch and (lambda head: after_epoch(module, head))
        window_labels = np.repeat(seen.labels, seen.windows.counts)
        softmax = fit_psgrnn(module.to(run.device), seen.windows.samples, window_labels, paper, run, watch)
        gallery = _paper_gallery(module, softmax, seen)
        gallery = calibrated(
            gallery, gallery.judge(_burst_features(module, data.take(~early))).score, false_unknown_rate
        )
    else:
        module = Fingerprinter(reference).to(run.device)
        fit_default(module, seen.windows, seen.labels, run, rounds)
        torch.manual_seed(run.seed)
        data, strays = _without_misfits(module, data)  # the network sees strays that the measures could not
        gallery, held_out = _default_gallery(module, data, false_unknown_rate)
        aside, more = aside + strays, {"held_out": held_out}
    report = {
        "seed": run.seed,
        "false_unknown_rate": false_unknown_rate,
        "bursts": dict(zip(data.names, np.bincount(data.labels).tolist(), strict=True)),
        "set_aside": aside + _listed(data.neighbours),
        **({"recipe": asdict(paper)} if paper else more),
    }
    return Trained(module, gallery, data, report, softmax)


def _usual_noise(features: Float32Array) -> float:
    return max(float(np.median(features[:, NOISE])), 1e-4)


def _noisier(module: Fingerprinter, data: Dataset, share: float) -> Float32Array:
    return _burst_features(module, data, change=lambda windows: with_noise(windows, share, module.reference.channel))


def examples_of(module: Fingerprinter, data: Dataset, left_out: str = "") -> Examples:
    features = _burst_features(module, data)
    columns = {name: edges for name, edges in module.columns.items() if name != left_out}
    columns |= {"keying": (module.width, features.shape[1])} if data.profile.keyed else {}
    folds, ppm = (data.time_shares() * FOLDS).astype(int), ppm_of(data.band.rate_hz, data.band.centre_hz)
    nuisance = _nuisance(module, data, features)
    return Examples(data.names, data.labels, folds, features, nuisance, columns, module.blurs, ppm, data.profile.stack)


def _nuisance(module: Fingerprinter, data: Dataset, features: Float32Array) -> FloatArray:
    """What sessions and fades do to the features. One session's data cannot show that, so they are made up."""
    rows = np.arange(len(data))[:: -(-len(data) // MAX_CHANGED)]
    some = data.take(rows)
    sessions = session_changes(module, some.windows, some.labels, -(-MAX_CHANGED // 2 // len(rows)))
    # Stacked pulses are so clean that distances would otherwise come to rest on what any fade upsets.
    fades = _noisier(module, some, FADE * _usual_noise(features) * data.profile.stack**0.5) - features[rows]
    return SESSION_WEIGHT * sessions + NOISE_WEIGHT * np.resize(fades[:, : module.width], sessions.shape).astype(float)


def _paper_gallery(module: Fingerprinter, softmax: nn.Module, seen: Dataset) -> Gallery:
    """The paper keeps only the training bursts that its softmax layer names correctly."""
    features, labels, columns = _burst_features(module, seen), seen.labels, module.columns["network"]
    right = known_logits(softmax, features[:, slice(*columns)], len(seen.names)).argmax(axis=1) == labels
    right |= np.bincount(labels, right)[labels] < 2  # a network too young to name an emitter still needs its centroid
    ppm = ppm_of(seen.band.rate_hz, seen.band.centre_hz)
    return fit_paper_gallery(seen.names, features[right], labels[right], columns, ppm)


@torch.no_grad()
def known_logits(softmax: nn.Module, embeddings: Float32Array, classes: int) -> Float32Array:
    return softmax(torch.tensor(embeddings, device=next(softmax.parameters()).device))[:, :classes].cpu().numpy()
