"""Reading several columns of a matrix as one gene."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np
from scipy import sparse

from countclass._data import Block, Counts, CountSource

Result = TypeVar("Result")


class _SummedSource(CountSource):
    """Counts in which further columns of the matrix are added to the chosen ones as they are read."""

    #: Columns of the matrix, and the column that each is added to.
    further: np.ndarray
    added_to: np.ndarray

    def _map(
        self,
        function: Callable[[Block, slice], Result],
        convert: Callable[..., Counts],
        n_jobs: int | None,
        description: str,
    ) -> Iterator[Result]:
        position = np.full(self._matrix.shape[1], -1)
        position[self.columns[self.present]] = np.flatnonzero(self.present)
        targets = position[self.added_to]
        apart = CountSource(self._matrix)
        apart.rows, apart.columns = self.rows, np.append(self.columns, self.further[targets >= 0])
        destination = np.append(np.arange(self.shape[1]), targets[targets >= 0]).astype(np.int32)
        return apart.map(partial(_on_sums, function, destination, self.shape[1]), n_jobs, description)


def _on_sums(
    function: Callable[[Block, slice], Result], destination: np.ndarray, width: int, block: Block, rows: slice
) -> Result:
    summed = sparse.csr_array((block.data, destination[block.indices], block.indptr), (block.shape[0], width))
    summed.sum_duplicates()
    return function(summed, rows)


def first_columns(gene_of: np.ndarray, n_genes: int) -> np.ndarray:
    """Return each gene's first column, or -1, given each column's gene, or -1."""
    columns = np.full(n_genes + 1, len(gene_of))
    np.minimum.at(columns, gene_of, np.arange(len(gene_of)))
    return np.where(columns < len(gene_of), columns, -1)[:-1]


def by_gene(source: CountSource, gene_of: np.ndarray, n_genes: int) -> CountSource:
    """Return the counts with a column for each gene: the sum of the columns that `gene_of` gives to it."""
    columns = first_columns(gene_of, n_genes)
    further = np.flatnonzero((gene_of >= 0) & (columns[gene_of] != np.arange(len(gene_of))))
    if not len(further):
        return source.subset(columns=columns)
    summed = _SummedSource(source._matrix)
    summed.rows, summed.columns = source.rows, source.subset(columns=columns).columns
    summed.further, summed.added_to = source.columns[further], summed.columns[gene_of[further]]
    return summed
