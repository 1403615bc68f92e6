"""All training samples, read in blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from countclass._data._blocks import add_up
from countclass._data._cohort import Batch
from countclass._data._counts import Counts, as_dense
from countclass._data._source import CountSource
from countclass._data._subsample import choose_rows

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Population:
    """Every training sample that is not empty, prepared like the cohort, which may be only a part of them."""

    #: Already cut down to the cohort's columns.
    source: CountSource
    labels: np.ndarray
    design: np.ndarray
    #: Turns counts and their design into a batch.
    prepare: Callable[[Counts, np.ndarray], Batch]
    #: Whether the cohort is dense. Blocks follow it and not the container, which must not change a result.
    is_dense: bool
    n_jobs: int | None
    seed: int | None

    def take(self, rows: np.ndarray) -> Self:
        """Return the samples at these ascending positions."""
        return replace(self, source=self.source.subset(rows), labels=self.labels[rows], design=self.design[rows])

    def _sampled(self, limit: int) -> np.ndarray:
        return choose_rows(self.source, self.labels, limit, np.random.default_rng(self.seed), self.n_jobs)

    def at_most(self, limit: int) -> Self:
        """Return a stratified subsample."""
        return self.take(np.sort(self._sampled(limit)))

    def gather(self, function: Callable[[Batch], np.ndarray], limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `function`'s rows for a stratified subsample, in an order set by content, and their labels."""
        rows, gathered, done = self._sampled(limit), None, 0
        places = np.argsort(rows)
        for part in self.take(rows[places]).map(lambda batch, _: function(batch)):
            gathered = np.empty((len(rows), part.shape[1]), part.dtype) if gathered is None else gathered
            gathered[places[done : done + len(part)]], done = part, done + len(part)
        assert gathered is not None
        return gathered, self.labels[rows]

    def map(self, function: Callable[[Batch, np.ndarray], Result]) -> Iterator[Result]:
        """Yield `function(batch, its labels)` for each block of samples. With Dask it runs on the workers."""
        labels, design, prepare, is_dense = self.labels, self.design, self.prepare, self.is_dense

        def on_block(counts: Counts, rows: slice) -> Result:
            return function(prepare(as_dense(counts) if is_dense else counts, design[rows]), labels[rows])

        return (self.source.map_as_stored if is_dense else self.source.map)(on_block, self.n_jobs, "Fitting")

    def sum(self, function: Callable[[Batch, np.ndarray], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up the tuples of arrays that `function` gives for each block."""
        return add_up(self.map(function))
