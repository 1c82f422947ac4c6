"""On PYTHONPATH, this gives every process an NVIDIA driver, and a GPU that torch sees and cannot use.

With GPU_FAILS=engine it passes the first trial, and fails only once a model is put on it.
"""

import ctypes
import os

os.environ["CUDA_VISIBLE_DEVICES"] = ""


def no_kernel(*_, **__):
    raise RuntimeError(
        "CUDA error: no kernel image is available for execution on the device\nSearch for `cudaError...`"
    )


class WithDriver(ctypes.CDLL):
    def __init__(self, name, *arguments, **options):
        if name != "libcuda.so.1":
            super().__init__(name, *arguments, **options)
            return
        import torch

        from emitterwatch.models.network import torch_engine

        torch.cuda.is_available = lambda: True
        torch.cuda._lazy_init = torch.cuda.random._lazy_init = no_kernel
        if os.environ.get("GPU_FAILS") == "engine":
            torch_engine.prepare_cuda = lambda: None


ctypes.CDLL = WithDriver
