"""Engines turn windows into features. ONNX Runtime serves CPUs and torch serves CUDA."""

import ctypes
import os
from importlib.util import find_spec
from typing import Literal, Protocol

import numpy as np
import safetensors.numpy

from ...signals.arrays import Complex64Array, Float32Array
from ...signals.errors import InputError, require_extra
from ..bundle import Bundle
from ..scoring.gallery import combine

Device = Literal["auto", "cpu", "cuda"]

BATCH_SAMPLES = 1 << 15  # intermediate results of a batch this size stay in a core's cache
SELF_TEST_TOLERANCE = 0.02  # of the threshold


class Engine(Protocol):
    def run(self, windows: Complex64Array) -> Float32Array:
        """Shapes: (windows, samples) -> (windows, features). There is at least one window."""
        ...


class OnnxEngine:
    def __init__(self, bundle: Bundle) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the layers are too small to share out
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(bundle.onnx, options, providers=["CPUExecutionProvider"])
        self._step = max(1, BATCH_SAMPLES * bundle.network["reference"]["decimation"] // bundle.profile.window)

    def run(self, windows: Complex64Array) -> Float32Array:
        pairs = np.require(windows, np.complex64, ["C", "A"]).view(np.float32).reshape(len(windows), -1, 2)
        batches = [pairs[start : start + self._step] for start in range(0, len(pairs), self._step)]
        return np.concatenate([np.asarray(self._session.run(None, {"windows": batch})[0]) for batch in batches])


def choose_device(device: Device) -> Literal["cpu", "cuda"]:
    """`auto` imports torch, which is slow, only where an NVIDIA driver is loaded."""
    if device == "cpu" or (device == "auto" and not (_has_nvidia_driver() and find_spec("torch"))):
        return "cpu"
    require_extra("gpu", "torch")
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise InputError(f"--device cuda was asked for, but torch {torch.__version__} sees no CUDA device")
    return "cpu"


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def torch_engine(bundle: Bundle, device: str, half_precision: bool = False) -> Engine:
    from .fingerprinter import Fingerprinter
    from .torch_engine import TorchEngine

    module = Fingerprinter.rebuild(bundle.network, safetensors.numpy.load(bundle.weights))
    return TorchEngine(module, device, half_precision)


def passes_self_test(engine: Engine, bundle: Bundle) -> bool:
    gallery, expected = bundle.gallery, bundle.self_test["features"]
    found = engine.run(bundle.self_test["windows"].view(np.complex64))
    errors = combine(gallery.squared_distances(gallery.project(found), gallery.project(expected))).diagonal()
    return bool((errors < SELF_TEST_TOLERANCE**2 * gallery.threshold).all())


def open_engine(bundle: Bundle, device: Device) -> Engine:
    """An engine that has reproduced the bundle's self-test. CUDA uses half precision if that passes it too."""
    if choose_device(device) == "cuda":
        for half_precision in (True, False):
            if passes_self_test(engine := torch_engine(bundle, "cuda", half_precision), bundle):
                return engine
    else:
        try:
            if passes_self_test(engine := OnnxEngine(bundle), bundle):
                return engine
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"the bundle is damaged: its model does not run ({type(error).__name__})") from error
    raise InputError("the bundle is damaged: its model fails its self-test")
