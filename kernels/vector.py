"""numba's type for a vector, and its operators. A number beside a vector goes to every lane.

They are LLVM's generic vectors, which it maps to AVX-512, AVX2, SSE or NEON as the processor
allows. Without the JIT they are numpy arrays. A comparison gives a mask, a vector of booleans.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

BYTES = 64
INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int = 0) -> None:
        self.dtype, self.lanes = dtype, lanes or 8 * BYTES // dtype.bitwidth
        super().__init__(f"Vector({self.lanes} x {dtype})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def compiled(
    result: Callable[..., Any], emit: Callable[..., Any], *kinds: Any
) -> Callable[[Any], Any]:
    """Compile a function as `emit(context, builder, signature, *arguments)`.

    `result` gives its type or its signature from the arguments' types, or None if it has none.
    """

    def register(function: Any) -> Any:
        type_callable(function)(lambda context: result)
        lower_builtin(function, *kinds or [types.VarArg(types.Any)])(
            lambda context, builder, signature, values: emit(context, builder, signature, *values)
        )
        return function

    return register


def spread(builder: Any, value: Any, lanes: int) -> Any:
    """A vector as it is, or a number in each of so many lanes."""
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.VectorType(value.type, lanes)(None)
    first = builder.insert_element(blank, value, INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(INDEX, lanes)(None))


def alike(vector: Vector, *kinds: Any) -> list[Any] | None:
    """The types of operands that go with a vector: its own, or that of its lanes."""
    if not all(kind == vector or isinstance(kind, types.Number | types.Boolean) for kind in kinds):
        return None
    return [kind if kind == vector else vector.dtype for kind in kinds]


def binary(emit: Callable[[Any, Any, Any], Any], mask: bool = False) -> Callable[[Any], Any]:
    """Compile a function of two vectors as `emit(builder, a, b)`."""

    def result(a: Any, b: Any) -> Any:
        vector = a if isinstance(a, Vector) else b
        if not isinstance(vector, Vector) or not (operands := alike(vector, a, b)):
            return None
        return (Vector(types.boolean, vector.lanes) if mask else vector)(*operands)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(spread(builder, v, signature.return_type.lanes) for v in values))

    def register(function: Any) -> Any:
        type_callable(function)(lambda context: result)
        for kinds in ((Vector, Vector), (Vector, types.Any), (types.Any, Vector)):
            lower_builtin(function, *kinds)(lower)
        return function

    return register


def unary(emit: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    return compiled(
        lambda a: a if isinstance(a, Vector) else None,
        lambda context, builder, signature, a: emit(builder, a),
        Vector,
    )


def call(builder: Any, name: str, a: Any) -> Any:
    """One of LLVM's functions of float32, on a vector."""
    name, known = f"llvm.{name}.v{a.type.count}f32", builder.module.globals
    declared = known.get(name) or ir.Function(
        builder.module, ir.FunctionType(a.type, [a.type]), name
    )
    return builder.call(declared, [a])


def _is_whole(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _arithmetic(name: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        if _is_whole(a):
            return getattr(builder, name)(a, b)
        return getattr(builder, f"f{name}")(a, b, flags=["contract"])

    return emit


def _comparison(symbol: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        real = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return (builder.icmp_signed if _is_whole(a) else real)(symbol, a, b)

    return emit


for _name in ("add", "sub", "mul"):
    binary(_arithmetic(_name))(getattr(operator, _name))
    binary(_arithmetic(_name))(getattr(operator, f"i{_name}"))
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    binary(_comparison(_symbol), mask=True)(getattr(operator, _name))
binary(_arithmetic("div"))(operator.truediv)
binary(ir.IRBuilder.and_)(operator.and_)
binary(ir.IRBuilder.or_)(operator.or_)
unary(lambda builder, a: builder.xor(a, a.type([-1] * a.type.count)))(operator.invert)
unary(ir.IRBuilder.fneg)(operator.neg)
unary(lambda builder, a: call(builder, "fabs", a))(abs)
