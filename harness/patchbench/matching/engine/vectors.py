"""Vectors of `LANES` numbers for Numba, with the ordinary operators.

Numba's own vectoriser cannot keep accumulators in registers across a loop that it has not unrolled. These are
LLVM's vector types, which it maps to whatever the processor has. A number beside a vector is broadcast. An
array of vectors is C-contiguous, of shape ``(..., LANES)``, and **no index is checked**.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from patchbench.arrays import Floats
from patchbench.errors import UsageError

if numba.config.DISABLE_JIT:
    raise UsageError("The matching engine cannot run uncompiled. Unset NUMBA_DISABLE_JIT.")

_FEATURES = numba.config.CPU_FEATURES
LANES = 16 if "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES) else 8
"""So that eight accumulators and their operands fit in the registers."""

Vector: TypeAlias = Any
Pointer: TypeAlias = Any


def allocate(*shape: int, dtype: type = np.float32) -> Floats:
    """An uninitialised array of vectors, each of which starts a cache line."""
    size = LANES * np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray((*shape, LANES), dtype, memory, -memory.ctypes.data % 64)


class _VectorType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


_SINGLE, _DOUBLE, _WHOLE, _MASK = map(_VectorType, (types.float32, types.float64, types.int32, types.boolean))
_INDEX = ir.IntType(32)


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


register_model(_VectorType)(_VectorModel)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(picks)), picks))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: _VectorType) -> Any:
    target = context.get_value_type(wanted)
    if given == wanted:
        return value
    if given == _WHOLE:
        return builder.sitofp(value, target)
    if isinstance(given, _VectorType):
        return (builder.fpext if wanted == _DOUBLE else builder.fptrunc)(value, target)
    number = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(ir.Constant(target, ir.Undefined), number, _INDEX(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _common(*kinds: Any) -> _VectorType:
    return _DOUBLE if _DOUBLE in kinds else _MASK if _MASK in kinds else _SINGLE


def _define(function: Any, emit: Callable[..., Any], result: _VectorType | None = None) -> None:
    """Extend a function of two numbers to vectors."""

    def typer(a: Any, b: Any) -> Any:
        return (result or _common(a, b)) if _VectorType in (type(a), type(b)) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, kind) for pair in pairs))

    type_callable(function)(lambda _: typer)
    for pair in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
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


def _primitive(definition: Callable[..., Any]) -> Any:
    """`definition` takes the types of the arguments, and returns a signature and a code generator."""
    return intrinsic(definition)


def _conversion(kind: _VectorType) -> Any:
    def convert(_: Any, value: Any) -> Any:
        return kind(value), lambda context, builder, _, values: _as_vector(
            context, builder, values[0], value, kind
        )

    return _primitive(convert)


single = _conversion(_SINGLE)
"""A number or a vector as a vector of float32."""
double = _conversion(_DOUBLE)
whole = _conversion(_WHOLE)
"""An integer as a vector of int32."""


@_primitive
def at(_: Any, address: Any, dtype: Any) -> Any:
    """A pointer to the numbers at an address. Indexing it gives one of them, and `load` gives a vector."""
    kind = numba.types.CPointer(dtype.instance_type)
    return kind(types.intp, dtype), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(kind)
    )


@_primitive
def aligned(_: Any, array: Any) -> Any:
    """The address of the first cache line that starts in an array."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = context.get_value_type(types.intp)
        address = builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, kind)
        return builder.and_(builder.add(address, kind(63)), kind(-64))

    return types.intp(array), emit


@_primitive
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """A pointer `count` numbers further on."""
    return pointer(pointer, types.intp), lambda _, builder, __, values: builder.gep(values[0], values[1:])


def _pointer(context: Any, builder: Any, kind: Any, array: Any, target: Any, *steps: Any) -> Any:
    data = (
        array
        if isinstance(kind, numba.types.CPointer)
        else context.make_array(kind)(context, builder, array).data
    )
    pointer = builder.bitcast(data, target.as_pointer())
    for step in steps:
        pointer = builder.gep(pointer, [step], inbounds=True)
    return pointer


