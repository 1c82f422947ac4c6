"""The default network: a compact CvCNN."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .complex_ops import ComplexConv, Pair
from .measures import Fit

VIEWS = 3
CHANNELS = (12, 16, 24)
EMBEDDING = 32
POSITIONS = 16


def views(baseband: Pair, amplitude: Tensor, slope: Tensor) -> Tensor:
    """Three complex channels with no carrier in them: the signal, x[n] conj(x[n-1]), the envelope with its slope."""
    delayed = Pair(*(functional.pad(part[:, :-1], (1, 0)) for part in baseband))
    return _stacked(baseband, baseband.times_conj(delayed), Pair(amplitude, functional.pad(slope, (1, 0))))


def echoed_views(fit: Fit) -> Tensor:
    """Where echoes reshape the signal: three products of what the equaliser leaves with what it expects."""
    gain, strength = fit.residual.times_conj(fit.expected).scaled(8), fit.expected.power()
    return _stacked(gain, gain.scaled(strength / 2), Pair(strength, fit.residual.power() * 8))


def _stacked(*channels: Pair) -> Tensor:
    return torch.stack([*(channel.re for channel in channels), *(channel.im for channel in channels)], 1)


class CompactCvCNN(nn.Module):
    """Three strided complex convolutions. Long windows take longer strides, so the head stays small."""

    def __init__(self, length: int, echoed: bool) -> None:
        super().__init__()
        strides = (2, 2, 2) if length <= 192 else (4, 4, 2) if length <= 768 else (8, 4, 2)
        channels = CHANNELS
        if echoed:  # the measures carry most of the evidence there, and a larger network adds nothing
            strides, channels = (2 * strides[0], *strides[1:]), (8, *CHANNELS[1:])
        layers: list[nn.Module] = []
        for inputs, outputs, stride in zip((VIEWS, *channels), channels, strides, strict=False):
            kernel = max(5, stride + 2)
            layers += [
                ComplexConv(inputs, outputs, kernel, stride, kernel // 2),
                nn.BatchNorm2d(2 * outputs),
                nn.ReLU(),
            ]
            length = (length + 2 * (kernel // 2) - kernel) // stride + 1
        self.layers = nn.Sequential(*layers)
        self.pool = -(-length // POSITIONS)
        self.head = nn.Linear(2 * CHANNELS[-1] * (length // self.pool), EMBEDDING)

    def forward(self, channels: Tensor) -> Tensor:
        """Shapes: (windows, 2 * VIEWS, samples) -> (windows, EMBEDDING)."""
        maps = self.layers(channels[:, :, None])[:, :, 0]
        return self.head((functional.avg_pool1d(maps, self.pool) if self.pool > 1 else maps).flatten(1))
