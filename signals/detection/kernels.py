"""The detector's compiled functions, and the way into them from Python.

Numba takes 0.4 s and over 100 MB to load even cached code. So `compiler.py` runs it once, in a process of its own, and
other processes load the machine code that results. Kernels therefore do without Numba's runtime: they allocate
nothing but `simd.scratch`, and use no array expressions.
"""

import ctypes
import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, wraps
from pathlib import Path
from struct import Struct
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Packer = Callable[[Any], bytes]

KERNELS: dict[Callable[..., Any], Callable[..., Any]] = {}  # each function's source, by what its name is bound to
SCALARS: dict[type, Packer] = {int: Struct("q").pack, float: Struct("d").pack}

_FOLDER = Path(__file__).resolve().parent
_CALL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)  # which releases the GIL
_PAIR = Struct("qq")
_LOADING = threading.Lock()


class State:
    """A frozen dataclass of numbers and arrays, which kernels see as a named tuple. It is packed only once."""

    @cached_property
    def packed(self) -> bytes:
        return b"".join(_packer(kind)(getattr(self, name)) for name, kind in type(self).__annotations__.items())


def kernel(function: Function) -> Function:
    """For other kernels to call."""
    KERNELS[function] = function
    return function


def entry(function: Function) -> Function:
    """A kernel that Python may call too. Its annotations give its types; arrays reach it flat, and without a copy."""
    *parameters, returned = function.__annotations__.values()
    packers, result_type = list(map(_packer, parameters)), ctypes.c_double if returned is float else ctypes.c_int64
    compiled = cache(lambda: _CALL(load().get_function_address(symbol(function))))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        result = (result_type * 2)()  # and room for an exception
        words = b"".join([pack(argument) for pack, argument in zip(packers, arguments, strict=True)])
        if compiled()(result, ctypes.byref(result, 8), words):
            raise RuntimeError(f"{function.__name__} failed")
        return result[0] if returned else None

    KERNELS[call] = function
    return cast(Function, call)


def symbol(function: Callable[..., Any]) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def dtype_of(annotation: Any) -> np.dtype:
    """Of NDArray[type], or of Annotated[Any, dtype] for an array of records."""
    described = get_args(annotation)[1]
    return described if get_origin(annotation) is Annotated else np.dtype(get_args(described)[0])


def _packer(kind: Any) -> Packer:
    """Lays a value out in words of eight bytes, as `compiler.py` reads it back."""
    if kind in SCALARS:
        return SCALARS[kind]
    if kind is complex:
        return lambda value: SCALARS[float](value.real) + SCALARS[float](value.imag)
    if isinstance(kind, type) and issubclass(kind, State):
        return lambda value: value.packed
    if hasattr(kind, "_fields"):
        packers = list(map(_packer, kind.__annotations__.values()))
        return lambda value: b"".join([pack(part) for pack, part in zip(packers, value, strict=True)])
    dtype = dtype_of(kind)

    def pack_array(array: np.ndarray) -> bytes:
        if array.dtype != dtype or not array.flags.c_contiguous:
            raise TypeError(f"a kernel needs a contiguous array of {dtype}")
        return _PAIR.pack(array.ctypes.data, array.size)

    return pack_array


def host() -> Any:
    """LLVM's description of this processor."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(*_processor(), opt=3, jit=True)


def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system
        return llvm.get_host_cpu_name(), ""


def load() -> Any:
    """The machine code, which is compiled first unless it is in the cache."""
    with _LOADING:
        return _engine()


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host())
    engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code()))
    engine.finalize_object()
    return engine


def machine_code() -> bytes:
    """A cached file begins with a digest of its code and their sources, so a stale or damaged one is never run."""
    sources = b"".join(path.read_bytes() for path in [*sorted(_FOLDER.glob("*.py")), _FOLDER.parent / "arrays.py"])
    name = f"detector-{hashlib.sha256(repr((_FOLDER, _processor())).encode()).hexdigest()[:16]}.bin"
    paths = [folder / name for folder in _cache_folders()]
    for path in paths:
        with suppress(OSError):
            stored = path.read_bytes()
            if stored[:32] == hashlib.sha256(sources + stored[32:]).digest():
                return stored[32:]
    code = _compile()
    for path in paths:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(sources + code).digest() + code)
            break
    return code


def _cache_folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen)]
    folders = [_FOLDER / "__pycache__"]
    with suppress(RuntimeError):  # there is no home folder
        folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "emitterwatch")
    return folders


def _compile() -> bytes:
    line = [sys.executable, "-P", "-m", f"{__package__}.compiler"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, env=environment)
    if done.returncode:
        raise RuntimeError(f"the detector could not be compiled:\n{done.stderr.decode(errors='replace')}")
    return done.stdout
