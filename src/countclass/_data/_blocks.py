"""Sparse blocks of counts, into which any container is read."""

from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from countclass._data._compile import kernel, scalar

#: Samples x genes, float64, finite and positive, with no stored zeros or duplicates. Columns may be unsorted.
Block: TypeAlias = sparse.csr_array

_DENSE_VALUES = 2**20
_COMPILED_TYPES = (np.float32, np.int32, np.int64)


class InvalidCountError(ValueError):
    """A negative, NaN or infinite value, with its position in the user's matrix."""

    def __init__(self, value: float, row: int, column: int) -> None:
        super().__init__(value, row, column)
        self.value, self.row, self.column = value, row, column

    def __str__(self) -> str:
        # scikit-learn's checks look for these words.
        kind = "Negative values in data" if self.value < 0 else "NaN or infinity in data"
        return f"{kind}: row {self.row}, column {self.column} holds {self.value}. Counts are finite and not negative."


@scalar
def column_at(columns: Any, first: int, j: int) -> np.uint64:
    """Return the column of value `j` of the row that starts at `first`. Dense rows have None for `columns`."""
    if columns is None:
        return np.uint64(j)
    return np.uint64(np.uint32(columns[np.uint64(first + j)]))


@kernel
def _gather(
    values: np.ndarray,
    columns: Any,
    starts: np.ndarray,
    stops: np.ndarray,
    destination: np.ndarray,
    new_values: np.ndarray,
    new_columns: np.ndarray,
    new_starts: np.ndarray,
) -> None:
    """Copy the non-zeros of some rows to their destination columns."""
    filled = np.uint64(0)
    for row in range(len(starts)):
        x = values[starts[row] : stops[row]]
        for j in range(len(x)):
            value, target = x[j], destination[column_at(columns, starts[row], j)]
            new_values[filled], new_columns[filled] = value, target
            filled += np.uint64((target >= 0) & (value != 0))
        new_starts[row + 1] = filled


def select(
    values: np.ndarray,
    columns: np.ndarray | None,
    firsts: np.ndarray,
    lasts: np.ndarray,
    destination: np.ndarray,
    width: int,
) -> Block:
    """Return the non-zeros of a `Layout` at their `destinations`."""
    room = int((lasts - firsts).sum()) + 1
    new_values, new_columns = np.empty(room), np.empty(room, np.int32)
    new_starts = np.zeros(len(firsts) + 1, np.int32)
    values = np.ascontiguousarray(values, values.dtype if values.dtype in _COMPILED_TYPES else np.float64)
    columns = None if columns is None else np.ascontiguousarray(columns, np.int32)
    _gather(values, columns, firsts, lasts, destination, new_values, new_columns, new_starts)
    filled = new_starts[-1]
    return sparse.csr_array((new_values[:filled], new_columns[:filled], new_starts), shape=(len(firsts), width))


def destinations(columns: np.ndarray, n_source_columns: int) -> np.ndarray:
    """Return each source column's position among `columns`, or -1."""
    destination = np.full(n_source_columns + 1, -1, np.int32)
    destination[columns] = np.arange(len(columns))
    return destination[:-1]


def _is_block_already(raw: Any, rows: np.ndarray, columns: np.ndarray) -> bool:
    in_order = all((chosen == np.arange(len(chosen))).all() for chosen in (rows, columns))
    return in_order and raw.nnz > 0 and raw.data.min() > 0 and raw.data.max() < np.inf and raw.has_canonical_format


def to_block(raw: Any, rows: np.ndarray, columns: np.ndarray, first_row: int) -> Block:
    """Check and convert `rows` and `columns` (-1 for an empty one) of a slice that starts at `first_row`."""
    if sparse.issparse(raw):
        raw = raw.tocsr()
        if raw.shape == (len(rows), len(columns)) and _is_block_already(raw, rows, columns):
            copies = raw.data.astype(np.float64), raw.indices.astype(np.int32), raw.indptr.astype(np.int32)
            return sparse.csr_array(copies, shape=raw.shape)
        parts = raw.data, raw.indices, raw.indptr[rows].astype(np.int64), raw.indptr[rows + 1].astype(np.int64)
    else:
        raw = np.asarray(raw)
        firsts = np.arange(len(rows), dtype=np.int64) * raw.shape[1]
        parts = (raw if len(rows) == len(raw) else raw[rows]).ravel(), None, firsts, firsts + raw.shape[1]
    block = select(*parts, destinations(columns, raw.shape[1]), len(columns))
    if block.nnz and not (block.data.min() > 0 and block.data.max() < np.inf):
        entry = int(np.argmin((block.data > 0) & np.isfinite(block.data)))
        row = rows[np.searchsorted(block.indptr, entry, side="right") - 1]
        raise InvalidCountError(float(block.data[entry]), int(first_row + row), int(columns[block.indices[entry]]))
    if sparse.issparse(raw) and not raw.has_canonical_format:
        block.sum_duplicates()
    return block


def with_values(block: Block, values: np.ndarray) -> Block:
    """Return a block with the same non-zero pattern and other values."""
    return sparse.csr_array((values, block.indices, block.indptr), shape=block.shape)


def row_sums(block: Block, values: np.ndarray | None = None) -> np.ndarray:
    """Sum each row of the block, or of `values` laid out like its non-zeros."""
    sums = np.zeros(block.shape[0])
    filled = np.diff(block.indptr) > 0
    sums[filled] = np.add.reduceat(block.data if values is None else values, block.indptr[:-1][filled])
    return sums


def class_averages(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Average the rows of a dense array by class code, into classes x columns."""
    sizes = np.bincount(labels)
    weights, starts = (1 / sizes[labels]).astype(values.dtype), np.arange(len(labels) + 1)
    return sparse.csc_array((weights, labels, starts), shape=(len(sizes), len(labels))) @ values


def row_slices(n_rows: int, values_per_row: int) -> list[slice]:
    """Split rows so that a dense array over each part stays small."""
    step = max(_DENSE_VALUES // max(values_per_row, 1), 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def add_up(parts: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Add up the blocks' tuples of statistics, position by position, as they arrive."""
    return reduce(lambda total, part: tuple(map(add, total, part)), parts)
