"""The principal components of a query's own counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from countclass._data import Block, Table, grouped_sums, row_slices, row_sums, take_columns, with_values

_GENES, _COMPONENTS = 1000, 30


def _logs(counts: Block, totals: np.ndarray, depth: float) -> Block:
    return with_values(counts, np.log1p(counts.data * np.repeat(depth / (totals + 1e-300), np.diff(counts.indptr))))


def _of_unit_length(logs: Block) -> Block:
    """Scale each cell so that it has length 1 once centred, which takes most of its depth out."""
    squares = row_sums(logs, logs.data**2) - row_sums(logs) ** 2 / logs.shape[1]
    return with_values(logs, logs.data / np.repeat(np.sqrt(np.maximum(squares, 1e-12)), np.diff(logs.indptr)))


@dataclass(frozen=True, eq=False)
class Embedding:
    """A projection of the log counts of the most variable genes."""

    depth: float
    genes: np.ndarray
    #: Genes x components, and the mean cell's place.
    axes: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, counts: Block) -> Self:
        """Learn from some cells that are not empty."""
        n_cells, totals = counts.shape[0], row_sums(counts)
        depth = float(np.median(totals))
        logs = _logs(counts, totals, depth)
        sums, squares = (grouped_sums(logs, np.zeros(n_cells, int), 1, exponent=power)[0] for power in (1, 2))
        genes = np.argsort(sums**2 / n_cells - squares, kind="stable")[:_GENES]
        features, products = _of_unit_length(take_columns(logs, genes)), np.zeros((len(genes), len(genes)))
        for rows in row_slices(n_cells, len(genes)):
            values = features[rows].toarray()
            values -= values.mean(axis=1, keepdims=True)
            products += values.T @ values
        mean = features.mean(axis=0)
        mean -= mean.mean()
        number = max(min(_COMPONENTS, len(genes) - 1, n_cells - 1), 1)
        last = len(genes) - number, len(genes) - 1
        axes = eigh(products - n_cells * np.outer(mean, mean), subset_by_index=last)[1][:, ::-1]
        # Axes that sum to 0 centre each cell, so its counts can stay sparse.
        axes = (axes - axes.mean(axis=0)) * np.where((axes**3).sum(axis=0) < 0, -1, 1)
        return cls(depth, genes, axes, mean @ axes)

    def __call__(self, counts: Block) -> np.ndarray:
        """Return cells x components."""
        logs = _logs(take_columns(counts, self.genes), row_sums(counts), self.depth)
        return (Table(self.axes).times(_of_unit_length(logs)) - self.centre).astype(np.float32)
