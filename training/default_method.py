"""The default network's training: tell known emitters from each other and from made-up ones."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..models.network.complex_ops import Pair
from ..models.network.fingerprinter import Fingerprinter, as_tensor
from ..signals.arrays import Float32Array, IntArray
from ..signals.profile import Windows
from .augment import cleaner, other_hardware, other_session, with_noise
from .loop import Run

GROUPS = 24
MEMBERS = 4
ROUNDS = 30
STEPS_PER_ROUND = 20
LEARNING_RATE = 5e-3


@torch.no_grad()
def baseband_of(module: Fingerprinter, windows: np.ndarray, device: str) -> Tensor:
    parts = as_tensor(windows).to(device).split(512)
    return torch.cat([torch.complex(*module.aligner(module.decimated(part)).baseband) for part in parts])


def mean_waveforms(baseband: Tensor, labels: IntArray) -> Tensor:
    """Of each emitter, with its windows turned to one phase. Shape: (windows, samples) -> (emitters, samples)."""
    rows = torch.tensor(labels, device=baseband.device)
    means = baseband.new_zeros(int(labels.max()) + 1, baseband.shape[1]).index_add(0, rows, baseband)
    turned = baseband * (means[rows] * baseband.conj()).sum(1, keepdim=True).sgn()
    return torch.zeros_like(means).index_add(0, rows, turned) / rows.bincount()[:, None]


@torch.no_grad()
def session_changes(module: Fingerprinter, windows: Windows, labels: IntArray, draws: int) -> Float32Array:
    """How the features of one window of each burst move in made-up sessions. Shape: (draws * bursts, features)."""
    baseband = baseband_of(module, windows.samples[windows.counts.cumsum() - 1], str(module.aligner.ticks.device))
    means, channel = mean_waveforms(baseband, labels)[labels], module.reference.channel * module.reference.decimation

    def measured(rows: Tensor) -> Tensor:
        return torch.cat([module.eval().measure(Pair.of(part)) for part in rows.split(128)])

    usual = measured(baseband)
    changed = (other_session(cleaner(baseband, means), module.reference, channel) for _ in range(draws))
    return torch.cat([measured(rows) - usual for rows in changed]).cpu().numpy()


def prototype_loss(embeddings: Tensor) -> Tensor:
    """Each member should lie nearer the rest of its group than any other group. Shape: (groups, members, size)."""
    groups, members, _ = embeddings.shape
    distances = (embeddings[:, :, None] - embeddings.mean(1)).square().sum(-1)
    own = torch.eye(groups, device=embeddings.device)[:, None]
    # Leaving a member out of its own mean stretches that distance by a known factor.
    distances = distances * (1 + own * ((members / (members - 1)) ** 2 - 1))
    targets = torch.arange(groups, device=embeddings.device).repeat_interleave(members)
    return functional.cross_entropy(-distances.flatten(0, 1), targets)


def fit_default(module: Fingerprinter, windows: Windows, labels: IntArray, run: Run, rounds: int = ROUNDS) -> None:
    """Train `module.network` in place. `labels` has one entry per burst."""
    baseband = baseband_of(module, windows.samples, run.device)
    window_labels = np.repeat(labels, windows.counts)
    by_emitter = torch.tensor(np.argsort(window_labels, kind="stable"), device=run.device)
    sizes = torch.tensor(np.unique(window_labels, return_counts=True)[1], device=run.device)
    offsets = sizes.cumsum(0) - sizes
    means = mean_waveforms(baseband, window_labels)
    with torch.no_grad():
        noise = module.eval().measure(Pair.of(baseband[:: -(-len(baseband) // 256)]))[:, 0].median()
    real_groups = min(len(sizes), GROUPS // 2)
    channel = module.reference.channel * module.reference.decimation
    first, last = module.columns["network"]

    optimiser = torch.optim.AdamW(module.network.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True)
    module.train()
    for index in run.rounds("network", rounds, module, optimiser):
        losses = []
        for step in range(STEPS_PER_ROUND):
            done = (index * STEPS_PER_ROUND + step + 1) / (rounds * STEPS_PER_ROUND)
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(20 * done, (1 + math.cos(math.pi * done)) / 2)
            emitters = torch.randperm(len(sizes), device=run.device).repeat(GROUPS)[:GROUPS]
            picks = (torch.rand(GROUPS, MEMBERS, device=run.device) * sizes[emitters, None]).long()
            strength = 0.5 * 12 ** torch.rand(GROUPS, device=run.device)
            strength[:real_groups] = 0
            batch = cleaner(baseband[by_emitter[offsets[emitters, None] + picks]], means[emitters, None])
            batch = other_hardware(batch, module.reference, strength)
            batch = other_session(batch, module.reference, channel)
            extra_noise = (2 * noise + 0.03) * torch.rand(GROUPS, MEMBERS, 1, device=run.device) ** 4
            batch = with_noise(batch, extra_noise, channel)
            embeddings = module.measure(Pair.of(batch.flatten(0, 1)))[:, first:last]
            loss = prototype_loss(embeddings.unflatten(0, (GROUPS, MEMBERS)))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        run.record("loss", torch.stack(losses).mean().item())
    module.eval()
