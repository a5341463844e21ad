"""Lets a kernel compute with a whole row of a matrix as if it were one number.

A loop over channels, whose length numba does not know, spends most of its time on
set-up and remainders. A `Row` has a known length instead: it lives in
vector registers, and has `+`, `*` and `dot`. Each width is compiled once.
"""

import operator
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)
from torch import Tensor

#: An array, and the `width_tag` of its rows.
Matrix = tuple[np.ndarray, tuple[bool | None, ...]]

#: Wider rows do not fit in the registers, and take long to compile.
MAX_WIDTH = 512

_FAST = ('contract', 'reassoc', 'nsz')


def can_fuse(*tensors: Tensor) -> bool:
    """Whether the CPU kernels take these tensors.

    They must be matrices of 1 to 512 columns, all float32 or all float64.
    """
    return all(
        x.is_cpu
        and x.dim() == 2
        and 0 < x.size(1) <= MAX_WIDTH
        and x.dtype == tensors[0].dtype
        and x.dtype in (torch.float32, torch.float64)
        for x in tensors
    )


def check_matrices(*tensors: Tensor) -> None:
    """Raises `ValueError` unless the kernels take these, and they have one width."""
    if not can_fuse(*tensors) or len({x.size(1) for x in tensors}) > 1:
        found = [f'{list(x.shape)} {x.dtype} on {x.device}' for x in tensors]
        raise ValueError(
            f'Expected CPU matrices of one width up to {MAX_WIDTH}, all float32 or '
            f'all float64, got {found}'
        )


def array(tensor: Tensor) -> np.ndarray:
    """A tensor as kernels take it. Contiguous ones are not copied."""
    return np.ascontiguousarray(
        (tensor.detach() if tensor.requires_grad else tensor).numpy()
    )


def matrix(tensor: Tensor, width: int | None = None) -> Matrix:
    """A tensor as `load` and `store` take it: rows of `width`, by default its own."""
    values = array(tensor)
    width = width or values.shape[-1]
    return values.reshape(-1, width), width_tag(width)


@cache
def width_tag(width: int) -> tuple[bool | None, ...]:
    """Encodes a width in binary in the types of a tuple, as a compile-time constant.

    numba dispatches on such types in C. A string dtype would run Python at each call.
    """
    return tuple(True if digit == '1' else None for digit in f'{width:b}')


class Row(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f'Row({dtype}, {width})')


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        element = manager.lookup(row.dtype).get_value_type()
        # LLVM moves a vector lane by lane unless its length is a power of two.
        lengths = [1 << bit for bit in range(10, -1, -1) if row.width >> bit & 1]
        pieces = [ir.VectorType(element, length) for length in lengths]
        super().__init__(manager, row, ir.LiteralStructType(pieces))


