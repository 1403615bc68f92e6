"""Samples in memory, as the statistics and models receive them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from countclass._data._blocks import Block, row_slices, with_values
from countclass._data._compile import kernel
from countclass._data._counts import Counts, Dense, as_block, dense_columns, take_columns, take_rows
from countclass._data._sums import class_averages, grouped_sums, tally

Sums = tuple[np.ndarray, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Samples to score."""

    stored: Counts
    #: Positive size factors, with a training mean of 1.
    size: np.ndarray
    #: Coded covariates, samples x columns, centred on the training samples; no columns without covariates.
    design: np.ndarray
    #: Which genes were measured. A missing gene's column is empty, but it is unknown, not zero.
    present: np.ndarray
    #: Each column's position among the estimator's input genes, of which a panel keeps few.
    gene_ids: np.ndarray

    @property
    def n_samples(self) -> int:
        return self.stored.shape[0]

    @property
    def n_genes(self) -> int:
        return self.stored.shape[1]

    @cached_property
    def counts(self) -> Block:
        """The non-zero counts. Steps that can read `stored` spare dense counts this copy."""
        return as_block(self.stored)

    @cached_property
    def normalized(self) -> Block:
        """Counts over size factors."""
        return with_values(self.counts, self.counts.data * self.per_value(1 / self.size))

    def per_value(self, per_sample: np.ndarray) -> np.ndarray:
        """Lay one number per sample out like the non-zero counts."""
        return np.repeat(per_sample, np.diff(self.counts.indptr))

    def take(self, rows: np.ndarray) -> Self:
        """Return the samples at these positions."""
        return replace(self, stored=take_rows(self.stored, rows), size=self.size[rows], design=self.design[rows])

    def in_parts(self, values_per_sample: int) -> Iterator[tuple[slice, "Batch"]]:
        """Yield rows and their samples, so few at a time that dense work on very sparse counts stays small."""
        parts = row_slices(self.n_samples, values_per_sample)
        for rows in parts:
            yield rows, self if len(parts) == 1 else self.take(np.arange(self.n_samples)[rows])

    def unlabelled(self) -> "Batch":
        """Return the samples without anything that a subclass adds."""
        return Batch(**{name: getattr(self, name) for name in Batch.__dataclass_fields__})

    def take_genes(self, genes: np.ndarray, *, dense: bool = False) -> Self:
        """Return the genes at these positions, with the size factors as they are; `Dense` if asked for."""
        counts = Dense.of(dense_columns(self.stored, genes, np.float32)) if dense else take_columns(self.stored, genes)
        return replace(self, stored=counts, present=self.present[genes], gene_ids=self.gene_ids[genes])


@dataclass(frozen=True, kw_only=True, eq=False)
class Cohort(Batch):
    """Labelled samples to learn from. None is empty, and every class has at least one."""

    #: Class codes from 0.
    labels: np.ndarray
    n_classes: int
    #: The share that these are of the samples that they were taken from.
    fraction: float = 1.0

    @classmethod
    def of(
        cls, counts: Counts, size: np.ndarray, labels: np.ndarray | None = None, design: np.ndarray | None = None
    ) -> Self:
        """Make a cohort with every gene measured; without labels it is one class. Codes are renumbered from 0."""
        n_samples, n_genes = counts.shape
        classes, codes = np.unique(np.zeros(n_samples) if labels is None else labels, return_inverse=True)
        design = np.zeros((n_samples, 0)) if design is None else design
        genes: dict[str, Any] = {"present": np.ones(n_genes, bool), "gene_ids": np.arange(n_genes)}
        return cls(stored=counts, size=size, design=design, labels=codes, n_classes=len(classes), **genes)

    def take(self, rows: np.ndarray) -> Self:
        """Return the samples at these positions, renumbering the classes if some are gone."""
        classes, codes = np.unique(self.labels[rows], return_inverse=True)
        return replace(super().take(rows), labels=codes, n_classes=len(classes), fraction=len(rows) / self.n_samples)

    def fold(self, rows: np.ndarray) -> Self:
        """Like `take`, for most of the samples: what is `summed` is this cohort's less that of the others."""
        fold = self.take(rows)
        if fold.n_classes == self.n_classes:
            others = np.delete(np.arange(self.n_samples), rows)
            left_out = replace(Batch.take(self, others), labels=self.labels[others])
            left_out.shared["positions"], fold.shared["difference"] = others, (self, left_out)
        return fold

    def summed(self, statistic: Callable[["Cohort"], Sums]) -> Sums:
        """Return, and keep, some arrays that are sums over the samples. Some classes may have no sample."""
        if statistic not in self.shared:
            if (difference := self.shared.get("difference")) is None:
                self.shared[statistic] = statistic(self)
            else:
                self.shared[statistic] = parts = statistic(difference[1])
                for whole, part in zip(difference[0].summed(statistic), parts, strict=True):
                    _keep_remainder(whole.ravel(), part.ravel())
        return self.shared[statistic]

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=self.n_classes)

    @property
    def class_totals(self) -> np.ndarray:
        """Summed counts, classes x genes."""
        return self.summed(_tally)[0]

    @cached_property
    def class_exposure(self) -> np.ndarray:
        """Summed size factors of each class."""
        return np.bincount(self.labels, self.size, self.n_classes)

    @cached_property
    def class_design(self) -> np.ndarray:
        """Each class's mean of the design, classes x columns."""
        return class_averages(self.design, self.labels)

    @property
    def detected(self) -> np.ndarray:
        """In how many samples each gene has a count."""
        return self.summed(_tally)[1]

    @cached_property
    def shared(self) -> dict[Any, Any]:
        """Statistics that several steps need, by name, so that they are computed once."""
        return {}

    @property
    def gene_fingerprint(self) -> np.ndarray:
        """A number per gene that follows from its counts and not its position: 0 for a gene without any."""
        return self.summed(_tally)[2]

    def class_sums(self, values: np.ndarray | None = None, weight: np.ndarray | None = None) -> np.ndarray:
        """Sum the counts, or `values` laid out like them, times a `weight` per sample, into classes x genes."""
        counts = self.stored if values is None else with_values(self.counts, values)
        return grouped_sums(counts, self.labels, self.n_classes, weight)


def _tally(cohort: Cohort) -> Sums:
    positions = cohort.shared.get("positions", np.arange(cohort.n_samples))
    return tally(cohort.stored, cohort.labels, cohort.n_classes, np.sqrt(2.0 + positions))


@kernel
def _keep_remainder(whole: np.ndarray, part: np.ndarray) -> None:
    """Replace `part` by the rest of the whole: exactly 0 where only rounding is left."""
    for j in range(len(part)):
        rest = whole[j] - part[j]
        part[j] = rest if abs(rest) > 1e-14 * abs(whole[j]) else 0.0
