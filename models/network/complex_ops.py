"""Complex arithmetic on pairs of real tensors, which is the form that ONNX and half precision can run."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

EPSILON = 1e-9


class Pair(NamedTuple):
    re: Tensor
    im: Tensor

    @staticmethod
    def of(values: Tensor) -> "Pair":
        return Pair(values.real.contiguous(), values.imag.contiguous())

    def times(self, other: "Pair") -> "Pair":
        return Pair(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)

    def times_conj(self, other: "Pair") -> "Pair":
        return Pair(self.re * other.re + self.im * other.im, self.im * other.re - self.re * other.im)

    def scaled(self, factor: Tensor | float) -> "Pair":
        return Pair(self.re * factor, self.im * factor)

    def minus(self, other: "Pair") -> "Pair":
        return Pair(self.re - other.re, self.im - other.im)

    def cut(self, start: int, stop: int | None) -> "Pair":
        return Pair(self.re[:, start:stop], self.im[:, start:stop])

    def total(self) -> "Pair":
        return Pair(self.re.sum(1, keepdim=True), self.im.sum(1, keepdim=True))

    def power(self) -> Tensor:
        return self.re * self.re + self.im * self.im

    def angle(self) -> Tensor:
        return torch.atan2(self.im, self.re + EPSILON)

    def dot(self, matrix: Tensor) -> "Pair":
        """Product with a complex matrix in the form that `matrix_pair` gives."""
        re, im = (self.re @ matrix[0] + self.im @ matrix[1]).chunk(2, dim=1)
        return Pair(re, im)


def matrix_pair(matrix: np.ndarray) -> Tensor:
    """Shapes: complex (rows, columns) -> real (2, rows, 2 * columns)."""
    real, imag = np.real(matrix), np.imag(matrix)
    halves = [np.hstack([real, imag]), np.hstack([-imag, real])]
    return torch.tensor(np.stack(halves), dtype=torch.float32)


def phasor(angle: Tensor) -> Pair:
    return Pair(angle.cos(), angle.sin())


class ComplexConv(nn.Module):
    """(I + iQ) * (R + iV) = (I*R - Q*V) + i(I*V + Q*R), equation 5 of the PSGRNN paper.

    Channels hold all real parts, then all imaginary parts. The four products run as one real convolution.
    A signal may also be an image one row high, for which ONNX Runtime has faster kernels.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, padding: int = 0) -> None:
        super().__init__()
        spread = (inputs * kernel) ** -0.5
        self.real = nn.Parameter(torch.empty(outputs, inputs, kernel).uniform_(-spread, spread))
        self.imag = nn.Parameter(torch.empty(outputs, inputs, kernel).uniform_(-spread, spread))
        self.stride, self.padding = stride, padding

    def forward(self, signal: Tensor) -> Tensor:
        weight = torch.cat([torch.cat([self.real, -self.imag], 1), torch.cat([self.imag, self.real], 1)])
        if signal.ndim == 4:
            return functional.conv2d(signal, weight[:, :, None], stride=(1, self.stride), padding=(0, self.padding))
        return functional.conv1d(signal, weight, stride=self.stride, padding=self.padding)
