"""Eight columns at a time: `x[row, lanes(k)]` reads or writes them as one vector.

So a step can be written as a formula for one column, with `pick` for each `if`. An array that is
indexed so must be contiguous, and `padded`. Any floats are read as float32. Nothing checks bounds.
"""

import math
import operator
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from kernels.borrowed import DATA, SHAPE
from kernels.compile import step
from kernels.simd import aligned_zeros, bits, least, pick
from kernels.vector import INDEX, Vector, binary, call, compiled, spread, unary

LANES = 8  # with more, AVX2 runs out of registers
FLOATS = Vector(types.float32, LANES)
Lanes = Any  # an index for eight columns


def whole_blocks(count: int) -> int:
    """The length to which so many columns are padded."""
    return -(-count // LANES) * LANES


def padded(values: np.ndarray, fill: float = 0, length: int = 0) -> np.ndarray:
    """An aligned copy, whose last axis has at least `length` places and ends with a whole block."""
    *others, count = values.shape
    made = aligned_zeros((*others, whole_blocks(max(count, length))), values.dtype.type)
    made[..., :count], made[..., count:] = values, fill
    return made


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.IntType(64))


@compiled(
    lambda block: _Lanes()(types.int64),
    lambda context, builder, signature, block: builder.mul(block, block.type(LANES)),
)
def lanes(block: int) -> Lanes:
    return np.arange(LANES) + LANES * block


@step
def blocks(count: int) -> int:
    """How many hold so many columns."""
    return (count + LANES - 1) >> 3


def _is_lanes(array: Any, index: Any) -> bool:
    places = [*cast(Any, index)] if isinstance(index, types.BaseTuple) else [index]
    whole = isinstance(array, types.Array) and array.layout == "C" and array.ndim == len(places)
    return whole and isinstance(places[-1], _Lanes)


def _vector_of(array: Any) -> Vector:
    return FLOATS if isinstance(array.dtype, types.Float) else Vector(array.dtype, LANES)


def _address(context: Any, builder: Any, signature: Any, array: Any, index: Any) -> Any:
    kind, kinds = signature.args[:2]
    offset = index
    for axis, own in enumerate(kinds if kind.ndim > 1 else ()):
        place = builder.extract_value(index, axis)
        place = place if isinstance(own, _Lanes) else context.cast(builder, place, own, types.int64)
        before = builder.mul(offset, builder.extract_value(array, [SHAPE, axis])) if axis else None
        offset = builder.add(before, place) if axis else place
    stored = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    first = builder.gep(builder.extract_value(array, DATA), [offset])
    return builder.bitcast(first, stored.as_pointer())


def _emit_read(context: Any, builder: Any, signature: Any, array: Any, index: Any) -> Any:
    vector = builder.load(_address(context, builder, signature, array, index), align=1)
    if signature.args[0].dtype == types.boolean:
        return builder.icmp_unsigned("!=", vector, vector.type(None))
    return builder.fptrunc(vector, context.get_value_type(signature.return_type))


def _emit_write(context: Any, builder: Any, signature: Any, array: Any, index: Any, x: Any) -> None:
    address = _address(context, builder, signature, array, index)
    widen = builder.zext if signature.args[0].dtype == types.boolean else builder.fpext
    stored = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    x = spread(builder, x, LANES)
    if (
        x.type.element == ir.FloatType()
    ):  # or a `pick` becomes a masked store, which AMD does slowly
        x = call(builder, "arithmetic.fence", x)
    builder.store(widen(x, stored), address, align=1)


def _written(array: Any, index: Any, value: Any) -> Any:
    vector = _vector_of(array)
    return types.void(array, index, vector if isinstance(value, Vector) else vector.dtype)


@compiled(lambda array, index: _vector_of(array), _emit_read)
def _read(array: np.ndarray, index: Any) -> Any:
    return array[index]


@compiled(_written, _emit_write)
def _write(array: np.ndarray, index: Any, value: Any) -> None:
    array[index] = value


@overload(operator.getitem, jit_options={"forceinline": True}, strict=False)
def _getitem(array: Any, index: Any) -> Any:
    return (lambda array, index: _read(array, index)) if _is_lanes(array, index) else None


@overload(operator.setitem, jit_options={"forceinline": True}, strict=False)
def _setitem(array: Any, index: Any, value: Any) -> Any:
    fits = _is_lanes(array, index)
    return (lambda array, index, value: _write(array, index, value)) if fits else None


def _emit_gather(context: Any, builder: Any, signature: Any, array: Any, places: Any) -> Any:
    data, vector = builder.extract_value(array, DATA), context.get_value_type(FLOATS)(None)
    for lane in map(INDEX, range(LANES)):
        item = builder.load(builder.gep(data, [builder.extract_element(places, lane)]))
        vector = builder.insert_element(vector, item, lane)
    return vector


@compiled(lambda array, places: FLOATS, _emit_gather)
def gather(array: np.ndarray, places: Any) -> Any:
    """The float32 at each of a vector of places."""
    return array[places]


@binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
def minimum(a: Any, b: Any) -> Any:
    """`b`, if either is NaN."""
    return np.where(a < b, a, b)


@binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
def maximum(a: Any, b: Any) -> Any:
    """`b`, if either is NaN."""
    return np.where(a > b, a, b)


@unary(lambda builder, a: call(builder, "sqrt", a))
def sqrt(x: Any) -> Any:
    return np.sqrt(x)


@unary(lambda builder, a: call(builder, "floor", a))
def _floor(x: Any) -> Any:
    return np.floor(x)


@unary(lambda builder, a: builder.bitcast(builder.fptosi(a, ir.VectorType(INDEX, LANES)), a.type))
def _from_bits(whole: Any) -> Any:
    return whole.astype(np.int32).view(np.float32)


@unary(lambda builder, a: builder.sitofp(builder.bitcast(a, ir.VectorType(INDEX, LANES)), a.type))
def _to_bits(x: Any) -> Any:
    return x.astype(np.float32).view(np.int32).astype(np.float32)


@step
def exp(x: Any) -> Any:
    """To within 0.1%."""
    power = clip(x, -40, 40) * (1 / math.log(2)) + 127
    whole = _floor(power)
    part = power - whole
    return _from_bits(whole * 2.0**23) * (1 + part * (0.6956 + part * (0.2262 + part * 0.0782)))


@step
def log(x: Any) -> Any:
    """To within 0.01."""
    power = _to_bits(x) * 2.0**-23 - 127
    part = power - _floor(power)
    return (power + 0.344 * part * (1 - part)) * math.log(2)


@step
def clip(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


@step
def greatest(x: Any) -> float:
    return -least(-x)


@step
def some(mask: Any) -> bool:
    return bits(mask) != 0


@step
def where(mask: Any, x: Any) -> Any:
    """`x` where the mask is set, and zero elsewhere."""
    return pick(mask, x, 0.0)


@compiled(
    lambda x: FLOATS(types.float32),
    lambda context, builder, signature, x: spread(builder, x, LANES),
)
def filled(x: float) -> Any:
    """A vector of float32 with `x` in every lane."""
    return np.full(LANES, x, np.float32)
