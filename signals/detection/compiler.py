"""Compiles the detector's kernels with Numba, and writes an object file for this processor to standard output."""

import os
import sys
from collections import namedtuple
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from itertools import count
from typing import Any, cast

os.environ.update(NUMBA_OPT="0", NUMBA_DISABLE_JIT="0")  # the whole is optimised once, at the end

import llvmlite.binding as llvm
import numba
from numba.core import types
from numba.core.compiler import Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target

from .kernels import KERNELS, dtype_of, host, symbol
from .simd_lowering import Call, flat_array, lower_shuffles, lowers

# Kernels see only arrays that something else owns, so there are no references to count.
UNCOUNTED = "define void @NRT_incref(i8* %owner) { ret void } define void @NRT_decref(i8* %owner) { ret void }"
TYPING: Any = cpu_target.typing_context
TARGET: Any = cpu_target.target_context
SCALARS = {int: types.int64, float: types.float64, complex: types.complex128, None: types.none}


@cache
def numba_type(kind: Any) -> Any:
    if kind in SCALARS:
        return SCALARS[kind]
    if fields := getattr(kind, "__annotations__", None):
        named = kind if hasattr(kind, "_fields") else namedtuple(kind.__name__, fields)
        return types.BaseTuple.from_types(list(map(numba_type, fields.values())), named)
    return types.Array(numba.from_dtype(dtype_of(kind)), 1, "C")


class Library:
    """One module for all kernels. With `numba.njit`, each would be compiled again within each of its callers."""

    def __init__(self) -> None:
        self.code = TARGET.codegen().create_library("detector")
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def compiled(self, function: Callable[..., Any], kinds: tuple[Any, ...], returned: Any = None) -> Any:
        if (key := (function, *(kinds := tuple(map(types.unliteral, kinds))))) not in self._compiled:
            flags: Any = Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.nrt = True
            # Reordered sums let loops be vectorised. NaN and infinity keep their meaning, so bad input is noticed.
            flags.fastmath, flags.error_model = FastMathOptions({"reassoc", "contract", "nsz", "arcp"}), "numpy"
            self._compiled[key] = compile_extra(TYPING, TARGET, function, kinds, returned, flags, {}, library=self.code)
        return self._compiled[key]

    def declare(self, bound: Callable[..., Any], source: Callable[..., Any]) -> None:
        """Let kernels call this one."""

        @lowers(bound, lambda *kinds: self.compiled(source, kinds).signature.return_type)
        def _(call: Call) -> Any:
            callee = self.compiled(source, call.kinds)
            values = [call.number(place, kind) for place, kind in enumerate(callee.signature.args)]
            return call.context.call_internal(call.builder, callee.fndesc, callee.signature, values)

    def export(self, bound: Callable[..., Any]) -> str:
        """Compile an entry to take one pointer, to the words that `kernels.entry` packs. Returns its symbol."""
        *parameters, returned = map(numba_type, bound.__annotations__.values())

        def unpack(words: Any) -> Any: ...

        lowers(unpack, types.Tuple(parameters))(lambda call: _unpacked(call, call.returned, count()))
        packed = self.compiled(lambda words: bound(*unpack(words)), (types.CPointer(types.int64),), returned)
        return packed.fndesc.llvm_func_name


def _unpacked(call: Call, kind: Any, places: Iterator[int]) -> Any:
    context, builder = call.context, call.builder
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_unpacked(call, part, places) for part in cast(Any, kind)])
    if isinstance(kind, types.Array):
        return flat_array(
            context, builder, kind, *(_unpacked(call, part, places) for part in (types.voidptr, types.intp))
        )
    address = builder.gep(call.values[0], [context.get_constant(types.intp, next(places))])
    if kind == types.complex128:
        next(places)
    return builder.load(builder.bitcast(address, context.get_value_type(kind).as_pointer()), align=1)


@global_compiler_lock
def object_code() -> bytes:
    import_module(".band_detector", __package__)
    lower_shuffles()
    library = Library()
    for bound, source in KERNELS.items():
        library.declare(bound, source)
    symbols = {library.export(bound): symbol(source) for bound, source in KERNELS.items() if bound is not source}
    library.code.finalize()
    whole = llvm.parse_assembly(UNCOUNTED)
    whole.link_in(llvm.parse_assembly(library.code.get_llvm_str()))
    for value in (*whole.functions, *whole.global_variables):
        if value.name in symbols:
            value.name = symbols[value.name]
        elif not value.is_declaration:
            value.linkage = llvm.Linkage.internal

    machine = host()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(whole, passes)
    if needed := [each.name for each in whole.functions if each.name.startswith(("NRT_", "numba_", "Py"))]:
        raise RuntimeError(f"a kernel needs Numba's runtime, for {needed}")
    return machine.emit_object(whole)


if __name__ == "__main__":
    sys.stdout.buffer.write(object_code())
