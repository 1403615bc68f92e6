"""Sums over the samples or the genes of sparse or dense counts, always in double precision."""

from typing import Any, NamedTuple

import numpy as np

from countclass._data._blocks import column_at
from countclass._data._compile import kernel
from countclass._data._counts import Counts, Dense, layout
from countclass._data._product import Table

_STRETCH = 4096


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
    starts = np.arange(len(values) + 1, dtype=np.int64) * values.shape[1]
    _add_rows(values.ravel(), None, starts[:-1], starts[1:], labels.astype(np.int64), np.ones(len(labels)), 1, sums)
    return (sums / np.maximum(sizes, 1)[:, None]).astype(values.dtype)
