"""The block iterator."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from countclass._data._blocks import Block, to_block
from countclass._data._compile import kernel
from countclass._data._counts import Counts, Dense, as_dense, to_counts
from countclass._data._parallel import progress, thread_map
from countclass._data._sums import Survey

Result = TypeVar("Result")

_VALUES_PER_BLOCK = 2**20
_MAX_ROWS_PER_BLOCK = 2**13
_DASK_CHUNKS_PER_WAVE = 32
_HELD_VALUES = 60_000_000
MAX_LOADED_VALUES = 10**9


def _is_dask(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__") and hasattr(matrix, "chunks")


def is_lazy(matrix: Any) -> bool:
    """Tell whether a matrix lives on disk or in Dask, where `numpy.asarray` would load all of it."""
    if isinstance(matrix, np.ndarray) or sparse.issparse(matrix):
        return False
    return _is_dask(matrix) or type(matrix).__module__.split(".")[0] in {"h5py", "zarr", "anndata"}


@kernel
def _scatter(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    new_values: np.ndarray,
    new_columns: np.ndarray,
) -> None:
    for row in range(len(places)):
        shift = places[row] - starts[row]
        for entry in range(starts[row], starts[row + 1]):
            new_values[np.uint64(entry + shift)] = values[np.uint64(entry)]
            new_columns[np.uint64(entry + shift)] = columns[np.uint64(entry)]


class _Span(NamedTuple):
    """A range of the stored matrix, the rows wanted from it, and where they sit among all wanted rows."""

    start: int
    stop: int
    rows: np.ndarray
    position: slice


def _apply(
    function: Callable[[Any, slice], Result], convert: Callable[..., Counts], columns: np.ndarray, raw: Any, span: _Span
) -> Result:
    return function(convert(raw, span.rows, columns, span.start), span.position)


class CountSource:
    """Chosen rows and columns of a count matrix in any container, read as checked blocks of rows.

    Nothing is read until it is asked for, and the matrix is never changed.
    """

    def __init__(self, matrix: Any) -> None:
        if getattr(matrix, "format", None) == "csc" and is_lazy(matrix) and not _is_dask(matrix):
            _check_loadable(_stored_values(matrix), "A CSC matrix on disk cannot be read by rows. Save it as CSR")
            matrix = matrix.to_memory()
        self._matrix = matrix.tocsr() if sparse.issparse(matrix) else matrix
        self.rows: np.ndarray = np.arange(matrix.shape[0])
        self.columns: np.ndarray = np.arange(matrix.shape[1])
        self._survey: Survey | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and genes."""
        return len(self.rows), len(self.columns)

    @property
    def present(self) -> np.ndarray:
        """Which genes were measured. The others read as zero."""
        return self.columns >= 0

    @property
    def is_dense_array(self) -> bool:
        """Whether the matrix is a dense array in memory."""
        return isinstance(self._matrix, np.ndarray)

    def subset(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> "CountSource":
        """Choose `rows` (a mask, or ascending positions) and `columns` (distinct positions, -1 for a missing gene)."""
        chosen = copy(self)
        if rows is not None:
            chosen.rows = self.rows[rows]
            if (np.diff(chosen.rows) < 0).any():
                raise ValueError("Rows must be chosen in ascending order.")
            chosen._survey = self._survey and Survey(*(part[rows] for part in self._survey))
        if columns is not None and not np.array_equal(columns, np.arange(len(self.columns))):
            chosen._survey = None
            chosen.columns = np.where(columns >= 0, self.columns[columns], -1)
        return chosen

    def map(
        self, function: Callable[[Block, slice], Result], n_jobs: int | None = 1, description: str = "Reading"
    ) -> Iterator[Result]:
        """Yield `function(block, its rows' positions)` in row order. With Dask it runs on the workers."""
        return self._map(function, to_block, n_jobs, description)

    def map_as_stored(
        self, function: Callable[[Counts, slice], Result], n_jobs: int | None = 1, description: str = "Reading"
    ) -> Iterator[Result]:
        """Like `map`, for a function that takes dense counts too."""
        return self._map(function, to_counts, n_jobs, description)

    def _map(
        self,
        function: Callable[[Any, slice], Result],
        convert: Callable[..., Counts],
        n_jobs: int | None,
        description: str,
    ) -> Iterator[Result]:
        task = partial(_apply, function, convert, self.columns)
        spans = self._spans()
        if _is_dask(self._matrix):
            return progress(self._map_on_workers(task, spans), len(spans), description)
        return thread_map(lambda span: task(self._slice(span.start, span.stop), span), spans, n_jobs, description)

    def load(self, n_jobs: int | None = 1) -> Block:
        """Return everything as one block."""
        blocks, loaded = [], 0
        for block in self.map(lambda block, _: block, n_jobs):
            loaded += block.nnz
            _check_loadable(loaded, "This step needs its counts in memory. Use fewer samples or genes")
            blocks.append(block)
        if not blocks:
            return sparse.csr_array(self.shape)
        return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")

    def load_rows(self, rows: np.ndarray, n_jobs: int | None = 1) -> Block:
        """Return the rows at these distinct positions, in this order, with no second copy on the way."""
        places, starts = np.argsort(rows), np.append(0, np.cumsum(self.survey(n_jobs).detected[rows]))
        values, columns = np.empty(starts[-1]), np.empty(starts[-1], np.int32)
        for block, position in self.subset(rows[places]).map(lambda *both: both, n_jobs):
            _scatter(block.data, block.indices, block.indptr, starts[places[position]], values, columns)
        return sparse.csr_array((values, columns, starts.astype(np.int32)), shape=(len(rows), self.shape[1]))

    def load_dense_rows(self, rows: np.ndarray, n_jobs: int | None = 1) -> Dense:
        """Return the rows at these distinct positions, in this order."""
        ascending, array = np.sort(rows), np.empty((len(rows), self.shape[1]), np.float32)
        for counts, position in self.subset(ascending).map_as_stored(lambda own, at: (as_dense(own), at), n_jobs):
            array[position] = counts.array
        return Dense(array, np.searchsorted(ascending, rows))

    def held(self, n_jobs: int | None = 1) -> "CountSource":
        """Return the same counts in memory, if they are not there and have few enough non-zeros."""
        is_wanted = is_lazy(self._matrix) and self.survey(n_jobs).detected.sum() <= _HELD_VALUES
        return self.alone(n_jobs) if is_wanted else self

    def alone(self, n_jobs: int | None = 1) -> "CountSource":
        """Return the same counts in memory, without the rest of the matrix."""
        if self.shape == self._matrix.shape and not is_lazy(self._matrix):
            return self
        source = CountSource(self.load_rows(np.arange(self.shape[0]), n_jobs))
        source._survey = self._survey
        return source

    def survey(self, n_jobs: int | None = 1) -> Survey:
        """Read every sample, which also checks every count. That happens once, for subsets of the rows too."""
        if self._survey is None:
            nothing = Survey(np.zeros(0), np.zeros(0), np.zeros(0, int))
            parts = self.map_as_stored(lambda counts, _: Survey.of(counts), n_jobs)
            self._survey = Survey(*map(np.concatenate, zip(nothing, *parts, strict=True)))
        return self._survey

    def row_totals(self, n_jobs: int | None = 1) -> np.ndarray:
        """Return each sample's total count."""
        return self.survey(n_jobs).totals

    def peek(self, n_rows: int) -> np.ndarray:
        """Return the first chosen rows as they are stored, unchecked, with all of the matrix's columns."""
        rows = self.rows[:n_rows]
        rows = rows[rows < rows[0] + _MAX_ROWS_PER_BLOCK // 8]
        raw = self._slice(int(rows[0]), int(rows[-1]) + 1)
        raw = raw.compute() if _is_dask(raw) else raw
        wanted = raw.tocsr()[rows - rows[0]].toarray() if sparse.issparse(raw) else np.asarray(raw)[rows - rows[0]]
        return wanted.astype(np.float64)

    def _spans(self) -> list[_Span]:
        n_rows = self._matrix.shape[0]
        if _is_dask(self._matrix):
            edges = np.cumsum((0, *self._matrix.chunks[0]))
        else:
            step = int(
                np.clip(_VALUES_PER_BLOCK * n_rows // (_stored_values(self._matrix) + 1), 1, _MAX_ROWS_PER_BLOCK)
            )
            edges = np.append(np.arange(0, n_rows, step), n_rows)
        cuts = np.searchsorted(self.rows, edges)
        return [
            _Span(int(start), int(stop), self.rows[first:last] - start, slice(int(first), int(last)))
            for (start, stop), (first, last) in zip(pairwise(edges), pairwise(cuts), strict=True)
            if last > first
        ]

    def _slice(self, start: int, stop: int) -> Any:
        matrix = self._matrix
        if not sparse.issparse(matrix):
            return matrix[start:stop]
        # SciPy would copy these views, in slicing and in its constructor alike.
        first, last = matrix.indptr[start], matrix.indptr[stop]
        view = sparse.csr_array((stop - start, matrix.shape[1]))
        view.data, view.indices = matrix.data[first:last], matrix.indices[first:last]
        view.indptr = matrix.indptr[start : stop + 1] - first
        return view

    def _map_on_workers(self, task: Callable[[Any, _Span], Result], spans: list[_Span]) -> Iterator[Result]:
        import dask

        chunks = self._matrix.rechunk({1: -1}).to_delayed()[:, 0]
        edges = np.cumsum(self._matrix.chunks[0])
        shared = dask.delayed(task, traverse=False, pure=False)
        # In waves, so that results are reduced as they arrive instead of piling up.
        for first in range(0, len(spans), _DASK_CHUNKS_PER_WAVE):
            yield from dask.compute(
                *(
                    shared(chunks[np.searchsorted(edges, span.start, side="right")], span)
                    for span in spans[first : first + _DASK_CHUNKS_PER_WAVE]
                )
            )


def _stored_values(matrix: Any) -> int:
    if sparse.issparse(matrix):
        return matrix.nnz
    if hasattr(matrix, "group"):  # anndata's sparse matrix on disk
        return matrix.group["data"].shape[0]
    return matrix.shape[0] * matrix.shape[1]


def _check_loadable(n_values: int, advice: str) -> None:
    if n_values > MAX_LOADED_VALUES:
        raise ValueError(f"{advice}: it has over {MAX_LOADED_VALUES:,} non-zero values, the most that are loaded.")
