"""The paper's CNN rival, of which it gives no layers: a plain one on raw IQ."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ...signals.arrays import Complex64Array, FloatArray, IntArray

BATCH = 64
CHANNELS = (2, 24, 32, 48, 64)


def fit_cnn(
    frames: Complex64Array, labels: IntArray, epochs: int, seed: int
) -> tuple[Callable[[Complex64Array], FloatArray], list[float]]:
    """A function from frames to each class's probability, and the training loss of each epoch."""
    torch.manual_seed(seed)
    layers: list[nn.Module] = []
    for (inputs, outputs), stride in zip(pairwise(CHANNELS), (4, 2, 2, 2), strict=True):
        layers += [nn.Conv1d(inputs, outputs, 2 * stride + 3, stride), nn.BatchNorm1d(outputs), nn.ReLU()]
    network = nn.Sequential(
        *layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(CHANNELS[-1], int(labels.max()) + 1)
    )
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    steps = -(-len(frames) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, epochs * steps)
    signals, targets, losses = torch.from_numpy(frames), torch.from_numpy(labels), []
    for _ in range(epochs):
        total = 0.0
        for batch in torch.randperm(len(frames)).tensor_split(steps):
            turned = signals[batch] * torch.exp(2j * torch.pi * torch.rand(len(batch), 1))
            loss = functional.cross_entropy(network(torch.view_as_real(turned).mT), targets[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total += loss.item()
        losses.append(total / steps)

    @torch.no_grad()
    def probabilities(frames: Complex64Array) -> FloatArray:
        batches = torch.view_as_real(torch.from_numpy(frames)).mT.split(BATCH)
        return np.concatenate([network.eval()(batch).softmax(1).numpy() for batch in batches])

    return probabilities, losses
