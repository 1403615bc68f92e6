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
    """Copy the values of some rows to their destination columns, without the zeros of dense ones."""
    filled = np.uint64(0)
    for row in range(len(starts)):
        x = values[starts[row] : stops[row]]
        for j in range(len(x)):
            value, target = x[j], destination[column_at(columns, starts[row], j)]
            new_values[filled], new_columns[filled] = value, target
            filled += np.uint64((target >= 0) & (value != 0) if columns is None else target >= 0)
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


@kernel
def _has_duplicates(columns: np.ndarray, starts: np.ndarray, last_row: np.ndarray) -> bool:
    """Tell whether a row has a column twice. `last_row` is work space, filled with -1."""
    for row in range(len(starts) - 1):
        own, descents, repeats = columns[starts[row] : starts[row + 1]], 0, 0
        for j in range(len(own) - 1):
            descents += own[j + 1] <= own[j]
        for j in range(len(own) if descents else 0):
            repeats += last_row[np.uint32(own[j])] == row
            last_row[np.uint32(own[j])] = row
        if repeats:
            return True
    return False


def _are_counts(values: np.ndarray) -> bool:
    return len(values) == 0 or bool(values.min() > 0 and values.max() < np.inf)


def to_block(raw: Any, rows: np.ndarray, columns: np.ndarray, first_row: int) -> Block:
    """Check and convert `rows` and `columns` (-1 for an empty one) of a slice that starts at `first_row`."""
    if is_sparse := sparse.issparse(raw):
        raw = raw.tocsr()
        parts = raw.data, raw.indices, raw.indptr[rows].astype(np.int64), raw.indptr[rows + 1].astype(np.int64)
    else:
        raw = np.asarray(raw)
        firsts = np.arange(len(rows), dtype=np.int64) * raw.shape[1]
        parts = (raw if len(rows) == len(raw) else raw[rows]).ravel(), None, firsts, firsts + raw.shape[1]
    is_whole = is_sparse and len(rows) == raw.shape[0] and np.array_equal(columns, np.arange(raw.shape[1]))
    if is_whole and _are_counts(raw.data):
        copies = raw.data.astype(np.float64), raw.indices.astype(np.int32), raw.indptr.astype(np.int32)
        block = sparse.csr_array(copies, shape=raw.shape)
    elif not _are_counts((block := select(*parts, destinations(columns, raw.shape[1]), len(columns))).data):
        block.eliminate_zeros()
        _check(block, first_row + rows, columns)
    if is_sparse and _has_duplicates(block.indices, block.indptr, np.full(len(columns), -1, np.int32)):
        block.sum_duplicates()
    return block


def _check(block: Block, rows: np.ndarray, columns: np.ndarray) -> None:
    if not _are_counts(block.data):
        entry = int(np.argmin((block.data > 0) & np.isfinite(block.data)))
        row = rows[np.searchsorted(block.indptr, entry, side="right") - 1]
        raise InvalidCountError(float(block.data[entry]), int(row), int(columns[block.indices[entry]]))


def with_values(block: Block, values: np.ndarray) -> Block:
    """Return a block with the same non-zero pattern and other values."""
    return sparse.csr_array((values, block.indices, block.indptr), shape=block.shape)


def row_sums(block: Block, values: np.ndarray | None = None) -> np.ndarray:
    """Sum each row of the block, or of `values` laid out like its non-zeros."""
    sums = np.zeros(block.shape[0])
    filled = np.diff(block.indptr) > 0
    sums[filled] = np.add.reduceat(block.data if values is None else values, block.indptr[:-1][filled])
    return sums


def row_slices(n_rows: int, values_per_row: int) -> list[slice]:
    """Split rows so that a dense array over each part stays small."""
    step = max(_DENSE_VALUES // max(values_per_row, 1), 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def add_up(parts: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Add up the blocks' tuples of statistics, position by position, as they arrive."""
    return reduce(lambda total, part: tuple(map(add, total, part)), parts)
