"""A vector of float32 lanes for Numba, so that a kernel can keep a row's running sum in registers.

Numba's own vectoriser sends such sums through memory at every edge. These are LLVM's portable vectors, which
it splits into whatever registers the processor has. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sane.graph.compiling import inlined

LANES = 16
HEAD_COUNTS = (8, 1, 4, 2, 16)  # the divisors of LANES, commonest first

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FUSABLE = ("contract",)


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes{count}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.count))


def _constant(element: Any, value: float, count: int) -> Any:
    return ir.Constant(ir.VectorType(element, count), [value] * count)


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(picks)), picks))


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any, count: int) -> Any:
    if isinstance(value_type, Lanes):
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    return _shuffle(builder, builder.insert_element(_constant(_FLOAT, 0, 1), scalar, _INT(0)), [0] * count)


def _lanewise(function: Callable[..., Any], arity: int, build: Callable[..., Any]) -> None:
    """Teach Numba `function` on lanes; a number among the arguments stands for itself in every lane."""

    def result(*arguments: Any) -> Lanes | None:
        return next((argument for argument in arguments if isinstance(argument, Lanes)), None)

    typers: dict[int, Any] = {
        1: lambda a: result(a),
        2: lambda a, b: result(a, b),
        4: lambda a, b, c, d: result(a, b, c, d),
    }
    type_callable(function)(lambda context: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = signature.return_type.count
        typed = zip(values, signature.args, strict=True)
        return build(builder, *(_as_vector(context, builder, value, kind, count) for value, kind in typed))

    lower_builtin(function, Lanes, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, Lanes)(lower)


def if_greater(left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `left > right`. Like the three below, it exists only inside kernels."""


def if_equal(left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `left == right`."""


def maximum(left: Any, right: Any) -> Any:
    """The larger of each pair of lanes."""


def exp(lanes: Any) -> Any:
    """The exponential, to float32 precision; it saturates beyond ±87."""


def _build_exp(builder: Any, x: Any) -> Any:
    def every(value: float, element: Any = _FLOAT) -> Any:
        return _constant(element, value, x.type.count)

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=_FUSABLE), c, flags=_FUSABLE)

    x = builder.select(builder.fcmp_ordered(">", every(-87), x), every(-87), x)
    x = builder.select(builder.fcmp_ordered("<", every(87), x), every(87), x)
    # exp(x) = 2^k·exp(r) with k = round(x / ln 2). Adding 1.5·2^23 rounds, and leaves k in the low bits.
    rounder = every(1.5 * 2**23)
    shifted = multiply_add(x, every(1.4426950408889634), rounder)
    remainder = multiply_add(builder.fsub(shifted, rounder), every(-0.6931471805599453), x)
    series = every(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1):
        series = multiply_add(series, remainder, every(coefficient))
    exponent = builder.add(builder.bitcast(shifted, every(0, _INT).type), every(127, _INT))
    return builder.fmul(series, builder.bitcast(builder.shl(exponent, every(23, _INT)), x.type))


_lanewise(operator.add, 2, lambda builder, a, b: builder.fadd(a, b, flags=_FUSABLE))
_lanewise(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b, flags=_FUSABLE))
_lanewise(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b, flags=_FUSABLE))
_lanewise(operator.truediv, 2, lambda builder, a, b: builder.fdiv(a, b))
_lanewise(maximum, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_lanewise(if_greater, 4, lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d))
_lanewise(if_equal, 4, lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered("==", a, b), c, d))
_lanewise(exp, 1, _build_exp)


@inlined
def sigmoid(x: Any) -> Any:
    return 1 / (exp(0 - x) + 1)


@inlined
def tanh(x: Any) -> Any:
    return 1 - 2 / (exp(x + x) + 1)


@intrinsic(prefer_literal=True)
def zeros(typing: Any, count: Any) -> Any:
    """`count` lanes of zero; `count` is a constant."""
    size = count.literal_value
    return Lanes(size)(count), lambda *_: _constant(_FLOAT, 0, size)


def _address(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> Any:
    """Where `count` lanes start, for (C-ordered matrix, row) or (matrix, row, column)."""
    matrix = context.make_array(kinds[0])(context, builder, values[0])
    row, *column = (context.cast(builder, *pair, types.intp) for pair in zip(values[1:], kinds[1:], strict=True))
    offset = builder.mul(row, builder.extract_value(matrix.shape, 1))
    start = builder.gep(matrix.data, [builder.add(offset, column[0]) if column else offset])
    return builder.bitcast(start, ir.VectorType(_FLOAT, count).as_pointer())


def _is_matrix(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any, like: Any) -> Any:
    """As many lanes as `like` has, from `matrix[row, column:]`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args[:3], values[:3], like.count), align=4)

    return (like(matrix, row, column, like), build) if _is_matrix(matrix) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args[:3], values[:3], lanes.count)
        builder.store(values[3], address, align=4)

    return (types.void(matrix, row, column, lanes), build) if _is_matrix(matrix) else None


def _for_head_count(context: Any, builder: Any, kind: Any, matrix: Any, emit: Callable[[int], None]) -> None:
    """Branch on the matrix's width, which is one of HEAD_COUNTS. The branch always goes the same way."""
    heads = builder.extract_value(context.make_array(kind)(context, builder, matrix).shape, 1)
    done = builder.append_basic_block()
    for count in HEAD_COUNTS[:-1]:
        with builder.if_then(builder.icmp_signed("==", heads, heads.type(count))):
            emit(count)
            builder.branch(done)
    emit(HEAD_COUNTS[-1])
    builder.branch(done)
    builder.position_at_end(done)


@intrinsic
def load_heads(typing: Any, matrix: Any, row: Any, like: Any) -> Any:
    """`matrix[row]`, one number a head, repeated so that lane i holds head i mod heads."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = cgutils.alloca_once(builder, ir.VectorType(_FLOAT, like.count))

        def emit(heads: int) -> None:
            loaded = builder.load(_address(context, builder, signature.args[:2], values[:2], heads), align=4)
            builder.store(_shuffle(builder, loaded, [lane % heads for lane in range(like.count)]), result)

        _for_head_count(context, builder, matrix, values[0], emit)
        return builder.load(result)

    return (like(matrix, row, like), build) if _is_matrix(matrix) else None


def _head_storer(summed: bool) -> Any:
    def typer(typing: Any, matrix: Any, row: Any, lanes: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
            def emit(heads: int) -> None:
                vector, count = values[2], lanes.count
                while summed and count > heads:
                    count //= 2
                    halves = (list(range(start, start + count)) for start in (0, count))
                    vector = builder.fadd(*(_shuffle(builder, vector, half) for half in halves))
                address = _address(context, builder, signature.args[:2], values[:2], heads)
                builder.store(_shuffle(builder, vector, list(range(heads))), address, align=4)

            _for_head_count(context, builder, matrix, values[0], emit)

        return (types.void(matrix, row, lanes), build) if _is_matrix(matrix) else None

    return intrinsic(typer)


store_heads = _head_storer(summed=False)  # the inverse of load_heads
store_head_sums = _head_storer(summed=True)  # each head gets the sum of its lanes


def _prefetching(typing: Any, array: Any, byte: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        start = builder.bitcast(context.make_array(array)(context, builder, values[0]).data, pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.gep(start, [values[1]]), _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.int64), build


prefetch: Any = intrinsic(_prefetching)  # (array, byte): a hint that this part of it will soon be read
