"""The part of a large cohort that is held in memory."""

import numpy as np

from countclass._data._counts import Counts
from countclass._data._source import CountSource

#: The most samples that are held, unless a method asks for fewer.
COHORT_LIMIT = 3000
_COHORT_VALUES = 30_000_000
_COHORT_SAMPLES_PER_CLASS = 30
# From this share of non-zeros on, dense counts are far quicker to read and hardly larger.
_DENSE_SHARE = 0.25


def stratified_subsample(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return about `size` ascending positions. Large classes give up samples first, so that rare ones stay whole."""
    if len(labels) <= size:
        return np.arange(len(labels))
    class_sizes = np.sort(np.bincount(labels))
    taken_below = np.cumsum(class_sizes) - class_sizes
    cap = ((size - taken_below) // np.arange(len(class_sizes), 0, -1)).max()
    order = rng.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    rank_in_class = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[rank_in_class < cap])


def choose_rows(
    source: CountSource, labels: np.ndarray, limit: int, rng: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """Return the positions of at most `limit` samples that are not empty, in an order set by class and content."""
    seen = source.survey(n_jobs)
    order = seen.order(labels)
    order = order[seen.totals[order] > 0]
    return order[stratified_subsample(labels[order], limit, rng)]


def load_subsample(
    source: CountSource, labels: np.ndarray, rng: np.random.Generator, n_jobs: int | None, limit: int | None = None
) -> tuple[np.ndarray, Counts]:
    """Return the positions and counts of the samples to hold in memory: all but the empty, or a subsample."""
    detected = (seen := source.survey(n_jobs)).detected
    if not detected.any():
        raise ValueError("Every sample is empty: there are no counts to learn from.")
    limit = min(limit or COHORT_LIMIT, COHORT_LIMIT, int(_COHORT_VALUES / detected[detected > 0].mean()))
    rows = choose_rows(source, labels, max(limit, _COHORT_SAMPLES_PER_CLASS * (labels.max() + 1)), rng, n_jobs)
    is_dense = detected[rows].mean() >= _DENSE_SHARE * source.shape[1] and seen.totals.max() < np.finfo(np.float32).max
    return rows, (source.load_dense_rows if is_dense else source.load_rows)(rows, n_jobs)
