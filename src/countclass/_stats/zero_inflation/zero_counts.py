"""A cohort's zeros, summarised so that their cost does not grow with the number of samples."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from countclass._data import Cohort, column_at, destinations, kernel, layout

_LOG_DEPTH_BIN = 0.5


@kernel
def _add_seen(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    stratum: np.ndarray,
    size: np.ndarray,
    number: np.ndarray,
    exposure: np.ndarray,
) -> None:
    """Count the samples that have each gene, and sum their size factors, by stratum."""
    for row in range(len(size)):
        x, own_number, own_exposure = values[firsts[row] : lasts[row]], number[stratum[row]], exposure[stratum[row]]
        for j in range(len(x)):
            gene, seen = column_at(columns, firsts[row], j), 1.0 * (x[j] > 0)
            own_number[gene] += seen
            own_exposure[gene] += seen * size[row]


@dataclass(frozen=True, eq=False)
class ZeroCounts:
    """One entry for the zeros of a gene among samples of one class and similar depth, in class order.

    Genes without any count have no entries.
    """

    gene: np.ndarray
    label: np.ndarray
    #: How many zeros the entry stands for; a fraction once they are weighted.
    number: np.ndarray
    #: Their mean size factor.
    size: np.ndarray
    #: Classes and genes.
    shape: tuple[int, int]

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        """Collect the zeros of a cohort."""
        depth = np.floor(np.log(cohort.size) / _LOG_DEPTH_BIN).astype(int)
        depth -= depth.min()
        strata, stratum = np.unique(cohort.labels * (depth.max() + 1) + depth, return_inverse=True)
        label_of, n_seen = strata // (depth.max() + 1), np.zeros((2, len(strata), cohort.n_genes))
        _add_seen(*layout(cohort.stored), stratum, cohort.size, *n_seen)
        everyone = np.bincount(stratum)[:, None]
        entries = np.flatnonzero((n_seen[0] < everyone) & (cohort.detected > 0))
        lengths = np.diff(np.searchsorted(entries, cohort.n_genes * np.arange(len(strata) + 1)))
        number = everyone.repeat(lengths) - n_seen[0].take(entries)
        size = np.bincount(stratum, cohort.size).repeat(lengths) - n_seen[1].take(entries)
        gene = (entries - (cohort.n_genes * np.arange(len(strata))).repeat(lengths)).astype(np.int32)
        return cls(gene, label_of.repeat(lengths), number, size / number, (cohort.n_classes, cohort.n_genes))

    @property
    def cell(self) -> np.ndarray:
        """Each entry's position in a flattened classes x genes table."""
        return self.label * self.shape[1] + self.gene

    def take(self, entries: np.ndarray | slice) -> Self:
        """Return some of the entries."""
        fields = ("gene", "label", "number", "size")
        return replace(self, **{name: getattr(self, name)[entries] for name in fields})

    def of_genes(self, genes: np.ndarray) -> Self:
        """Return the entries of some genes, which are numbered anew in this order."""
        place = destinations(genes, self.shape[1])
        own = self.take(np.flatnonzero(place.take(self.gene) >= 0))
        return replace(own, gene=place.take(own.gene), shape=(self.shape[0], len(genes)))

    def of_class(self, label: int) -> Self:
        """Return the entries of one class."""
        return self.take(slice(*np.searchsorted(self.label, [label, label + 1])))
