"""Counts in memory, sparse or dense, and what is done to both in the same way.

Kernels take a `Layout` and find columns with `column_at`, so one loop serves both and vectorises on dense rows.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from countclass._data._blocks import Block, column_at, destinations, select, to_block
from countclass._data._compile import kernel
from countclass._data._product import Table

_STRETCH = 4096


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
    """Like `to_block`, but what is dense stays so."""
    if isinstance(raw, np.ndarray) and columns.min(initial=0) >= 0:
        chosen = raw if len(rows) == len(raw) else raw[rows]
        is_whole = np.array_equal(columns, np.arange(raw.shape[1]))
        with np.errstate(over="ignore"):
            dense = Dense.of(chosen if is_whole else chosen.take(columns, axis=1))
        # As bits, negative numbers and NaN are all above infinity.
        if dense.array.view(np.uint32).max(initial=0) < np.float32(np.inf).view(np.uint32):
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


@kernel
def _add_products(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    weights: np.ndarray,
    exponent: int,
    out: np.ndarray,
) -> None:
    # A stretch of the weights stays in the cache while all rows go by.
    stretch = _STRETCH if columns is None else weights.shape[1]
    for start in range(0, weights.shape[1], stretch):
        for row in range(len(firsts)):
            x = values[firsts[row] : lasts[row]][start : start + stretch]
            for k in range(len(weights)):
                weight, total = weights[k, start:], 0.0
                for j in range(len(x)):
                    value = np.float64(x[j]) if exponent else 1.0 * (x[j] > 0)
                    total += value * weight[column_at(columns, firsts[row], j)]
                out[row, k] += total


def weighted_totals(counts: Counts, weights: np.ndarray, *, exponent: int = 1) -> np.ndarray:
    """Return `counts @ weights.T`, for one weight per gene or several rows of them. Non-zeros are raised to 0 or 1."""
    if weights.ndim > 1 and len(weights) > 2 and not isinstance(counts, Dense):
        return Table(weights.T).times(counts, exponent=exponent)
    out = np.zeros((counts.shape[0], len(np.atleast_2d(weights))))
    _add_products(*layout(counts), np.ascontiguousarray(np.atleast_2d(weights), float), exponent, out)
    return out if weights.ndim > 1 else out[:, 0]


@kernel
def _describe_rows(values: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(firsts)):
        x, total, squares, detected = values[firsts[row] : lasts[row]], 0.0, 0.0, 0.0
        for j in range(len(x)):
            value = np.float64(x[j])
            total, squares, detected = total + value, squares + value * value, detected + (1.0 if value > 0 else 0.0)
        out[0, row], out[1, row], out[2, row] = total, squares, detected


class Survey(NamedTuple):
    """Per sample: total count, sum of squared counts, and number of genes seen."""

    totals: np.ndarray
    squares: np.ndarray
    detected: np.ndarray

    @classmethod
    def of(cls, counts: Counts) -> "Survey":
        """Read the counts once."""
        (values, _, firsts, lasts), sums = layout(counts), np.empty((3, counts.shape[0]))
        _describe_rows(values, firsts, lasts, sums)
        return cls(sums[0], sums[1], sums[2].astype(int))

    def order(self, labels: np.ndarray) -> np.ndarray:
        """Sort samples by class and content, so that folds and subsamples do not depend on the input's order."""
        return np.lexsort((self.squares, self.totals, labels))


@kernel
def _add_rows(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    group: np.ndarray,
    weight: np.ndarray,
    exponent: int,
    sums: np.ndarray,
) -> None:
    for row in range(len(group)):
        x, target, factor = values[firsts[row] : lasts[row]], sums[group[row]], weight[row]
        for j in range(len(x)):
            value = np.float64(x[j])
            value = value if exponent == 1 else value * value if exponent == 2 else 1.0 * (value > 0)
            target[column_at(columns, firsts[row], j)] += factor * value


def grouped_sums(
    counts: Counts, group: np.ndarray, n_groups: int, weight: np.ndarray | None = None, *, exponent: int = 1
) -> np.ndarray:
    """Sum rows, each times its `weight`, by group into groups x genes. Non-zeros are raised to 0, 1 or 2."""
    sums, weight = np.zeros((n_groups, counts.shape[1])), np.ones(len(group)) if weight is None else weight
    _add_rows(*layout(counts), group.astype(np.int64), np.ascontiguousarray(weight, float), exponent, sums)
    return sums


@kernel
def _add_tally(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    group: np.ndarray,
    weight: np.ndarray,
    totals: np.ndarray,
    detected: np.ndarray,
    weighted: np.ndarray,
) -> None:
    for row in range(len(group)):
        x, of_group, factor = values[firsts[row] : lasts[row]], totals[group[row]], weight[row]
        for j in range(len(x)):
            gene = column_at(columns, firsts[row], j)
            of_group[gene] += x[j]
            detected[gene] += x[j] > 0
            weighted[gene] += factor * x[j]


def tally(counts: Counts, group: np.ndarray, n_groups: int, weight: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return `grouped_sums`, and for each gene its number of non-zeros and its sum with a `weight` per row."""
    sums = np.zeros((n_groups, counts.shape[1])), np.zeros(counts.shape[1]), np.zeros(counts.shape[1])
    _add_tally(*layout(counts), group.astype(np.int64), weight, *sums)
    return sums


def class_averages(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Average the rows of an array by class code, into classes x columns of the same precision."""
    values, sizes = np.asarray(values, np.result_type(values, np.float32)), np.bincount(labels)
    sums = np.zeros((len(sizes), values.shape[1]))
    firsts = np.arange(len(values), dtype=np.int64) * values.shape[1]
    _add_rows(
        values.ravel(), None, firsts, firsts + values.shape[1], labels.astype(np.int64), np.ones(len(labels)), 1, sums
    )
    return (sums / np.maximum(sizes, 1)[:, None]).astype(values.dtype)
