"""The one torch module that both engines run: windows in, features out."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from . import compact, table1
from .alignment import Aligner, Reference
from .measures import Equaliser, LevelMeasures, NoiseMeter, ResidualMeasures


class Fingerprinter(nn.Module):
    """Features are columns: the noise share, the carrier, physical measures (default method only), the embedding."""

    adder: Tensor
    rescale: Tensor

    def __init__(self, reference: Reference, method: str = "default", **network: Any) -> None:
        super().__init__()
        self.reference, self.method, self.network_settings = reference, method, network
        self.half_precision = False
        self.aligner = Aligner(reference)
        self.equaliser = Equaliser(reference)
        self.noise_meter = NoiseMeter(reference)
        length = len(reference.waveform)
        if method == "psgrnn":
            self.measures = None
            self.network: nn.Module = table1.Table1CvCNN(length, **network)
            self.columns = {"embedding": (2, 2 + table1.EMBEDDING)}
        else:
            dispersive = reference.dispersive
            self.measures = (
                ResidualMeasures(reference, self.equaliser.reach) if dispersive else LevelMeasures(reference)
            )
            self.network = compact.CompactCvCNN(length)
            end = 2 + self.measures.count
            self.columns = {"carrier": (1, 2), "measures": (2, end), "embedding": (end, end + compact.EMBEDDING)}
        self.width = self.columns["embedding"][1]
        factor = reference.decimation
        self.register_buffer("adder", torch.eye(2).repeat(factor, 1), persistent=False)
        self.register_buffer("rescale", torch.tensor([factor, 1 / factor, *[1] * (self.width - 2)]), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        """Shapes: (windows, samples, 2) -> (windows, features)."""
        features = self.measure(self.decimated(windows))
        return features if self.reference.decimation == 1 else features * self.rescale

    def decimated(self, windows: Tensor) -> Tensor:
        factor, length = self.reference.decimation, len(self.reference.waveform)
        return windows if factor == 1 else windows[:, : length * factor].reshape(-1, length, 2 * factor) @ self.adder

    def measure(self, windows: Tensor) -> Tensor:
        """Features of windows that are already decimated, with the noise and carrier as they are at that rate."""
        received, baseband, carrier = self.aligner(windows)
        if self.reference.dispersive:
            baseband, carrier = self.equaliser.refine(baseband, carrier)
        amplitude = torch.sqrt(baseband.power() + 1e-12)
        fit = self.equaliser(baseband)
        columns = [self.noise_meter(amplitude, fit), carrier]
        if self.measures is None:
            channels = torch.stack(list(received), 1)
        else:
            columns.append(self.measures(baseband, amplitude, fit))
            channels = compact.views(baseband, amplitude, fit if self.reference.dispersive else None)
        if not self.half_precision:
            return torch.cat([*columns, self.network(channels)], 1)
        with torch.autocast(windows.device.type, torch.float16):
            return torch.cat([*columns, self.network(channels).float()], 1)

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
