"""Vectors of 64 bytes, for the loops that the compiler does not vectorise well by itself.

Nothing checks bounds. `python -m benchmarks.kernels_intrinsics` shows what they buy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from kernels.borrowed import DATA, ITEM_SIZE, ITEMS, SHAPE, STRIDES
from kernels.compile import step
from kernels.vector import BYTES, INDEX, Vector, alike, compiled, spread


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line. Any other array gives the same answers, more slowly."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + BYTES, np.uint8)
    start = -raw.ctypes.data % BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def _address(context: Any, builder: Any, signature: Any, array: Any, at: Any) -> Any:
    data = builder.extract_value(array, DATA)
    vector = context.get_value_type(Vector(signature.args[0].dtype))
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


def _load(context: Any, builder: Any, signature: Any, array: Any, at: Any) -> Any:
    return builder.load(_address(context, builder, signature, array, at), align=1)


def _store(context: Any, builder: Any, signature: Any, array: Any, at: Any, vector: Any) -> None:
    builder.store(vector, _address(context, builder, signature, array, at), align=1)


def _splat(context: Any, builder: Any, signature: Any, array: Any, value: Any) -> Any:
    return spread(builder, value, signature.return_type.lanes)


def _fold(builder: Any, vector: Any, join: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        halves = (ir.VectorType(INDEX, half)(list(range(i, i + half))) for i in (0, half))
        vector = join(*(builder.shuffle_vector(vector, vector, lanes) for lanes in halves))
    return builder.extract_element(vector, INDEX(0))


def _total(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    real = isinstance(signature.return_type, types.Float)
    return _fold(builder, vector, builder.fadd if real else builder.add)


def _least(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    real = isinstance(signature.return_type, types.Float)
    below = builder.fcmp_ordered if real else builder.icmp_signed
    return _fold(builder, vector, lambda a, b: builder.select(below("<", a, b), a, b))


def _picked(mask: Any, a: Any, b: Any) -> Any:
    kinds = (kind for kind in (a, b) if isinstance(kind, Vector))
    vector = next(kinds, Vector(types.float32, mask.lanes))
    return vector(mask, *operands) if (operands := alike(vector, a, b)) else None


def _pick(context: Any, builder: Any, signature: Any, mask: Any, *sides: Any) -> Any:
    return builder.select(mask, *(spread(builder, side, mask.type.count) for side in sides))


def _pair_sums(context: Any, builder: Any, signature: Any, a: Any, b: Any) -> Any:
    lanes = a.type.count
    sides = (ir.VectorType(INDEX, lanes)(list(range(i, 2 * lanes, 2))) for i in (0, 1))
    return builder.fadd(*(builder.shuffle_vector(a, b, side) for side in sides))


def _flat(context: Any, builder: Any, signature: Any, array: Any) -> Any:
    view = context.get_value_type(signature.return_type)(None)
    for member in (ITEMS, ITEM_SIZE, DATA):
        view = builder.insert_value(view, builder.extract_value(array, member), member)
    view = builder.insert_value(view, builder.extract_value(array, ITEMS), [SHAPE, 0])
    return builder.insert_value(view, builder.extract_value(array, ITEM_SIZE), [STRIDES, 0])


def _bits(context: Any, builder: Any, signature: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


def _lowest_bit(context: Any, builder: Any, signature: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))


def _contiguous(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@compiled(
    lambda array, at: Vector(array.dtype)(array, types.intp) if _contiguous(array) else None, _load
)
def load(array: np.ndarray, at: int) -> Any:
    """The vector that starts at item `at` of the flattened array."""
    return array.reshape(-1)[at : at + BYTES // array.itemsize].copy()


@compiled(
    lambda array, at, vector: types.void(array, types.intp, vector) if _contiguous(array) else None,
    _store,
)
def store(array: np.ndarray, at: int, vector: Any) -> None:
    array.reshape(-1)[at : at + len(vector)] = vector


@compiled(lambda array, value: Vector(array.dtype)(array, array.dtype), _splat)
def splat(array: np.ndarray, value: Any) -> Any:
    """A vector of the array's type with `value` in every lane."""
    return np.full(BYTES // array.itemsize, value, array.dtype)


@compiled(lambda vector: vector.dtype, _total)
def total(vector: Any) -> Any:
    return vector.sum().item()


@compiled(lambda vector: vector.dtype, _least)
def least(vector: Any) -> Any:
    return vector.min().item()


@compiled(lambda a, b: a, _pair_sums)
def pair_sums(a: Any, b: Any) -> Any:
    """The sums of neighbouring lanes of floats: those of `a`, then those of `b`."""
    return np.concatenate([a, b]).reshape(-1, 2).sum(1)


@compiled(lambda array: array.copy(ndim=1) if _contiguous(array) else None, _flat)
def flat(array: np.ndarray) -> np.ndarray:
    """A flat view. numba's own `reshape` calls a function in C each time."""
    return array.reshape(-1)


@compiled(_picked, _pick)
def pick(mask: Any, chosen: Any, otherwise: Any) -> Any:
    return np.where(mask, chosen, otherwise)


@step
def tally(counts: Any, mask: Any, amount: Any) -> Any:
    """`counts`, with `amount` added where the mask is set."""
    return pick(mask, counts + amount, counts)


@compiled(lambda mask: types.int64, _bits)
def bits(mask: Any) -> int:
    """A whole number whose bit i is lane i."""
    return sum(1 << int(lane) for lane in np.flatnonzero(mask))


@compiled(lambda word: word, _lowest_bit)
def lowest_bit(word: int) -> int:
    """The place of the lowest bit that is set."""
    return int(word & -word).bit_length() - 1
