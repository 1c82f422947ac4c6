"""The torch engine. On CUDA it replays graphs from pinned buffers; on a CPU the same batching runs eagerly."""

import warnings
from collections import deque
from contextlib import nullcontext
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...signals.arrays import Complex64Array, Float32Array
from .fingerprinter import Fingerprinter, as_tensor

LANES = 3  # one being filled, one being copied, one computing
CUDA_BATCH_SAMPLES = 1 << 20
CPU_BATCH_SAMPLES = 1 << 15


def _turn_off_tf32() -> None:
    """For the whole process. TF32, cuDNN's default, keeps 10 of float32's 23 bits, and fingerprints lie in the rest."""
    # Not by `fp32_precision`, after which torch's exporter refuses to read these flags.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False


def prepare_cuda() -> None:
    """Set full precision, in which galleries must be fitted too, and try each library that the networks need.

    Torch also sees cards that it cannot use: one too old or too new for its build, or full, or held by another program.
    """
    with warnings.catch_warnings(record=True, action="always") as remarks:
        if not torch.cuda.is_available():
            why = "".join(f": {remark.message}" for remark in remarks or [])  # such as a driver that is too old
            raise RuntimeError(f"torch {torch.__version__} sees no CUDA device{why}")
        _turn_off_tf32()
        try:
            square = torch.ones(1, 1, 8, 8, device="cuda")
            torch.fft.fft(functional.conv2d(square @ square, square, padding=4)).cpu()
        except Exception:
            # Torch's exporter reaches for any card that it sees, even for a model on the CPU. By now it is too late
            # for CUDA_VISIBLE_DEVICES.
            torch.cuda.is_available = lambda: False
            raise


class _Lane:
    """Buffers and a stream for one batch in flight."""

    def __init__(self, module: Fingerprinter, device: str, sizes: list[int]) -> None:
        self._module, self._sizes = module, sizes
        cuda = device == "cuda"
        self._stream = torch.cuda.Stream() if cuda else None
        self._staged = torch.zeros(sizes[-1], module.reference.window, 2, pin_memory=cuda)
        self._input = self._staged.to(device)
        self._result = torch.zeros(sizes[-1], module.width, pin_memory=cuda)
        # A lane replays one graph at a time, so the smaller ones reuse the memory of the largest.
        self._pool = torch.cuda.graph_pool_handle() if cuda else None
        self._graphs = {size: self._capture(size) for size in reversed(sizes)} if cuda else {}
        self._target = np.zeros(0, np.float32)

    def _capture(self, size: int) -> torch.cuda.CUDAGraph:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            self._compute(size)  # libraries choose kernels and allocate on first use, which a graph cannot hold
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream):
            self._compute(size)
        return graph

    def _compute(self, size: int) -> None:
        self._input[:size].copy_(self._staged[:size], non_blocking=True)
        self._result[:size].copy_(self._module(self._input[:size]), non_blocking=True)

    def start(self, windows: Tensor, target: Float32Array) -> None:
        self._staged[: len(windows)].copy_(windows)
        self._target = target
        size = next(size for size in self._sizes if size >= len(windows))
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            self._graphs[size].replay() if self._graphs else self._compute(size)

    def finish(self) -> None:
        if self._stream:
            self._stream.synchronize()
        self._target[:] = self._result.numpy()[: len(self._target)]


class TorchEngine:
    def __init__(self, module: Fingerprinter, device: Literal["cpu", "cuda"], half_precision: bool = False) -> None:
        _turn_off_tf32()
        self.device: Literal["cpu", "cuda"] = device
        module = module.to(device).eval()
        module.half_precision = half_precision
        length = module.reference.window
        self._batch = max(1, (CUDA_BATCH_SAMPLES if device == "cuda" else CPU_BATCH_SAMPLES) // length)
        sizes = sorted({max(1, self._batch // 8**step) for step in range(4)})
        self._width = module.width
        with torch.no_grad():
            self._lanes = [_Lane(module, device, sizes) for _ in range(LANES)]

    @torch.no_grad()
    def run(self, windows: Complex64Array) -> Float32Array:
        features = np.empty((len(windows), self._width), np.float32)
        busy: deque[_Lane] = deque()
        for index, start in enumerate(range(0, len(windows), self._batch)):
            if len(busy) == LANES:
                busy.popleft().finish()
            busy.append(self._lanes[index % LANES])
            rows = slice(start, start + self._batch)
            busy[-1].start(as_tensor(windows[rows]), features[rows])
        for lane in busy:
            lane.finish()
        return features
