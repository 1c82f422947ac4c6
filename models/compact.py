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


def views(baseband: Pair, amplitude: Tensor, fit: Fit | None) -> Tensor:
    """Three complex channels, in which the carrier and its phase no longer show.

    The signal, x[n] conj(x[n-1]), and the envelope with its slope. Where echoes reshape the signal, three products
    of what the equaliser leaves with what it expects take their place.
    """
    if fit is None:
        slope = functional.pad(amplitude[:, 1:] - amplitude[:, :-1], (1, 0))
        delayed = Pair(*(functional.pad(part[:, :-1], (1, 0)) for part in baseband))
        channels = [baseband, baseband.times_conj(delayed), Pair(amplitude, slope)]
    else:
        gain = fit.residual.times_conj(fit.expected).scaled(8)
        strength = fit.expected.power()
        channels = [gain, gain.scaled(strength / 2), Pair(strength, fit.residual.power() * 8)]
    return torch.stack([*(channel.re for channel in channels), *(channel.im for channel in channels)], 1)


class CompactCvCNN(nn.Module):
    """Three strided complex convolutions. Long windows take longer strides, so the head stays small."""

    def __init__(self, length: int) -> None:
        super().__init__()
        strides = (2, 2, 2) if length <= 192 else (4, 4, 2) if length <= 768 else (8, 4, 2)
        layers: list[nn.Module] = []
        for inputs, outputs, stride in zip((VIEWS, *CHANNELS), CHANNELS, strides, strict=False):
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
