"""The code of what `simd.py` declares, as Numba intrinsics. Only the compiler imports this."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, register_model

from . import simd
from .simd import LANES

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INT32, INT64, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
ARITHMETIC: dict[Callable[..., Any], str] = {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}


class VectorType(types.Type):
    pass


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


VECTOR = VectorType("Vector")


class Call:
    """One call of an intrinsic, whose arguments are asked for by position."""

    def __init__(self, context: Any, builder: Any, typed: Any, values: Any) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, typed.args, values
        self.returned = typed.return_type

    def number(self, place: int, kind: Any = types.int64) -> Any:
        return self.context.cast(self.builder, self.values[place], self.kinds[place], kind)

    def vector(self, place: int) -> Any:
        if self.kinds[place] == VECTOR:
            return self.values[place]
        if isinstance(self.kinds[place], types.Complex):
            value = self.context.make_complex(self.builder, types.complex64, self.number(place, types.complex64))
            return self.repeat(value.real, value.imag)
        return self.repeat(self.number(place, types.float32))

    def repeat(self, *scalars: Any) -> Any:
        vector = ir.Constant(ir.VectorType(scalars[0].type, LANES), None)
        for lane, scalar in enumerate(scalars):
            vector = self.builder.insert_element(vector, scalar, INT32(lane))
        return self.shuffle(vector, vector, [lane % len(scalars) for lane in range(LANES)])

    def shuffle(self, one: Any, other: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(one, other, ir.Constant(ir.VectorType(INT32, LANES), list(lanes)))

    def array(self, place: int) -> Any:
        return self.context.make_array(self.kinds[place])(self.context, self.builder, self.values[place])

    def address(self, place: int, row: int = 0) -> Any:
        """Of the vector in an array, whose index follows it, and then its stride if a later row is wanted."""
        index, dtype = self.number(place + 1), self.kinds[place].dtype
        if row:
            index = self.builder.add(index, self.builder.mul(self.number(place + 2), INT64(row)))
        stored = ir.VectorType(ir.IntType(dtype.bitwidth), LANES) if dtype in types.integer_domain else FLOATS
        return self.builder.bitcast(self.builder.gep(self.array(place).data, [index]), stored.as_pointer())

    def widened(self, vector: Any) -> Any:
        if vector.type == FLOATS:
            return vector
        return (self.builder.sitofp if self.kinds[0].dtype.signed else self.builder.uitofp)(vector, FLOATS)

    def llvm(self, name: str, returned: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
        kind = ir.FunctionType(returned, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, arguments, fastmath=fastmath)

    def whole_or_part(self, whole: Callable[[], Any], part: Callable[[Any], Any]) -> None:
        """Masks are slow on many processors, so only the last vector of an array has one."""
        builder = self.builder
        left = builder.sub(self.array(0).nitems, self.number(1))
        left = builder.mul(left, INT64(2 if self.kinds[0].dtype == types.complex64 else 1))
        with builder.if_else(builder.icmp_signed(">=", left, INT64(LANES)), likely=True) as (inside, at_end):
            with inside:
                whole()
            with at_end:
                lanes = ir.Constant(ir.VectorType(INT32, LANES), list(range(LANES)))
                part(builder.icmp_signed("<", lanes, self.repeat(builder.trunc(left, INT32))))


def lowers(declared: Callable[..., Any], returned: Any) -> Callable[[Callable[[Call], Any]], None]:
    """`returned` is a type, or a function from the arguments' types to one, or to None if they do not fit."""

    def register(lower: Callable[[Call], Any]) -> None:
        def typed(_: Any, kinds: Any, __: Any) -> Any:
            result = returned if isinstance(returned, types.Type) else returned(*kinds)
            return None if result is None else result(*kinds)

        def code(context: Any, *rest: Any) -> Any:
            return lower(Call(context, *rest)) or context.get_dummy_value()

        infer_global(
            declared, types.Function(type("Template", (AbstractTemplate,), {"key": declared, "generic": typed}))
        )
        binary = [(VECTOR, VECTOR), (VECTOR, types.Number), (types.Number, VECTOR)]
        for kinds in binary if declared in ARITHMETIC else [(types.VarArg(types.Any),)]:
            lower_builtin(declared, *kinds)(code)

    return register


