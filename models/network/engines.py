"""Engines turn windows into features. ONNX Runtime serves CPUs and torch serves CUDA."""

import ctypes
import logging
import os
from importlib.util import find_spec
from typing import Literal, Protocol

import numpy as np
import safetensors.numpy

from ...signals.arrays import Complex64Array, Float32Array
from ...signals.errors import InputError, require_extra
from ..bundle import Kind
from ..scoring.model import CARRIER

Device = Literal["auto", "cpu", "cuda"]

BATCH_SAMPLES = 1 << 15  # intermediate results of a batch this size stay in a core's cache
SELF_TEST_TOLERANCE = 0.02  # of the threshold

log = logging.getLogger(__name__)


class Engine(Protocol):
    def run(self, windows: Complex64Array) -> Float32Array:
        """Shapes: (windows, samples) -> (windows, features). There is at least one window."""
        ...


class LoadedEngine(Engine, Protocol):
    device: Literal["cpu", "cuda"]  # what it really runs on


class OnnxEngine:
    device: Literal["cpu", "cuda"] = "cpu"

    def __init__(self, kind: Kind) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for a program that loaded it before importing emitterwatch
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the layers are too small to share out
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(kind.onnx, options, providers=["CPUExecutionProvider"])
        self._step = max(1, BATCH_SAMPLES * kind.network["reference"]["decimation"] // kind.profile.window)

    def run(self, windows: Complex64Array) -> Float32Array:
        pairs = np.require(windows, np.complex64, ["C", "A"]).view(np.float32).reshape(len(windows), -1, 2)
        batches = [pairs[start : start + self._step] for start in range(0, len(pairs), self._step)]
        return np.concatenate([np.asarray(self._session.run(None, {"windows": batch})[0]) for batch in batches])


def choose_device(device: Device) -> Literal["cpu", "cuda"]:
    """CUDA only once it has computed something. `auto` imports torch, which is slow, only beside an NVIDIA driver."""
    if device == "cpu" or (device == "auto" and not (_has_nvidia_driver() and find_spec("torch"))):
        return "cpu"
    require_extra("gpu", "torch")
    try:
        from .torch_engine import prepare_cuda

        prepare_cuda()
    except Exception as error:  # a broken driver, build or card fails in many ways, from the import on
        _give_up_cuda(device, error)
        return "cpu"
    return "cuda"


def _give_up_cuda(device: Device, error: Exception) -> None:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    if device == "cuda":
        raise InputError(f"--device cuda was asked for, but it cannot be used: {cause}") from error
    log.warning("using the CPU, since the GPU cannot be used: %s", cause)


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def torch_engine(kind: Kind, device: Literal["cpu", "cuda"], half_precision: bool = False) -> LoadedEngine:
    from .fingerprinter import Fingerprinter
    from .torch_engine import TorchEngine

    module = Fingerprinter.rebuild(kind.network, safetensors.numpy.load(kind.weights))
    return TorchEngine(module, device, half_precision)


def passes_self_test(engine: Engine, kind: Kind) -> bool:
    gallery, expected = kind.gallery, kind.self_test["features"]
    found = engine.run(kind.self_test["windows"].view(np.complex64))
    # The keying, which no engine measures, is the same for both.
    moved = (found - expected).astype(float) @ gallery.model.transform[: found.shape[1]]
    carriers = (found - expected)[:, CARRIER] / gallery.model.spread_of(gallery.model.jitter)
    return bool((np.vecdot(moved, moved) + carriers**2 < SELF_TEST_TOLERANCE**2 * gallery.threshold).all())


def open_engine(kind: Kind, device: Device) -> LoadedEngine:
    """An engine that has reproduced the bundle's self-test. With `auto`, a GPU that cannot gives way to the CPU."""
    if choose_device(device) == "cpu":
        return _cpu_engine(kind)
    try:
        return _cuda_engine(kind)
    except Exception as error:  # such as too little memory for this model
        engine = _cpu_engine(kind)  # first, so that a damaged bundle is not blamed on the GPU
        _give_up_cuda(device, error)
        return engine


def _cuda_engine(kind: Kind) -> LoadedEngine:
    for half_precision in (True, False):
        if passes_self_test(engine := torch_engine(kind, "cuda", half_precision), kind):
            return engine
        del engine  # the card may not have room for two
    raise RuntimeError("the bundle fails its self-test there, and passes it on the CPU")


def _cpu_engine(kind: Kind) -> LoadedEngine:
    try:
        if passes_self_test(engine := OnnxEngine(kind), kind):
            return engine
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise InputError(f"the bundle is damaged: its model does not run ({type(error).__name__})") from error
    raise InputError("the bundle is damaged: its model fails its self-test")
