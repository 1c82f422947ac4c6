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
from ..models.scoring.fitting import (
    FOLDS,
    Examples,
    calibrated,
    find_misfits,
    find_strays,
    fit_gallery,
    fit_paper_gallery,
)
from ..models.scoring.gallery import NOISE, Gallery
from ..signals.arrays import Complex64Array, Float32Array
from ..signals.errors import InputError
from .augment import other_channel, with_noise
from .dataset import Dataset
from .default_method import ROUNDS, fit_default
from .loop import Run
from .psgrnn.method import Recipe, fit_psgrnn
from .reference import learn_reference

MIN_BURSTS = FOLDS
STRAY = "unlike the rest of its emitter's"
CARRIER_DRIFT_HZ = 2500.0  # what a cheap sensor's resonator wanders in hours
MAX_CARRIER_DRIFT = 0.01  # cycles per sample
SAME_ROOM_SHARE = 0.6  # of the false unknowns allowed; where echoes matter, other days bring the rest
EXTRA_NOISE = (0.5, 1.5, 4, 10, 30, 100)  # times the usual noise
MAX_FITTED = 20_000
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
    measured = _burst_features(probe, data)[:, : probe.columns["measures"][1]]
    data, strays = _set_aside(data, np.where(find_strays(measured, data.labels), STRAY, ""))
    return data, unusable + strays


def _default_gallery(module: Fingerprinter, data: Dataset, false_unknown_rate: float, seed: int) -> Gallery:
    torch.manual_seed(seed)
    drift = min(CARRIER_DRIFT_HZ / data.band.rate_hz, MAX_CARRIER_DRIFT) if data.band.rate_hz else 0.0
    rate = false_unknown_rate * (SAME_ROOM_SHARE if module.reference.dispersive else 1)
    # Far more bursts than this would cost memory and tell the fit nothing new.
    counts = np.bincount(data.labels)[data.labels]
    strides = -(-counts // max(10 * FOLDS, MAX_FITTED // len(data.names)))
    spaced = data.take((data.time_shares() * counts).astype(int) % strides == 0)
    return fit_gallery(examples_of(module, spaced), module.columns, rate, drift, data.profile.stack)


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
    data, aside = without_strays(data, run.device)
    early = data.time_shares() < 1 - 1 / FOLDS
    seen = data.take(early)
    reference = learn_reference(seen.windows.samples, data.profile, decimate=not paper)
    torch.manual_seed(run.seed)
    softmax = None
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
        gallery = _default_gallery(module, data, false_unknown_rate, run.seed)
        # The trained network sees strays that the physical measures alone could not.
        if (strays := find_misfits(gallery, _burst_features(module, data), data.labels)).any():
            data, more = _set_aside(data, np.where(strays, STRAY, ""))
            gallery, aside = _default_gallery(module, data, false_unknown_rate, run.seed), aside + more
    report = {
        "seed": run.seed,
        "false_unknown_rate": false_unknown_rate,
        "bursts": dict(zip(data.names, np.bincount(data.labels).tolist(), strict=True)),
        "set_aside": aside + _listed(data.neighbours),
        **({"recipe": asdict(paper)} if paper else {}),
    }
    return Trained(module, gallery, data, report, softmax)


def examples_of(module: Fingerprinter, data: Dataset) -> Examples:
    features = _burst_features(module, data)
    usual = max(float(np.median(features[:, NOISE])), 1e-4)
    channel = module.reference.channel
    noisier = np.stack(
        [_burst_features(module, data, change=lambda x, k=k: with_noise(x, k * usual, channel)) for k in EXTRA_NOISE]
    )
    # Stacked pulses are so clean that distances would otherwise come to rest on what any fade upsets.
    nuisance = (noisier[3 if data.profile.stack > 1 else 1] - features) / 2
    if module.reference.dispersive:
        echoed = _burst_features(module, data, change=lambda x: other_channel(x, module.reference))
        nuisance += 1.4 * (echoed - features)
    folds = (data.time_shares() * FOLDS).astype(int)
    return Examples(data.names, data.labels, folds, features, noisier, nuisance, module.blurs)


def _paper_gallery(module: Fingerprinter, softmax: nn.Module, seen: Dataset) -> Gallery:
    """The paper keeps only the training bursts that its softmax layer names correctly."""
    features, labels, columns = _burst_features(module, seen), seen.labels, module.columns["embedding"]
    right = known_logits(softmax, features[:, slice(*columns)], len(seen.names)).argmax(axis=1) == labels
    right |= np.bincount(labels, right)[labels] < 2  # a network too young to name an emitter still needs its centroid
    return fit_paper_gallery(seen.names, features[right], labels[right], columns)


@torch.no_grad()
def known_logits(softmax: nn.Module, embeddings: Float32Array, classes: int) -> Float32Array:
    return softmax(torch.tensor(embeddings, device=next(softmax.parameters()).device))[:, :classes].cpu().numpy()
