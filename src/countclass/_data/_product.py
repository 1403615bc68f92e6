"""The product of sparse rows and a tall, narrow table: most of what classifying a cell costs."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from countclass._data._blocks import Block
from countclass._data._compile import kernel

_LANES = 8


def _row_adder(lanes: int) -> Any:
    """Return `add(values, columns, table, width, out)`: out[:lanes] = Σ values[j] · table[width · columns[j]:][:lanes].

    The sum stays in vector registers. numba vectorises only long loops, and SciPy's product takes four times as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, columns, table, out = (
            context.make_array(signature.args[place])(context, builder, arguments[place]) for place in (0, 1, 2, 4)
        )
        vector, first_lane = ir.VectorType(ir.DoubleType(), lanes), ir.VectorType(ir.IntType(32), lanes)(None)
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, values.nitems) as loop:
            value, column = (builder.load(builder.gep(part.data, [loop.index])) for part in (values, columns))
            start = builder.gep(table.data, [builder.mul(builder.sext(column, arguments[3].type), arguments[3])])
            row = builder.load(builder.bitcast(start, vector.as_pointer()), align=8)
            factor = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            term = builder.fmul(row, builder.shuffle_vector(factor, factor, first_lane), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), align=8)
        return context.get_dummy_value()

    @intrinsic
    def add(typing_context: Any, values: Any, columns: Any, table: Any, width: Any, out: Any) -> Any:
        return types.void(values, columns, table, types.int64, out), generate

    return add


_add_narrow, _add_wide = _row_adder(_LANES), _row_adder(2 * _LANES)


@kernel
def _multiply(
    values: np.ndarray, are_ones: bool, columns: np.ndarray, starts: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    width = out.shape[1]
    for row in range(len(out)):
        own = columns[starts[row] : starts[row + 1]]
        x = values[: len(own)] if are_ones else values[starts[row] : starts[row + 1]]
        for first in range(0, width - _LANES, 2 * _LANES):
            _add_wide(x, own, table[first:], width, out[row, first:])
        if width % (2 * _LANES):
            _add_narrow(x, own, table[width - _LANES :], width, out[row, width - _LANES :])


class Table:
    """Genes x a few columns, laid out for `block @ table`: each row is padded to whole cache lines."""

    def __init__(self, values: np.ndarray, rows: np.ndarray | slice = slice(None), n_rows: int | None = None) -> None:
        """Hold `values` in some `rows` of `n_rows`, or in all."""
        self.shape = n_rows, n_columns = len(values) if n_rows is None else n_rows, values.shape[1]
        self.width = -(-n_columns // _LANES) * _LANES
        room = np.zeros(n_rows * self.width + _LANES)
        self.flat = room[-room.ctypes.data // 8 % _LANES :][: n_rows * self.width]
        self.flat.reshape(n_rows, self.width)[rows, :n_columns] = values

    def times(self, block: Block, *, exponent: int = 1) -> np.ndarray:
        """Return samples x columns, with the non-zeros raised to 0 or 1."""
        if block.shape[1] != self.shape[0]:
            raise ValueError(f"The block has {block.shape[1]} columns, and the table {self.shape[0]} rows.")
        out = np.empty((block.shape[0], self.width))
        values = (
            np.ascontiguousarray(block.data, np.float64) if exponent else np.ones(np.diff(block.indptr).max(initial=0))
        )
        columns = np.ascontiguousarray(block.indices, np.int32)
        _multiply(values, exponent == 0, columns, block.indptr.astype(np.int64), self.flat, out)
        return out[:, : self.shape[1]]
