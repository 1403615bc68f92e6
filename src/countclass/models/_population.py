"""All training samples, read in blocks, and the part of them that is held in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from countclass._matrix import Block, CountSource, add_up, row_sums, take_rows
from countclass._stats.cohort import Batch
from countclass._tuning import stratified_subsample
from countclass.models._fitted import Preparation

Result = TypeVar("Result")

_COHORT_VALUES = 30_000_000
_COHORT_SAMPLES_PER_CLASS = 30


class Survey(NamedTuple):
    """Per sample: total count, sum of squared counts, and number of genes seen."""

    totals: np.ndarray
    squares: np.ndarray
    detected: np.ndarray

    def order(self, labels: np.ndarray) -> np.ndarray:
        """Sort samples by class and content, so that folds and subsamples do not depend on the input's order."""
        return np.lexsort((self.squares, self.totals, labels))


def survey(source: CountSource, n_jobs: int | None) -> Survey:
    """Read every sample once, which also checks every count."""

    def of_block(block: Block, _: slice) -> Survey:
        return Survey(row_sums(block), row_sums(block, block.data**2), np.diff(block.indptr))

    return Survey(*map(np.concatenate, zip(*source.map(of_block, n_jobs), strict=True)))


def load_cohort_rows(
    source: CountSource, labels: np.ndarray, seen: Survey, limit: int, rng: np.random.Generator, n_jobs: int | None
) -> tuple[np.ndarray, Block]:
    """Return the positions and counts of the samples to hold in memory: all but the empty, or a subsample."""
    order = seen.order(labels)
    order = order[seen.totals[order] > 0]
    if len(order) == 0:
        raise ValueError("Every sample is empty: there are no counts to learn from.")
    limit = min(limit, int(_COHORT_VALUES / seen.detected[order].mean()))
    limit = max(limit, _COHORT_SAMPLES_PER_CLASS * (labels.max() + 1))
    rows = order[stratified_subsample(labels[order], limit, rng)]
    ascending = np.sort(rows)
    return rows, take_rows(source.subset(ascending).load(n_jobs), np.searchsorted(ascending, rows))


@dataclass(frozen=True, eq=False)
class Population:
    """Every training sample that is not empty, prepared like the cohort, which may be only a part of them."""

    #: Already cut down to the preparation's columns.
    source: CountSource
    labels: np.ndarray
    design: np.ndarray
    preparation: Preparation
    n_jobs: int | None

    def map(self, function: Callable[[Batch, np.ndarray], Result]) -> Iterator[Result]:
        """Yield `function(batch, its labels)` for each block of samples. With Dask it runs on the workers."""
        labels, design, preparation = self.labels, self.design, self.preparation

        def on_block(counts: Block, rows: slice) -> Result:
            return function(preparation.batch(counts, design[rows]), labels[rows])

        return self.source.map(on_block, self.n_jobs, "Fitting")

    def sum(self, function: Callable[[Batch, np.ndarray], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up the tuples of arrays that `function` gives for each block."""
        return add_up(self.map(function))
