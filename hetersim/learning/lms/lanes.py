"""Thirty-two numbers as one Numba type, so that code written for one sample handles them all.

Numba vectorises a loop by itself, but then each step of a calculation is a pass over memory.
Lanes stay in SIMD registers, and LLVM lowers them to whatever the processor has. They take the
arithmetic and bitwise operators, and `>`. A plain number on either side is converted to the
lanes' type and repeated. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 32

Lanes: TypeAlias = Any

_INT32 = ir.IntType(32)
_INSTRUCTIONS = {  # for floats, signed integers and unsigned integers
    (operator.add, operator.iadd): ("fadd", "add", "add"),
    (operator.sub, operator.isub): ("fsub", "sub", "sub"),
    (operator.mul, operator.imul): ("fmul", "mul", "mul"),
    (operator.truediv,): ("fdiv", None, None),
    (operator.and_,): (None, "and_", "and_"),
    (operator.or_,): (None, "or_", "or_"),
    (operator.xor,): (None, "xor", "xor"),
    (operator.rshift,): (None, "ashr", "lshr"),
}


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.real = isinstance(dtype, types.Float)
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


register_model(_LanesType)(_LanesModel)


def _as_lanes(context: Any, builder: Any, lanes: _LanesType, given: Any, value: Any) -> Any:
    if given == lanes:
        return value
    number = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(None), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


def _operator(symbol: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Define a binary operator by a function from (builder, type, left, right) to its value."""

    def lanes_among(*given: Any) -> Any:
        kinds = {kind for kind in given if not isinstance(kind, types.Number)}
        only = kinds.pop() if len(kinds) == 1 else None
        return only if isinstance(only, _LanesType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = lanes_among(*signature.args)
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, lanes, *(_as_lanes(context, builder, lanes, *pair) for pair in pairs))

    def typer(left, right):  # type: ignore[no-untyped-def]
        return (lanes := lanes_among(left, right)) and (result or lanes)

    type_callable(symbol)(lambda _: typer)
    for sides in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *sides)(lower)


def _arithmetic(real: str | None, signed: str | None, unsigned: str | None) -> Callable[..., Any]:
    def emit(builder: Any, lanes: _LanesType, left: Any, right: Any) -> Any:
        if lanes.real:
            return getattr(builder, str(real))(left, right, flags=("contract",))
        return getattr(builder, str(signed if lanes.dtype.signed else unsigned))(left, right)

    return emit


def _greater(builder: Any, lanes: _LanesType, left: Any, right: Any) -> Any:
    if lanes.real:
        return builder.fcmp_ordered(">", left, right)
    return (builder.icmp_signed if lanes.dtype.signed else builder.icmp_unsigned)(">", left, right)


for _symbols, _names in _INSTRUCTIONS.items():
    for _symbol in _symbols:
        _operator(_symbol, _arithmetic(*_names))
_operator(operator.gt, _greater, _LanesType(types.boolean))


def _operation(typing: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation by a function from its types to its signature and code generator."""
    return intrinsic(typing)  # type: ignore[no-any-return]


def _math(name: str, lanes: _LanesType) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        symbol = f"llvm.{name}.v{LANES}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), args)

    return lanes(lanes), generate


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    vector = context.get_value_type(_LanesType(kind.dtype))
    start = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(start, vector.as_pointer()), [row])


@_operation
def magnitude(_: Any, lanes: Any) -> Any:
    return _math("fabs", lanes)


@_operation
def root(_: Any, lanes: Any) -> Any:
    return _math("sqrt", lanes)


@_operation
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous array that has `LANES` columns."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, array, *args), align=1)

    return _LanesType(array.dtype)(array, types.int64), generate


@_operation
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write lanes, or one number repeated, to a row."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        lanes = _as_lanes(context, builder, _LanesType(array.dtype), value, args[2])
        builder.store(lanes, _row(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.int64, value), generate


@_operation
def repeated(_: Any, number: Any, like: Any) -> Any:
    """The number in every lane, in the type of the array or lanes `like`."""
    lanes = _LanesType(like.dtype)
    return lanes(number, like), lambda c, b, _, args: _as_lanes(c, b, lanes, number, args[0])


@_operation
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    return yes(condition, yes, no), lambda _, builder, __, args: builder.select(*args)


@_operation
def view(_: Any, lanes: Any, dtype: Any) -> Any:
    """The same bits as another NumPy type."""
    to = _LanesType(dtype.dtype)
    return to(lanes, dtype), lambda c, b, _, args: b.bitcast(args[0], c.get_value_type(to))


@_operation
def astype(_: Any, lanes: Any, dtype: Any) -> Any:
    """Convert signed integers to floats, or floats to integers or to floats of another size."""
    to = _LanesType(dtype.dtype)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        resize = builder.fpext if to.dtype.bitwidth > lanes.dtype.bitwidth else builder.fptrunc
        convert = builder.fptosi if not to.real else resize if lanes.real else builder.sitofp
        return convert(args[0], context.get_value_type(to))

    return to(lanes, dtype), generate


@_operation
def gather(_: Any, array: Any, places: Any) -> Any:
    """The values at these places in a contiguous array, taken as flat."""
    lanes = _LanesType(array.dtype)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = context.make_array(array)(context, builder, args[0]).data
        found = context.get_value_type(lanes)(None)
        for lane in map(_INT32, range(LANES)):
            place = builder.zext(builder.extract_element(args[1], lane), ir.IntType(64))
            found = builder.insert_element(found, builder.load(builder.gep(start, [place])), lane)
        return found

    return lanes(array, places), generate
