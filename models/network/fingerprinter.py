"""The one torch module that both engines run: windows in, features out."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from . import compact, table1
from .alignment import Aligner, Reference
from .complex_ops import Pair
from .measures import Equaliser, LevelMeasures, NoiseMeter, ResidualMeasures


class Fingerprinter(nn.Module):
    """Features are columns: the noise share, the carrier, physical measures (default method only), the embedding.

    Where there are echoes, the variances of the measures follow, and `blurs` maps each measure's column to its own.
    """

    pickers: Tensor
    rescale: Tensor

    def __init__(self, reference: Reference, method: str = "default", **network: Any) -> None:
        super().__init__()
        self.reference, self.method, self.network_settings = reference, method, network
        self.half_precision = False
        self.aligner = Aligner(reference)
        self.equaliser = Equaliser(reference)
        self.noise_meter = NoiseMeter(reference)
        self.blurs: dict[int, int] = {}
        length = len(reference.waveform)
        if method == "psgrnn":
            self.measures = None
            self.network: nn.Module = table1.Table1CvCNN(length, **network)
            self.columns = {"network": (2, 2 + table1.EMBEDDING)}
        else:
            self.measures = ResidualMeasures(reference) if reference.dispersive else LevelMeasures(reference)
            self.network = compact.CompactCvCNN(length, reference.dispersive)
            end = 2 + self.measures.count
            self.columns = {"measures": (2, end), "network": (end, end + compact.EMBEDDING)}
            if isinstance(self.measures, ResidualMeasures):
                kinds = self.measures.distortions
                self.blurs = {2 + index: end + compact.EMBEDDING + index % kinds for index in range(2 * kinds)}
        self.width = self.columns["network"][1] + len(set(self.blurs.values()))
        factor = reference.decimation
        # A matrix product parts I from Q and decimates in one step, far quicker than a transposition does.
        pickers = torch.eye(2 * math.gcd(length, 16)).unflatten(0, (-1, 1, 2)).expand(-1, factor, -1, -1).flatten(0, 2)
        self.register_buffer("pickers", torch.stack([pickers[:, 0::2], pickers[:, 1::2]]), persistent=False)
        rescale = [max(1, factor * reference.channel), reference.rate / factor, *[1] * (self.width - 2)]
        self.register_buffer("rescale", torch.tensor(rescale), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        """Shapes: (windows, samples, 2) -> (windows, features)."""
        features = self.measure(self.decimated(windows))
        return features if self.reference.decimation == self.reference.rate else features * self.rescale

    def decimated(self, windows: Tensor) -> Pair:
        length = len(self.reference.waveform)
        rows = windows[:, : length * self.reference.decimation].reshape(-1, self.pickers.shape[1])
        return Pair(*((rows @ picker).reshape(-1, length) for picker in self.pickers))

    def measure(self, windows: Pair) -> Tensor:
        """Features of windows that are already decimated, with the noise and carrier as they are at that rate."""
        received, baseband, carrier = self.aligner(windows)
        if self.reference.dispersive:
            baseband, carrier = self.equaliser.refine(baseband, carrier)
        strength = baseband.power()
        amplitude = strength.sqrt()
        slope = amplitude[:, 1:] - amplitude[:, :-1]
        columns, variances = [self.noise_meter(baseband, strength, amplitude, slope), carrier], []
        if self.measures is None:
            channels = torch.stack(list(received), 1)
        elif self.reference.dispersive:
            amounts, *variances = self.measures(baseband, fit := self.equaliser(baseband))
            columns.append(amounts)
            channels = compact.echoed_views(fit)
        else:
            columns.append(self.measures(baseband, strength, amplitude))
            channels = compact.views(baseband, amplitude, slope)
        if not self.half_precision:
            return torch.cat([*columns, self.network(channels), *variances], 1)
        with torch.autocast(carrier.device.type, torch.float16):
            return torch.cat([*columns, self.network(channels).float(), *variances], 1)

    def describe(self) -> dict[str, Any]:
        """With `weights`, all that `rebuild` needs."""
        reference = {key: value for key, value in vars(self.reference).items() if key != "waveform"}
        return {"method": self.method, "network": self.network_settings, "reference": reference}

    def weights(self) -> dict[str, np.ndarray]:
        state = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        return {**state, "waveform": self.reference.waveform.astype(np.complex64).view(np.float32)}

    @staticmethod
    def rebuild(description: dict[str, Any], weights: dict[str, np.ndarray]) -> "Fingerprinter":
        reference = Reference(weights["waveform"].view(np.complex64), **description["reference"])
        module = Fingerprinter(reference, description["method"], **description["network"])
        module.load_state_dict({name: torch.tensor(array) for name, array in weights.items() if name != "waveform"})
        return module.eval()


def as_tensor(windows: np.ndarray) -> Tensor:
    """Shapes: complex64 (windows, samples) -> float32 (windows, samples, 2)."""
    return torch.view_as_real(torch.from_numpy(np.require(windows, np.complex64, ["C", "W"])))
