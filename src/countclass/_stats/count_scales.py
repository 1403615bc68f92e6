"""Counts over their size factors, on a plain, logarithmic or variance-stabilised scale."""

from typing import Any

import numpy as np

from countclass._data import Batch, Block, column_at, kernel, layout, with_values
from countclass._stats.fastmath import ONE, log, log1p

#: What becomes of q, a count over its size factor: q itself, log(1 + q), or asinh √(φq) for a dispersion φ per gene.
PLAIN, LOGGED, STABILISED = range(3)
NO_DISPERSION = np.zeros(0)


@kernel
def transform_row(
    x: np.ndarray, columns: Any, first: int, size: float, kind: int, dispersion: np.ndarray, out: np.ndarray
) -> None:
    """Work in the precision of `out`."""
    inverse_size = out.dtype.type(1 / size)
    if kind == PLAIN:
        for j in range(len(x)):
            out[j] = x[j] * inverse_size
    elif kind == LOGGED:
        for j in range(len(x)):
            out[j] = log1p(out.dtype.type(x[j]) * inverse_size)
    else:
        for j in range(len(x)):
            out[j] = dispersion[column_at(columns, first, j)]
        for j in range(len(x)):
            scaled = out[j] * out.dtype.type(x[j]) * inverse_size
            out[j] = log(np.sqrt(scaled) + np.sqrt(scaled + ONE))


@kernel
def _transform(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    size: np.ndarray,
    kind: int,
    dispersion: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(size)):
        x, own = values[firsts[row] : lasts[row]], out[row]
        transform_row(x, columns, firsts[row], size[row], kind, dispersion, scratch)
        for j in range(len(x)):
            own[column_at(columns, firsts[row], j)] = scratch[j]


@kernel
def _transform_non_zeros(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    size: np.ndarray,
    kind: int,
    dispersion: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(size)):
        first, last = starts[row], starts[row + 1]
        transform_row(values[first:last], columns, first, size[row], kind, dispersion, out[first:last])


def transformed_non_zeros(batch: Batch, kind: int = LOGGED, dispersion: np.ndarray = NO_DISPERSION) -> Block:
    """Return the transformed counts, as sparse as they are."""
    counts, values = batch.counts, np.empty(batch.counts.nnz)
    _transform_non_zeros(
        counts.data, counts.indices, counts.indptr.astype(np.int64), batch.size, kind, dispersion, values
    )
    return with_values(counts, values)


def transformed(
    batch: Batch, kind: int = LOGGED, dispersion: np.ndarray = NO_DISPERSION, dtype: type = float
) -> np.ndarray:
    """Return the transformed counts, samples x genes."""
    values: np.ndarray = np.zeros(batch.stored.shape, dtype)
    _transform(*layout(batch.stored), batch.size, kind, dispersion, np.empty(batch.n_genes, dtype), values)
    return values
