"""Figures about the training samples and genes, from one last pass over the raw counts."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from countclass._data import Counts, CountSource, Record, Survey, grouped_sums, take_columns, weighted_totals
from countclass._stats.likelihood.count_model import CountModel
from countclass._stats.zero_inflation.lost_depth import LostDepth
from countclass._training.method import LearnedRule
from countclass._training.preparation import Prepared


@dataclass(frozen=True, eq=False)
class GeneSummary(Record, tag="gene_summary"):
    """What the training samples say about each input gene. A panel's model leaves NaN outside the panel."""

    #: Mean count at size factor 1.
    mean: np.ndarray
    #: log₂ of each class's mean over the overall mean, genes x classes.
    log_fold_change: np.ndarray
    #: For genes in use, how often both halves of the cohort found that they differ between classes.
    selection_frequency: np.ndarray
    dispersion: np.ndarray | None = None
    zero_inflation: np.ndarray | None = None
    #: Natural-log effect of each design column, genes x columns.
    covariate_effect: np.ndarray | None = None


class SampleSummary(NamedTuple):
    """Per sample: size factor, total over the needed genes, and share of excess zeros. Per class and gene: totals."""

    size: np.ndarray
    depth: np.ndarray
    excess_zeros: np.ndarray | None
    classes: CountModel

    @classmethod
    def of(
        cls,
        source: CountSource,
        loaded: tuple[np.ndarray, Counts] | None,
        labels: np.ndarray,
        prepared: Prepared,
        fit: LearnedRule,
        needed: np.ndarray,
        n_jobs: int | None,
    ) -> Self:
        """Describe all samples. Those that are not empty may be `loaded`, as positions and counts."""
        normalizer, columns = prepared.raw_normalizer, prepared.preparation.columns
        n_classes, is_needed = int(labels.max()) + 1, np.zeros(source.shape[1])
        is_needed[columns[needed]] = 1
        lost_depth = None
        if fit.zero_inflation is not None:
            dispersion = np.zeros(len(columns)) if fit.dispersion is None else fit.dispersion
            mean = normalizer.profile[columns] / (1 - fit.zero_inflation) if fit.mean is None else fit.mean
            lost_depth = LostDepth(mean, dispersion, fit.zero_inflation)

        def describe(counts: Counts, rows: slice | np.ndarray) -> tuple[slice | np.ndarray, np.ndarray, np.ndarray]:
            totals = Survey.of(counts).totals
            size, own = normalizer(counts) * (totals > 0), counts if is_whole else take_columns(counts, columns)
            depth = totals if is_needed.all() else weighted_totals(counts, is_needed)
            excess = size if lost_depth is None else lost_depth.excess_share(own, size)
            return rows, np.stack([size, depth, excess]), grouped_sums(counts, labels[rows], n_classes)

        is_whole, per_sample = len(columns) == source.shape[1], np.zeros((3, len(labels)))
        totals = np.zeros((n_classes, source.shape[1]))
        parts = [describe(loaded[1], loaded[0])] if loaded else source.map_as_stored(describe, n_jobs, "Summarising")
        for rows, figures, sums in parts:
            per_sample[:, rows] = figures
            totals += sums
        size, depth, excess = per_sample
        number, exposure = (np.bincount(labels, weights)[:, None] for weights in (size > 0, size))
        excess_zeros = None if lost_depth is None else np.where(size > 0, excess, np.nan)
        return cls(size, depth, excess_zeros, CountModel(totals, number, exposure))

    def summary(self, fit: LearnedRule, columns: np.ndarray, selection_frequency: np.ndarray) -> GeneSummary:
        """Merge what a method learned about its own genes with the plain figures for all genes."""
        plain = {"mean": self.classes.mean.copy(), "log_fold_change": np.log2(self.classes.fold_changes()[0]).T}
        for name, values in fit._asdict().items():
            if name != "rule" and values is not None:
                plain.setdefault(name, np.full((len(self.classes.mean), *values.shape[1:]), np.nan))[columns] = values
        # The reported size factors are rescaled to a mean of 1, and the means follow.
        plain["mean"] = plain["mean"] * self.size[self.size > 0].mean()
        return GeneSummary(selection_frequency=selection_frequency, **plain)