@_primitive
def load(_: Any, array: Any, index: Any, offset: Any = 0) -> Any:
    """The vector at `index` + `offset`. Keep what a loop changes in `offset`, and the rest is hoisted."""
    kind = _VectorType(array.dtype)
    given = isinstance(offset, types.Integer)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        steps = values[1 : 2 + given]
        return builder.load(
            _pointer(context, builder, array, values[0], context.get_value_type(kind), *steps), align=4
        )

    return kind(array, types.intp, types.intp if given else numba.types.Omitted(0)), emit


@_primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring a vector into the cache. The index may be out of range."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        vectors = _pointer(context, builder, array, values[0], context.get_value_type(_SINGLE))
        address = builder.bitcast(builder.gep(vectors, values[1:]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, types.intp), emit


@_primitive
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        vector = _as_vector(context, builder, values[2], value, _VectorType(array.dtype))
        builder.store(vector, _pointer(context, builder, array, values[0], vector.type, values[1]), align=4)

    return types.void(array, types.intp, value), emit


@_primitive
def item(_: Any, array: Any, index: Any, offset: Any) -> Any:
    """``array.flat[index + offset]``, without the test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        element = context.get_data_type(array.dtype)
        return builder.load(_pointer(context, builder, array, values[0], element, *values[1:]))

    return array.dtype(array, types.intp, types.intp), emit


@_primitive
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = _common(chosen, other)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pairs = zip(values[1:], (chosen, other), strict=True)
        return builder.select(values[0], *(_as_vector(context, builder, *pair, kind) for pair in pairs))

    return kind(mask, chosen, other), emit


@_primitive
def anywhere(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(mask), emit


@_primitive
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{LANES}f{vector.element.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return vector(vector), emit


@_primitive
def paired(_: Any, low: Any, high: Any) -> Any:
    """Two vectors of float32, rounded to int16, as the halves of one of int32. NaN gives any integer."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = context.get_value_type(_WHOLE)
        # Floats from 2²³ to 2²⁴ are whole, so this sum holds the nearest integer in its last bits.
        rounder = ir.Constant(values[0].type, [1.5 * 2**23] * LANES)
        low, high = (builder.bitcast(builder.fadd(value, rounder), kind) for value in values)
        return builder.or_(builder.and_(low, kind([0xFFFF] * LANES)), builder.shl(high, kind([16] * LANES)))

    return _WHOLE(_SINGLE, _SINGLE), emit


@_primitive
def add_products(_: Any, total: Any, first: Any, second: Any) -> Any:
    """`total` plus the products of the low halves and of the high halves: on x86, one instruction."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def half(vector: Any, start: int) -> Any:
            return _shuffle(builder, vector, vector, list(range(start, 2 * LANES, 2)))

        def product(a: Any, b: Any) -> Any:
            wide = ir.VectorType(_INDEX, a.type.count)
            return builder.mul(builder.sext(a, wide), builder.sext(b, wide))

        halves = ir.VectorType(ir.IntType(16), 2 * LANES)
        a, b = (
            builder.bitcast(_as_vector(context, builder, *pair, _WHOLE), halves)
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


@_primitive
def transpose(_: Any, source: Any, start: Any, step: Any, target: Any, first: Any, pitch: Any) -> Any:
    """Write the transpose of the vectors ``start + k * step`` of `source` at ``first + k * pitch``."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        def pointers(kind: Any, array: Any, origin: Any, stride: Any) -> list[Any]:
            vector = context.get_value_type(_SINGLE)
            offsets = (builder.mul(stride, stride.type(k)) for k in range(LANES))
            return [_pointer(context, builder, kind, array, vector, origin, offset) for offset in offsets]

        rows = [builder.load(pointer, align=4) for pointer in pointers(source, *values[:3])]
        half = LANES // 2
        zips = [[begin + k // 2 + k % 2 * LANES for k in range(LANES)] for begin in (0, half)]
        for _round in range(half.bit_length()):  # log2(LANES) perfect shuffles make a transpose.
            rows = [_shuffle(builder, rows[k], rows[k + half], picks) for k in range(half) for picks in zips]
        for row, pointer in zip(rows, pointers(target, *values[3:]), strict=True):
            builder.store(row, pointer, align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit


@_primitive
def copy_floats(_: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy `count` float32 values between two pointers."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        cgutils.raw_memcpy(builder, *values, 4)

    return types.void(target, source, types.intp), emit