def flat_array(context: Any, builder: Any, kind: Any, address: Any, count: Any) -> Any:
    array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    size = INT64(context.get_abi_sizeof(item))
    data = builder.bitcast(address, item.as_pointer())
    context.populate_array(array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


@lowers(simd.scratch, lambda _, dtype: types.Array(dtype.dtype, 1, "C"))
def _(call: Call) -> Any:
    memory = call.builder.alloca(call.context.get_data_type(call.returned.dtype), call.number(0))
    memory.align = 4 * LANES
    return flat_array(call.context, call.builder, call.returned, memory, call.number(0))


@lowers(simd.load, VECTOR)
def _(call: Call) -> Any:
    return call.widened(call.builder.load(call.address(0), align=1))


@lowers(simd.load_part, VECTOR)
def _(call: Call) -> Any:
    builder, address = call.builder, call.address(0)
    stored = address.type.pointee
    result, name = cgutils.alloca_once(builder, stored), f"masked.load.v{LANES}{stored.element.intrinsic_name}.p0"
    call.whole_or_part(
        lambda: builder.store(builder.load(address, align=1), result),
        lambda mask: builder.store(call.llvm(name, stored, address, INT32(1), mask, ir.Constant(stored, None)), result),
    )
    return call.widened(builder.load(result))


@lowers(simd.store, types.none)
def _(call: Call) -> None:
    call.builder.store(call.vector(2), call.address(0), align=1)


@lowers(simd.store_part, types.none)
def _(call: Call) -> None:
    vector, address = call.vector(2), call.address(0)
    call.whole_or_part(
        lambda: call.builder.store(vector, address, align=1),
        lambda mask: call.llvm(f"masked.store.v{LANES}f32.p0", ir.VoidType(), vector, address, INT32(1), mask),
    )


@lowers(simd.prefetch, types.none)
def _(call: Call) -> None:
    address = call.builder.bitcast(call.address(0), cgutils.voidptr_t)
    call.llvm("prefetch.p0", ir.VoidType(), address, INT32(0), INT32(2), INT32(1))  # to read, as data, from level 2


@lowers(simd.transpose, types.none)
def _(call: Call) -> None:
    rows = [call.builder.load(call.address(0, row), align=1) for row in range(LANES)]
    for step in (1, 2, 4, 8):  # swap the corners of ever larger squares
        for upper in (row for row in range(LANES) if not row & step):
            pair = rows[upper], rows[upper + step]
            lanes = [lane + LANES - step if lane & step else lane for lane in range(LANES)]
            rows[upper] = call.shuffle(*pair, lanes)
            rows[upper + step] = call.shuffle(*pair, [lane + step for lane in lanes])
    for row, vector in enumerate(rows):
        call.builder.store(vector, call.address(3, row), align=1)


def _greater(call: Call, one: int, other: int) -> Any:
    return call.builder.fcmp_ordered(">", call.vector(one), call.vector(other))


def _choice(one: int, other: int, then: int, otherwise: int, call: Call) -> Any:
    return call.builder.select(_greater(call, one, other), call.vector(then), call.vector(otherwise))


@lowers(simd.only, VECTOR)
def _(call: Call) -> Any:
    mask = call.builder.bitcast(call.number(0, types.uint16), ir.VectorType(cgutils.bool_t, LANES))
    return call.builder.select(mask, call.vector(1), ir.Constant(FLOATS, None))


@lowers(simd.total, types.float64)
def _(call: Call) -> Any:
    name, single = f"vector.reduce.fadd.v{LANES}f32", ir.FloatType()
    return call.builder.fpext(call.llvm(name, single, single(-0.0), call.vector(0), fastmath=("reassoc",)), DOUBLE)


@lowers(simd.largest, types.float64)
def _(call: Call) -> Any:
    name = f"vector.reduce.fmax.v{LANES}f32"
    return call.builder.fpext(call.llvm(name, ir.FloatType(), call.vector(0), fastmath=("nnan", "nsz")), DOUBLE)


@lowers(simd.above, types.int64)
def _(call: Call) -> Any:
    return call.builder.zext(call.builder.bitcast(_greater(call, 0, 1), ir.IntType(LANES)), INT64)


def _arithmetic(instruction: str, call: Call) -> Any:
    return getattr(call.builder, instruction)(call.vector(0), call.vector(1), flags=["contract"])


def _shuffled(lanes: list[int], call: Call) -> Any:
    return call.shuffle(call.vector(0), call.vector(1), lanes)


def lower_shuffles() -> None:
    """Once every module has declared its own."""
    for declared, lanes in simd.SHUFFLES.items():
        lowers(declared, VECTOR)(partial(_shuffled, lanes))


for _operator, _instruction in ARITHMETIC.items():
    lowers(_operator, lambda *kinds: VECTOR if VECTOR in kinds else None)(partial(_arithmetic, _instruction))
lowers(simd.highest_bit, types.int64)(
    lambda call: call.builder.xor(call.builder.ctlz(call.number(0), cgutils.true_bit), INT64(63))
)
lowers(simd.splat, VECTOR)(lambda call: call.vector(0))
lowers(simd.minimum, VECTOR)(partial(_choice, 0, 1, 1, 0))
lowers(simd.maximum, VECTOR)(partial(_choice, 0, 1, 0, 1))
lowers(simd.where_above, VECTOR)(partial(_choice, 0, 1, 2, 3))
lowers(simd.bit_count, types.int64)(lambda call: call.builder.ctpop(call.number(0)))
lowers(simd.lowest_bit, types.int64)(lambda call: call.builder.cttz(call.number(0), cgutils.true_bit))
