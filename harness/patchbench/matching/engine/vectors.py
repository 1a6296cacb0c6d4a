"""Vectors of `LANES` numbers for Numba, with the ordinary operators.

Numba's own vectoriser cannot keep accumulators in registers across a loop that it has not unrolled. These are
LLVM's vector types, which it maps to whatever the processor has. A number beside a vector is broadcast.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from patchbench.errors import UsageError

if numba.config.DISABLE_JIT:
    raise UsageError("The matching engine cannot run uncompiled. Unset NUMBA_DISABLE_JIT.")

_FEATURES = numba.config.CPU_FEATURES
LANES = 16 if "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES) else 8
"""So that eight accumulators and their operands fit in the registers."""

Vector: TypeAlias = Any


class VectorType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


SINGLE, _DOUBLE, _WHOLE, _MASK = map(VectorType, (types.float32, types.float64, types.int32, types.boolean))
INT32 = ir.IntType(32)


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


register_model(VectorType)(_VectorModel)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(picks)), picks))


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    target = context.get_value_type(wanted)
    if given == wanted:
        return value
    if given == _WHOLE:
        return builder.sitofp(value, target)
    if isinstance(given, VectorType):
        return (builder.fpext if wanted == _DOUBLE else builder.fptrunc)(value, target)
    number = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(ir.Constant(target, ir.Undefined), number, INT32(0))
    return shuffle(builder, first, first, [0] * LANES)


def _common(*kinds: Any) -> VectorType:
    return _DOUBLE if _DOUBLE in kinds else _MASK if _MASK in kinds else SINGLE


def _define(function: Any, emit: Callable[..., Any], result: VectorType | None = None) -> None:
    """Extend a function of two numbers to vectors."""

    def typer(a: Any, b: Any) -> Any:
        return (result or _common(a, b)) if VectorType in (type(a), type(b)) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(as_vector(context, builder, *pair, kind) for pair in pairs))

    type_callable(function)(lambda _: typer)
    for pair in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *pair)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-adds. Nothing is reordered, and NaN keeps its meaning.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), _comparison(_symbol), _MASK)
_define(operator.and_, lambda builder, a, b: builder.and_(a, b))
_define(operator.or_, lambda builder, a, b: builder.or_(a, b))


def primitive(definition: Callable[..., Any]) -> Any:
    """`definition` takes the types of the arguments, and returns a signature and a code generator."""
    return intrinsic(definition)


def _conversion(kind: VectorType) -> Any:
    def convert(_: Any, value: Any) -> Any:
        return kind(value), lambda context, builder, _, values: as_vector(
            context, builder, values[0], value, kind
        )

    return primitive(convert)


single = _conversion(SINGLE)
"""A number or a vector as a vector of float32."""
double = _conversion(_DOUBLE)
whole = _conversion(_WHOLE)
"""An integer as a vector of int32."""


@primitive
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = _common(chosen, other)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pairs = zip(values[1:], (chosen, other), strict=True)
        return builder.select(values[0], *(as_vector(context, builder, *pair, kind) for pair in pairs))

    return kind(mask, chosen, other), emit


@primitive
def anywhere(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(mask), emit


@primitive
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{LANES}f{vector.element.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return vector(vector), emit


@primitive
def paired(_: Any, low: Any, high: Any) -> Any:
    """Two vectors of float32, rounded to int16, as the halves of one of int32. NaN gives any integer."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = context.get_value_type(_WHOLE)
        # Floats from 2²³ to 2²⁴ are whole, so this sum holds the nearest integer in its last bits.
        rounder = ir.Constant(values[0].type, [1.5 * 2**23] * LANES)
        low, high = (builder.bitcast(builder.fadd(value, rounder), kind) for value in values)
        return builder.or_(builder.and_(low, kind([0xFFFF] * LANES)), builder.shl(high, kind([16] * LANES)))

    return _WHOLE(SINGLE, SINGLE), emit


@primitive
def add_products(_: Any, total: Any, first: Any, second: Any) -> Any:
    """`total` plus the products of the low halves and of the high halves: on x86, one instruction."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def half(vector: Any, start: int) -> Any:
            return shuffle(builder, vector, vector, list(range(start, 2 * LANES, 2)))

        def product(a: Any, b: Any) -> Any:
            wide = ir.VectorType(INT32, a.type.count)
            return builder.mul(builder.sext(a, wide), builder.sext(b, wide))

        halves = ir.VectorType(ir.IntType(16), 2 * LANES)
        a, b = (
            builder.bitcast(as_vector(context, builder, *pair, _WHOLE), halves)
            for pair in zip(values[1:], (first, second), strict=True)
        )
        # The two forms are equal, but LLVM finds the best instructions for x86 in one, and for ARM in the other.
        if builder.module.triple.startswith("x86"):
            both = product(a, b)
            low, high = half(both, 0), half(both, 1)
        else:
            low, high = product(half(a, 0), half(b, 0)), product(half(a, 1), half(b, 1))
        return builder.add(values[0], builder.add(low, high))

    return _WHOLE(_WHOLE, first, second), emit
