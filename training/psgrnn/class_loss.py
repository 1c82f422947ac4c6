"""Centre loss with a penalty for lying near another class: equations 8 to 11."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CENTRE_RATE = 0.5
MARGIN = 1.0


class ClassLoss(nn.Module):
    """Departs from the paper twice: the penalty is hinged at MARGIN, since equation 11 has no lower bound, and
    squared distances are means over the feature dimensions, since their sum drowns the cross-entropy."""

    centres: Tensor

    def __init__(self, classes: int, size: int, repel: bool = True) -> None:
        super().__init__()
        self.repel = repel
        self.register_buffer("centres", torch.zeros(classes, size))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        distances = (features[:, None] - self.centres).square().mean(2)
        own = functional.one_hot(labels, len(self.centres)).bool()
        loss = (distances * own).sum(1)
        if self.repel:
            loss = loss + functional.relu(MARGIN - distances.masked_fill(own, MARGIN).amin(1))
        return loss.mean()

    @torch.no_grad()
    def update(self, features: Tensor, labels: Tensor) -> None:
        """Equation 9."""
        own = functional.one_hot(labels, len(self.centres)).float().T
        counts = own.sum(1, keepdim=True)
        self.centres -= CENTRE_RATE * (counts * self.centres - own @ features) / (1 + counts)
