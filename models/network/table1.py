"""The CvCNN of Table 1 in the PSGRNN paper."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .complex_ops import ComplexConv

DROPOUT = 0.1  # the paper gives no rate
EMBEDDING = 128


class _ByteDropout(nn.Module):
    """Dropout that spends one random byte per value, since drawing the mask otherwise outlasts the convolutions."""

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training:
            return maps
        words = torch.empty(-(-maps.numel() // 8), dtype=torch.int64, device=maps.device).random_(-(2**63), None)
        dropped = round(256 * DROPOUT)
        kept = words.view(torch.uint8)[: maps.numel()].view(maps.shape) >= dropped
        return maps * kept.to(maps.dtype).mul_(256 / (256 - dropped))


class _RowConv(nn.Module):
    """A real convolution that filters I and Q alike and never mixes them: the paper's network without its LT block."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, (1, 3), padding=(0, 1), bias=False)

    def forward(self, signal: Tensor) -> Tensor:
        return self.conv(signal.unflatten(1, (2, -1)).transpose(1, 2)).transpose(1, 2).flatten(1, 2)


class Table1CvCNN(nn.Module):
    """`width` scales the convolutions and the two hidden layers; 1 is the paper's size."""

    def __init__(self, length: int, width: float, complex_valued: bool = True) -> None:
        super().__init__()
        channels = [max(2, round(count * width)) for count in (64, 128, 256, 512)]
        layers: list[nn.Module] = []
        for inputs, outputs in zip([1, *channels], channels, strict=False):
            conv = ComplexConv(inputs, outputs, 3, padding=1) if complex_valued else _RowConv(inputs, outputs)
            layers += [conv, nn.BatchNorm1d(2 * outputs), nn.ReLU(inplace=True), _ByteDropout(), nn.MaxPool1d(2)]
        self.convolutions = nn.Sequential(*layers[:-1])
        self.flat_size = channels[-1] * (length // 16)
        sizes = [self.flat_size, max(8, round(1024 * width)), max(8, round(512 * width)), EMBEDDING]
        layers = []
        for inputs, outputs in pairwise(sizes):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(DROPOUT)]
        self.dense = nn.Sequential(*layers[:-1])

    def maps(self, signal: Tensor) -> Tensor:
        """The convolutions, and the 2 x 2 average over the real and imaginary rows and two steps of time."""
        real, imag = self.convolutions(signal).chunk(2, dim=1)
        return functional.avg_pool1d((real + imag) / 2, 2)

    def forward(self, signal: Tensor) -> Tensor:
        """Shapes: (windows, 2, samples) -> (windows, EMBEDDING)."""
        return self.dense(self.maps(signal).flatten(1))
