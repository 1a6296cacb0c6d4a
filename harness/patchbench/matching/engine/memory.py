"""Vectors in memory. An array of them is C-contiguous, of shape ``(..., LANES)``, and **no index is checked**.

Whatever takes an array takes a pointer too, which is cheaper to pass and to compile.
"""

from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from patchbench.arrays import Floats
from patchbench.matching.engine.vectors import INT32, LANES, SINGLE, VectorType, as_vector, primitive, shuffle

Pointer: TypeAlias = Any


def allocate(*shape: int, dtype: type = np.float32) -> Floats:
    """An uninitialised array of vectors, each of which starts a cache line."""
    size = LANES * np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray((*shape, LANES), dtype, memory, -memory.ctypes.data % 64)


@primitive
def at(_: Any, address: Any, dtype: Any) -> Any:
    """A pointer to the numbers at an address. Indexing it gives one of them, and `load` gives a vector."""
    kind = numba.types.CPointer(dtype.instance_type)
    return kind(types.intp, dtype), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(kind)
    )


@primitive
def aligned(_: Any, array: Any) -> Any:
    """The address of the first cache line that starts in an array."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = context.get_value_type(types.intp)
        address = builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, kind)
        return builder.and_(builder.add(address, kind(63)), kind(-64))

    return types.intp(array), emit


@primitive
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


@primitive
def load(_: Any, array: Any, index: Any, offset: Any = 0) -> Any:
    """The vector at `index` + `offset`. Keep what a loop changes in `offset`, and the rest is hoisted."""
    kind = VectorType(array.dtype)
    given = isinstance(offset, types.Integer)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        steps = values[1 : 2 + given]
        return builder.load(
            _pointer(context, builder, array, values[0], context.get_value_type(kind), *steps), align=4
        )

    return kind(array, types.intp, types.intp if given else numba.types.Omitted(0)), emit


@primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring a vector into the cache. The index may be out of range."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        vectors = _pointer(context, builder, array, values[0], context.get_value_type(SINGLE))
        address = builder.bitcast(builder.gep(vectors, values[1:]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, INT32(0), INT32(3), INT32(1)])

    return types.void(array, types.intp), emit


@primitive
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        vector = as_vector(context, builder, values[2], value, VectorType(array.dtype))
        builder.store(vector, _pointer(context, builder, array, values[0], vector.type, values[1]), align=4)

    return types.void(array, types.intp, value), emit


@primitive
def item(_: Any, array: Any, index: Any, offset: Any) -> Any:
    """``array.flat[index + offset]``, without the test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        element = context.get_data_type(array.dtype)
        return builder.load(_pointer(context, builder, array, values[0], element, *values[1:]))

    return array.dtype(array, types.intp, types.intp), emit


@primitive
def transpose(_: Any, source: Any, start: Any, step: Any, target: Any, first: Any, pitch: Any) -> Any:
    """Write the transpose of the vectors ``start + k * step`` of `source` at ``first + k * pitch``."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        def pointers(kind: Any, array: Any, origin: Any, stride: Any) -> list[Any]:
            vector = context.get_value_type(SINGLE)
            offsets = (builder.mul(stride, stride.type(k)) for k in range(LANES))
            return [_pointer(context, builder, kind, array, vector, origin, offset) for offset in offsets]

        rows = [builder.load(pointer, align=4) for pointer in pointers(source, *values[:3])]
        half = LANES // 2
        zips = [[begin + k // 2 + k % 2 * LANES for k in range(LANES)] for begin in (0, half)]
        for _round in range(half.bit_length()):  # log2(LANES) perfect shuffles make a transpose.
            rows = [shuffle(builder, rows[k], rows[k + half], picks) for k in range(half) for picks in zips]
        for row, pointer in zip(rows, pointers(target, *values[3:]), strict=True):
            builder.store(row, pointer, align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit


@primitive
def copy_floats(_: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy `count` float32 values between two pointers."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        cgutils.raw_memcpy(builder, *values, 4)

    return types.void(target, source, types.intp), emit
