"""The FE module's training, with Table 4 as the recipe."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...models.network import table1
from ...models.network.fingerprinter import Fingerprinter, as_tensor
from ...signals.arrays import Complex64Array, IntArray
from ..loop import Run
from .class_loss import ClassLoss
from .generator import BATCH, LEARNING_RATE, pseudo_unknowns


@dataclass(frozen=True)
class Recipe:
    """The paper is width 1 and 1000 epochs; its generator trains for half as many. The switches are its ablations."""

    width: float = 0.25
    epochs: int = 150
    generator: bool = True
    class_loss: bool = True
    complex_valued: bool = True


@torch.no_grad()
def network_input(module: Fingerprinter, windows: Complex64Array, device: str) -> Tensor:
    """Unit-power I and Q rows with the carrier left in. Shape: (windows, 2, samples)."""
    return torch.stack(list(module.aligner(module.decimated(as_tensor(windows).to(device))).received), 1)


def learning_rate(epoch: int, epochs: int) -> float:
    """The paper's rate, run down over the last third. Held constant, a run can end on one of its loss spikes."""
    return LEARNING_RATE * min(1.0, 3 * (epochs - epoch) / epochs)


@torch.no_grad()
def settle_batch_norm(network: nn.Module, signal: Tensor) -> None:
    """Measure the batch-norm statistics again with dropout off, as it will be in use. Leaves `network` in eval mode."""
    norms = [layer for layer in network.eval().modules() if isinstance(layer, nn.BatchNorm1d)]
    for norm in norms:
        norm.reset_running_stats()
        norm.train().momentum = None
    order = torch.randperm(len(signal), generator=torch.Generator().manual_seed(0))
    for batch in order[: 8 * BATCH].tensor_split(min(8, -(-len(signal) // BATCH))):
        network(signal[batch])
    network.eval()


def fit_psgrnn(
    module: Fingerprinter,
    windows: Complex64Array,
    labels: IntArray,
    recipe: Recipe,
    run: Run,
    after_epoch: Callable[[nn.Module], None] | None = None,
) -> nn.Module:
    """Train `module.network` in place. Returns the softmax layer, whose first outputs are the known classes."""
    signal = network_input(module, windows, run.device)
    targets = torch.tensor(labels, device=run.device)
    classes = int(labels.max()) + 1
    if recipe.generator:
        signal = torch.cat([signal, pseudo_unknowns(signal, recipe.width, max(1, recipe.epochs // 2), run)])
        targets, classes = torch.cat([targets, targets + classes]), 2 * classes

    torch.manual_seed(run.seed)
    head = nn.Sequential(nn.Dropout(table1.DROPOUT), nn.Linear(table1.EMBEDDING, classes)).to(run.device)
    class_loss = ClassLoss(classes, table1.EMBEDDING).to(run.device)
    whole = nn.Sequential(module.network, head)
    optimiser = torch.optim.Adam(whole.parameters(), LEARNING_RATE, fused=True)
    for epoch in run.rounds("network", recipe.epochs, whole, class_loss, optimiser):
        whole.train()
        optimiser.param_groups[0]["lr"] = learning_rate(epoch, recipe.epochs)
        losses = []
        for batch in torch.randperm(len(signal), device=run.device).tensor_split(-(-len(signal) // BATCH)):
            with run.mixed_precision():
                features = module.network(signal[batch]).float()
            loss = functional.cross_entropy(head(features), targets[batch])
            if recipe.class_loss:
                loss = loss + class_loss(features, targets[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            class_loss.update(features, targets[batch])
            losses.append(loss.detach())
        run.record("loss", torch.stack(losses).mean().item())
        if after_epoch:
            after_epoch(whole.eval()[1])
    settle_batch_norm(module.network, signal)
    return head.eval()