@intrinsic
def zero_row(_: Any, rows: Any) -> Any:
    """A row of zeros, as wide as those of `rows`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _row_of(rows)(rows), emit


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    """`rows[index]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, rows, *args)
        return _join(builder, [builder.load(at, align=1) for at in addresses])

    return _row_of(rows)(rows, types.intp), emit


@intrinsic
def store(_: Any, rows: Any, index: Any, row: Any) -> Any:
    """`rows[index] = row`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, rows, *args[:2])
        for at, (piece,) in zip(addresses, _pieces(builder, args[2])):
            builder.store(piece, at, align=1)

    return types.void(rows, types.intp, _row_of(rows)), emit


@intrinsic
def add_to(_: Any, rows: Any, index: Any, row: Any) -> Any:
    """`rows[index] += row`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, rows, *args[:2])
        for at, (piece,) in zip(addresses, _pieces(builder, args[2])):
            total = builder.fadd(builder.load(at, align=1), piece, flags=_FAST)
            builder.store(total, at, align=1)

    return types.void(rows, types.intp, _row_of(rows)), emit


@intrinsic
def dot(_: Any, one: Any, other: Any) -> Any:
    """The inner product of two rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Adding across lanes is slow, so all pieces share one reduction.
        total, *rest = (builder.fmul(*x, flags=_FAST) for x in _pieces(builder, *args))
        for product in rest:
            total = _fold(builder, total, product.type.count)
            total = builder.fadd(total, product, flags=_FAST)
        return builder.extract_element(_fold(builder, total, 1), cgutils.int32_t(0))

    return one.dtype(one, one), emit


@intrinsic
def positive_lanes(_: Any, row: Any) -> Any:
    """A bit for each lane of a row of 16 or 32, set where it is above zero or NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ((piece,),) = _pieces(builder, *args)
        test = builder.fcmp_unordered('>', piece, ir.Constant(piece.type, None))
        bits = builder.bitcast(test, ir.IntType(row.width))
        return builder.zext(bits, ir.IntType(32))

    return types.uint32(row), emit


@intrinsic
def only_lanes(_: Any, bits: Any, row: Any) -> Any:
    """`row` in the lanes that `positive_lanes` has marked, and zero elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ((piece,),) = _pieces(builder, args[1])
        bits = builder.trunc(args[0], ir.IntType(row.width))
        test = builder.bitcast(bits, ir.VectorType(ir.IntType(1), row.width))
        zero = ir.Constant(piece.type, None)
        return _join(builder, [builder.select(test, piece, zero)])

    return row(types.uint32, row), emit


@intrinsic
def prefetch(_: Any, values: Any, index: Any) -> Any:
    """Prefetches `values[index]` into the CPU cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(values)(context, builder, args[0]).data
        at = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        # LLVM's hints: for reading, into all cache levels, data and not code.
        hints = [cgutils.int32_t(x) for x in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [x.type for x in (at, *hints)])
        function = cgutils.get_or_insert_function(
            builder.module, kind, 'llvm.prefetch.p0'
        )
        builder.call(function, [at, *hints])

    return types.void(values, types.intp), emit


# With `overload`, numba would compile each operator as a function of its own.
@type_callable(operator.add)
@type_callable(operator.iadd)
def _type_sum(_: Any) -> Any:
    return lambda one, other: one if isinstance(one, Row) and one == other else None


@type_callable(operator.mul)
def _type_product(_: Any) -> Any:
    return lambda factor, row: row if isinstance(row, Row) else None


@lower_builtin(operator.add, Row, Row)
@lower_builtin(operator.iadd, Row, Row)
def _add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pairs = _pieces(builder, *args)
    return _join(builder, [builder.fadd(*pair, flags=_FAST) for pair in pairs])


@lower_builtin(operator.mul, Row, Row)
def _multiply(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pairs = _pieces(builder, *args)
    return _join(builder, [builder.fmul(*pair, flags=_FAST) for pair in pairs])


@lower_builtin(operator.mul, types.Number, Row)
def _scale(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    factor = context.cast(builder, args[0], signature.args[0], signature.args[1].dtype)
    products = []
    for (piece,) in _pieces(builder, args[1]):
        first = builder.insert_element(piece, factor, cgutils.int32_t(0))
        spread = _select(builder, first, [0] * piece.type.count)
        products.append(builder.fmul(spread, piece, flags=_FAST))
    return _join(builder, products)


def _select(builder: Any, piece: Any, lanes: Sequence[int]) -> Any:
    kind = ir.VectorType(cgutils.int32_t, len(lanes))
    return builder.shuffle_vector(piece, piece, ir.Constant(kind, list(lanes)))


def _fold(builder: Any, piece: Any, length: int) -> Any:
    """Adds the halves of a vector until it has `length` lanes."""
    while (count := piece.type.count) > length:
        halves = (range(count // 2), range(count // 2, count))
        piece = builder.fadd(*(_select(builder, piece, x) for x in halves), flags=_FAST)
    return piece


def _row_of(rows: Any) -> Row:
    digits = ''.join('0' if x == types.none else '1' for x in rows[1])
    return Row(rows[0].dtype, int(digits, 2))


def _pieces(builder: Any, *rows: Any) -> list[tuple[Any, ...]]:
    return list(
        zip(*(cgutils.unpack_tuple(builder, row, len(row.type)) for row in rows))
    )


def _join(builder: Any, pieces: list[Any]) -> Any:
    return cgutils.make_anonymous_struct(builder, pieces)


def _addresses(
    context: Any, builder: Any, rows: Any, value: Any, index: Any
) -> list[Any]:
    row = _row_of(rows)
    values = context.make_array(rows[0])(
        context, builder, builder.extract_value(value, 0)
    )
    at = builder.gep(values.data, [builder.mul(index, index.type(row.width))])
    addresses = []
    for piece in context.get_value_type(row):
        addresses.append(builder.bitcast(at, piece.as_pointer()))
        at = builder.gep(at, [index.type(piece.count)])
    return addresses
