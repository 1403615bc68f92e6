"""Counts in memory, sparse or dense, and choosing their rows and columns.

Kernels take a `Layout` and find columns with `column_at`, so one loop serves both and vectorises on dense rows.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from countclass._data._blocks import Block, column_at, destinations, select, to_block
from countclass._data._compile import kernel


@dataclass(frozen=True, eq=False)
class Dense:
    """Some rows of an array in single precision, which holds whole numbers up to 16 million exactly."""

    array: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, array: np.ndarray) -> "Dense":
        """Return all rows."""
        return cls(np.ascontiguousarray(array, np.float32), np.arange(len(array)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.array.shape[1]


Counts: TypeAlias = Block | Dense
Same = TypeVar("Same", bound=Counts)


class Layout(NamedTuple):
    """Row i has `values[firsts[i] : lasts[i]]`. Dense rows have no `columns`, and hold their zeros."""

    values: np.ndarray
    columns: np.ndarray | None
    firsts: np.ndarray
    lasts: np.ndarray

    @property
    def n_values(self) -> int:
        return int((self.lasts - self.firsts).sum())


def layout(counts: Counts) -> Layout:
    """Return the counts as kernels take them."""
    if isinstance(counts, Dense):
        firsts = counts.rows.astype(np.int64) * counts.shape[1]
        return Layout(counts.array.ravel(), None, firsts, firsts + counts.shape[1])
    starts = counts.indptr.astype(np.int64)
    return Layout(counts.data, counts.indices, starts[:-1], starts[1:])


def to_counts(raw: Any, rows: np.ndarray, columns: np.ndarray, first_row: int) -> Counts:
    """Like `to_block`, but what is dense stays so, unless single precision would lose a count."""
    if isinstance(raw, np.ndarray) and columns.min(initial=0) >= 0:
        chosen = raw if len(rows) == len(raw) else raw[rows]
        chosen = chosen if np.array_equal(columns, np.arange(raw.shape[1])) else chosen.take(columns, axis=1)
        with np.errstate(over="ignore"):
            dense = Dense.of(chosen)
        # As bits, negative numbers and NaN are all above infinity.
        are_counts = dense.array.view(np.uint32).max(initial=0) < np.float32(np.inf).view(np.uint32)
        may_vanish = raw.dtype.kind not in "biu" and raw.dtype != np.float32
        if are_counts and not (may_vanish and np.count_nonzero(dense.array > 0) < np.count_nonzero(chosen > 0)):
            return dense
    return to_block(raw, rows, columns, first_row)


def as_block(counts: Counts) -> Block:
    """Return the non-zeros."""
    if not isinstance(counts, Dense):
        return counts
    return select(*layout(counts), np.arange(counts.shape[1], dtype=np.int32), counts.shape[1])


def as_dense(counts: Counts) -> Dense:
    """Return the counts with their zeros."""
    return counts if isinstance(counts, Dense) else Dense.of(counts.astype(np.float32).toarray())


def take_rows(counts: Same, rows: np.ndarray) -> Same:
    """Return the rows at these positions. Dense ones are not copied."""
    if isinstance(counts, Dense):
        return Dense(counts.array, counts.rows[rows])  # type: ignore[return-value]
    return counts[rows]  # type: ignore[index]


@kernel
def _pick(values: np.ndarray, firsts: np.ndarray, columns: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(firsts)):
        own, target = values[firsts[row] :], out[row]
        for j in range(len(columns)):
            target[places[j]] = own[columns[j]]


@kernel
def _spread(
    values: np.ndarray,
    columns: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    places: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each non-zero to its place, counted from 1: those of unwanted columns land in a spare first one."""
    for row in range(len(firsts)):
        x, target = values[firsts[row] : lasts[row]], out[row]
        for j in range(len(x)):
            scratch[places[column_at(columns, firsts[row], j)]] = x[j]
        for j in range(len(target)):
            target[j], scratch[j + 1] = scratch[j + 1], 0


def dense_columns(counts: Counts, columns: np.ndarray, dtype: type = float) -> np.ndarray:
    """Return the columns at these distinct positions as an array, with an empty one for -1."""
    rows, shape = layout(counts), (counts.shape[0], len(columns))
    out: np.ndarray = (np.zeros if (columns < 0).any() else np.empty)(shape, dtype)
    if isinstance(counts, Dense):
        # In ascending order, memory is read ahead.
        places = np.argsort(columns)[(columns < 0).sum() :].astype(np.uint32)
        _pick(rows.values, rows.firsts, columns[places].astype(np.uint32), places, out)
    else:
        places = (destinations(columns, counts.shape[1]) + 1).view(np.uint32)
        _spread(rows.values, counts.indices, rows.firsts, rows.lasts, places, np.zeros(shape[1] + 1, dtype), out)
    return out


def take_columns(counts: Same, columns: np.ndarray) -> Same:
    """Return the columns at these distinct positions, with an empty one for -1."""
    if isinstance(counts, Dense):
        return Dense.of(dense_columns(counts, columns, np.float32))  # type: ignore[return-value]
    return select(*layout(counts), destinations(columns, counts.shape[1]), len(columns))
