"""Keeping single wild counts, as a swapped label or contamination gives, out of the class means."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from countclass._data import Batch, Cohort, kernel, with_values

Samples = TypeVar("Samples", bound=Batch)

# A count is wild above this many times what the rest of its class leads one to expect, plus a few.
_TIMES, _FEW = 10.0, 5.0
# A class of fewer samples cannot outvote one of them.
_FEWEST_SAMPLES = 5
_ROUNDS = 4
_TRACE = 0.01


@kernel
def _cap(
    values: np.ndarray,
    genes: np.ndarray,
    starts: np.ndarray,
    size: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
    exposure: np.ndarray,
    own_share: float,
    out: np.ndarray,
) -> None:
    for row in range(len(labels)):
        of_class = totals[labels[row]]
        scale = _TIMES * size[row] / max(exposure[labels[row]] - own_share * size[row], 1e-100)
        x, own, capped = values[starts[row] : starts[row + 1]], genes[starts[row] : starts[row + 1]], out[starts[row] :]
        for j in range(len(x)):
            capped[j] = of_class[np.uint32(own[j])]
        for j in range(len(x)):
            capped[j] = min(x[j], np.floor((capped[j] - own_share * x[j]) * scale + _FEW))


@dataclass(frozen=True, eq=False)
class CountCaps:
    """Class totals and summed size factors, by which a count is judged."""

    totals: np.ndarray
    exposure: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        """Judge by a cohort."""
        return cls(cohort.class_totals, np.where(cohort.class_sizes < _FEWEST_SAMPLES, 0, cohort.class_exposure))

    def __call__(self, samples: Samples, labels: np.ndarray, *, among_them: bool = False) -> Samples:
        """Cap the counts of labelled samples. Those `among_them` are not judged by their own counts."""
        counts, capped = samples.counts, np.empty(samples.counts.nnz)
        totals = np.where(self.exposure[:, None] > 0, self.totals, 1e20)
        _cap(
            counts.data,
            counts.indices,
            counts.indptr,
            samples.size,
            labels,
            totals,
            self.exposure,
            among_them * 1.0,
            capped,
        )
        return replace(samples, stored=with_values(counts, capped))


def allowing_contamination(means: np.ndarray) -> np.ndarray:
    """Raise ... x classes x genes to a trace of each gene's highest class mean, so that stray reads veto no class."""
    return np.maximum(means, _TRACE * means.max(axis=-2, keepdims=True, initial=0))


def without_wild_counts(cohort: Cohort) -> Cohort:
    """Cap a cohort's wild counts, in rounds, since two of them excuse each other at first."""
    for _ in range(_ROUNDS):
        before, cohort = cohort, CountCaps.of(cohort)(cohort, cohort.labels, among_them=True)
        if (cohort.class_totals >= 0.9 * before.class_totals).all():
            break
    return cohort
