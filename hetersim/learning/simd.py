"""A pair of SIMD registers as a Numba type, for products that keep their sums in registers.

Numba vectorises simple loops by itself, but not a tile of running sums. LLVM lowers these
operations to whatever the processor has. Arrays are flat, and nothing checks their bounds.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

REGISTER_BYTES = 64 if binding.get_host_cpu_features().get("avx512f") else 32
PAIR_BYTES = 2 * REGISTER_BYTES

Pair: TypeAlias = Any
_INT32 = ir.IntType(32)


class _PairType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        real = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
        self.register = ir.VectorType(real, 8 * REGISTER_BYTES // dtype.bitwidth)
        self.suffix = f"v{self.register.count}f{dtype.bitwidth}"
        super().__init__(f"Pair({dtype})")


class _PairModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pair: _PairType) -> None:
        super().__init__(manager, pair, ir.ArrayType(pair.register, 2))


register_model(_PairType)(_PairModel)


def _operation(typing: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation by a function from its types to its signature and code generator."""
    return intrinsic(typing)  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, to: Any) -> Any:
    start = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [at]), to.as_pointer())


def _call(builder: Any, name: str, returns: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)


@_operation
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's values fill one register, as a constant."""
    count = _PairType(array.dtype).register.count
    return types.int64(array), lambda *_: ir.IntType(64)(count)


@_operation
def load(_: Any, array: Any, first: Any, second: Any) -> Any:
    """One register from `array[first:]`, and one from `array[second:]`."""
    pair = _PairType(array.dtype)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = [_address(context, builder, array, args[0], at, pair.register) for at in args[1:]]
        return cgutils.pack_array(builder, [builder.load(place, align=1) for place in places])

    return pair(array, types.int64, types.int64), generate


@_operation
def store(_: Any, array: Any, at: Any, pair: Any) -> Any:
    """Write both registers to `array[at:]`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(
            args[2], _address(context, builder, array, args[0], args[1], args[2].type), align=1
        )

    return types.void(array, types.int64, pair), generate


@_operation
def spread(_: Any, array: Any, at: Any) -> Any:
    """`array[at]` in every lane."""
    pair = _PairType(array.dtype)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = builder.load(
            _address(context, builder, array, args[0], args[1], pair.register.element)
        )
        first = builder.insert_element(pair.register(None), value, _INT32(0))
        zeros = ir.VectorType(_INT32, pair.register.count)(None)
        return cgutils.pack_array(builder, [builder.shuffle_vector(first, first, zeros)] * 2)

    return pair(array, types.int64), generate


@_operation
def zero(_: Any, like: Any) -> Any:
    pair = _PairType(like.dtype)
    return pair(like), lambda *_: ir.ArrayType(pair.register, 2)(None)


def _by_register(operate: Callable[..., Any]) -> Callable[..., Any]:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        halves = zip(*(cgutils.unpack_tuple(builder, value) for value in args), strict=True)
        return cgutils.pack_array(builder, [operate(builder, *half) for half in halves])

    return generate


@_operation
def fma(_: Any, left: Any, right: Any, pair: Any) -> Any:
    """`left × right + pair`, lane by lane."""

    def operate(builder: Any, *registers: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.{pair.suffix}", pair.register, *registers)

    return pair(left, right, pair), _by_register(operate)


def _choice(comparison: str) -> Callable[..., Any]:
    def operate(builder: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, left, right), yes, no)

    return _by_register(operate)


@_operation
def if_above(_: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    """`yes if left > right else no`, lane by lane."""
    return yes(left, right, yes, no), _choice(">")


@_operation
def if_equal(_: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    """`yes if left == right else no`, lane by lane."""
    return yes(left, right, yes, no), _choice("==")


@_operation
def totals(_: Any, pair: Any) -> Any:
    """The sum of each register's lanes."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        name, real = f"llvm.vector.reduce.fadd.{pair.suffix}", pair.register.element
        halves = cgutils.unpack_tuple(builder, args[0])
        sums = [_call(builder, name, real, real(-0.0), h, fastmath=("reassoc",)) for h in halves]
        return cgutils.pack_array(builder, sums)

    return types.UniTuple(pair.dtype, 2)(pair), generate


@_operation
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start fetching `array[at]` into the second-level cache. It may lie past the end."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, *map(_INT32, (0, 2, 1)))

    return types.void(array, types.int64), generate
