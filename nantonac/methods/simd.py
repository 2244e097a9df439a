"""A SIMD vector type for numba kernels, with `+`, `-`, `*`, and for integers `min` and `max`.

numba vectorises only long loops, and the kernels have short ones. A scalar operand goes on the
left. Kernels call the intrinsics at the end of this file:

    row = load_row(array, i, ROW_BYTES)  # array[i] as one vector
    store_row(array, j, 0.5 * row)       # array[j] = 0.5 * array[i]
    sum_lanes(row * row)                 # array[i] @ array[i]

numba calls an intrinsic's `_define_*` function with the types of the arguments. That returns the
signature, and a function that emits LLVM instructions for the arguments' values. No intrinsic
checks bounds. An edit here does not invalidate cached kernels: delete the `*.nbi` files after one.
"""

import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

TILE_SIZE = 8


class _Vector(types.Type):
    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"nantonac.Vector({dtype}, {length})")


def _build_data_model(manager: Any, vector: _Vector) -> Any:
    llvm_type = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.length)
    return extending.models.PrimitiveModel(manager, vector, llvm_type)


def _build_pointer(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    """Return the address of row `arguments[1]` of the C-contiguous array `arguments[0]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = builder.mul(arguments[1], arguments[1].type(vector.length))
    pointer_type = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(data, [offset]), pointer_type)


def _define_load(typing_context: Any, array: Any, row: Any, row_bytes: Any) -> Any:
    """Load a row of a C-contiguous array whose rows have the constant size `row_bytes`."""
    if not isinstance(row_bytes, types.IntegerLiteral):
        return None
    vector = _Vector(array.dtype, 8 * row_bytes.literal_value // array.dtype.bitwidth)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_build_pointer(context, builder, signature, arguments, vector), align=4)

    return vector(array, types.intp, row_bytes), generate_code


def _define_store(typing_context: Any, array: Any, row: Any, vector: Any) -> Any:
    """Overwrite a row of a C-contiguous array whose rows have the length of `vector`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _build_pointer(context, builder, signature, arguments, vector)
        builder.store(arguments[2], pointer, align=4)

    return types.void(array, types.intp, vector), generate_code


def _define_sum(typing_context: Any, vector: Any) -> Any:
    """Sum the lanes of `vector`, in any order."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = context.get_value_type(vector.dtype)
        name = f"llvm.vector.reduce.fadd.v{vector.length}f{vector.dtype.bitwidth}"
        function_type = ir.FunctionType(scalar, [scalar, arguments[0].type])
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, [scalar(-0.0), arguments[0]], fastmath=["reassoc"])

    return vector.dtype(vector), generate_code


def _define_widen(typing_context: Any, vector: Any, array: Any) -> Any:
    """Sign-extend the lanes of `vector` to the dtype of `array`."""
    wide_vector = _Vector(array.dtype, vector.length)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(arguments[0], context.get_value_type(wide_vector))

    return wide_vector(vector, array), generate_code


def _build_transposition(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose a tile by swapping the off-diagonal quarters of its blocks of size 2, 4 and 8."""
    lanes, mask_type = range(TILE_SIZE), ir.VectorType(ir.IntType(32), TILE_SIZE)
    for step in (1, 2, 4):
        # A mask selects lanes from the concatenation of an upper row and the row `step` below it.
        upper_mask = mask_type([i - step + TILE_SIZE if i & step else i for i in lanes])
        lower_mask = mask_type([i + TILE_SIZE if i & step else i + step for i in lanes])
        vectors = [
            builder.shuffle_vector(vectors[k - step], vectors[k], lower_mask)
            if k & step
            else builder.shuffle_vector(vectors[k], vectors[k + step], upper_mask)
            for k in lanes
        ]
    return vectors


def _define_transpose(
    typing_context: Any, source: Any, source_rows: Any, target: Any, target_rows: Any, corner: Any
) -> Any:
    """Set target[target_rows[j], i] = source[source_rows[i], j] in the tile at `corner`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        i, j = cgutils.unpack_tuple(builder, arguments[4])
        pointer_type = context.get_value_type(_Vector(source.dtype, TILE_SIZE)).as_pointer()

        def list_pointers(argument: int, first_row: Any, column: Any) -> Iterator[Any]:
            """Yield the addresses of a tile's rows in the array `arguments[argument]`."""
            array, rows = (
                context.make_array(signature.args[k])(context, builder, arguments[k])
                for k in (argument, argument + 1)
            )
            for k in range(TILE_SIZE):
                row = builder.load(builder.gep(rows.data, [builder.add(first_row, i.type(k))]))
                start = builder.mul(row, builder.extract_value(array.shape, 1))
                pointer = builder.gep(array.data, [builder.add(start, column)])
                yield builder.bitcast(pointer, pointer_type)

        vectors = [builder.load(pointer, align=4) for pointer in list_pointers(0, i, j)]
        vectors = _build_transposition(builder, vectors)
        for vector, pointer in zip(vectors, list(list_pointers(2, j, i)), strict=True):
            builder.store(vector, pointer, align=4)

    return types.void(source, source_rows, target, target_rows, corner), generate_code


def _register_operator(function: Any, build_float: Any, build_integer: Any) -> None:
    """Compile the operator `function` on vectors, with an instruction builder for each dtype."""

    def infer_type(left, right):  # type: ignore[no-untyped-def]
        return right if isinstance(right, _Vector) and left in (right, right.dtype) else None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        if left.type != right.type:  # Broadcast the scalar to every lane.
            first_lane = builder.insert_element(right, left, ir.IntType(32)(0))
            mask = ir.VectorType(ir.IntType(32), right.type.count)(None)
            left = builder.shuffle_vector(first_lane, right, mask)
        if isinstance(signature.return_type.dtype, types.Integer):
            return build_integer(builder, left, right)
        return build_float(builder, left, right, flags=["contract"])

    register_typer: Any = extending.type_callable(function)
    register_typer(lambda context: infer_type)
    for left_type in (_Vector, types.Number):
        extending.lower_builtin(function, left_type, _Vector)(generate_code)


def _build_selection(comparison: str, builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_signed(comparison, left, right), left, right)


extending.register_model(_Vector)(_build_data_model)
_register_operator(operator.add, ir.IRBuilder.fadd, ir.IRBuilder.add)
_register_operator(operator.sub, ir.IRBuilder.fsub, ir.IRBuilder.sub)
_register_operator(operator.mul, ir.IRBuilder.fmul, ir.IRBuilder.mul)
_register_operator(min, None, partial(_build_selection, "<"))
_register_operator(max, None, partial(_build_selection, ">"))
load_row: Any = extending.intrinsic(prefer_literal=True)(_define_load)
store_row: Any = extending.intrinsic(_define_store)
sum_lanes: Any = extending.intrinsic(_define_sum)
widen_lanes: Any = extending.intrinsic(_define_widen)
transpose_tile: Any = extending.intrinsic(_define_transpose)
