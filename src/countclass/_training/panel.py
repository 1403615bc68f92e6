"""Choosing a gene panel that can be normalised without any other gene."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from countclass._data import Batch, Cohort
from countclass._stats.markers import choose_markers
from countclass._stats.normalization.power import raise_to
from countclass._stats.normalization.size_factors import Normalizer
from countclass._stats.screening import rank_genes, screening_statistic
from countclass._training.method import Method

Samples = TypeVar("Samples", bound=Batch)

_GENES_PER_REFERENCE = 4
_LEAST_CANDIDATES = 2000
_CANDIDATES_PER_CLASS = 100


def _reference_weights(cohort: Cohort, number: int, candidates: np.ndarray) -> np.ndarray:
    """Weigh the `candidates` that follow the size factor most closely, whatever the class, by their precision."""
    normalized = cohort.normalized.data
    mean = cohort.class_sums(normalized).sum(axis=0) / cohort.n_samples
    second_moment = cohort.class_sums(normalized**2).sum(axis=0) / cohort.n_samples
    expressed = np.flatnonzero(candidates & (mean > 0))
    if len(expressed) == 0:
        raise ValueError("None of the genes that the panel may normalise by has any count.")
    # Counting noise is a floor: among many genes and few samples, some look steadier than they can be.
    noise = np.maximum(second_moment[expressed] / mean[expressed] ** 2 - 1, 1 / mean[expressed]) + 0.01
    steadiest = np.argsort(noise, kind="stable")[:number]
    weights = np.zeros(cohort.n_genes)
    weights[expressed[steadiest]] = 1 / (noise[steadiest] * mean[expressed[steadiest]])
    return weights


def total_over(cohort: Cohort, genes: np.ndarray) -> Normalizer:
    """Return a normalizer in which each of some genes, given as a mask, counts the same."""
    profile = cohort.class_totals.sum(axis=0) / cohort.n_samples
    weights = genes / np.maximum(profile, 1e-9)
    return Normalizer("total", profile, weights, float(profile @ weights))


@dataclass(frozen=True, eq=False)
class PanelRules:
    """What a laboratory asks of a panel. Genes are given by their positions."""

    size: int
    include: np.ndarray
    exclude: np.ndarray
    references: np.ndarray
    min_cpm: float

    def eligible(self, raw: Cohort) -> np.ndarray:
        """Return which genes are neither excluded nor too rare to measure, given raw counts."""
        cpm = (1e6 * raw.class_totals / raw.class_totals.sum(axis=1, keepdims=True)).max(axis=0)
        return (cpm >= self.min_cpm) & ~np.isin(np.arange(raw.n_genes), self.exclude)


@dataclass(frozen=True, eq=False)
class Panel:
    """How to choose a panel from a cohort whose counts are raised to `power`."""

    rules: PanelRules
    screening: str
    method: Method
    power: float = 1.0

    def _choose(self, cohort: Cohort) -> tuple[np.ndarray, Normalizer]:
        """Return the ascending columns of a panel, and a normalizer over them.

        A quarter of it is for normalising. For two classes the rest is the best by the screen; for more it is chosen
        from among the best so that every class gets markers.
        """
        rules, genes = self.rules, np.arange(cohort.n_genes)
        eligible = rules.eligible(replace(cohort, stored=raise_to(cohort.stored, 1 / self.power)))
        free = eligible & ~np.isin(genes, rules.include)
        if len(rules.references):
            weights = _reference_weights(cohort, len(rules.references), np.isin(genes, rules.references))
        else:
            number = min(rules.size, int(eligible.sum())) // _GENES_PER_REFERENCE
            weights = _reference_weights(cohort, max(1, min(number, rules.size - len(rules.include))), free)
        fixed = np.union1d(np.flatnonzero(weights), rules.include).astype(int)
        ranked = rank_genes(cohort, screening_statistic(cohort, self.screening))
        markers, n_markers = ranked[(free & (weights == 0))[ranked]], rules.size - len(fixed)
        if cohort.n_classes > 2 and 0 < n_markers < len(markers):
            candidates = markers[: max(_LEAST_CANDIDATES, 2 * rules.size, _CANDIDATES_PER_CLASS * cohort.n_classes)]
            markers = candidates[choose_markers(cohort.take_genes(candidates), n_markers)]
        columns = np.union1d(fixed, markers[:n_markers])
        profile = cohort.class_totals.sum(axis=0) / cohort.n_samples
        return columns, Normalizer("total", profile[columns], weights[columns], float(profile @ weights))

    def fit(self, cohort: Cohort) -> tuple[np.ndarray, Normalizer, Cohort]:
        """Return the panel's columns, a normalizer over them, and the cohort as measured on them."""
        columns, normalizer = self._choose(cohort)
        return columns, *self.method.corrected_for_zeros(normalizer, self.measured(cohort, columns, normalizer))

    @staticmethod
    def measured(samples: Samples, columns: np.ndarray, normalizer: Normalizer) -> Samples:
        """Return samples as they would be had only the panel been measured."""
        samples = samples.take_genes(columns)
        return replace(samples, size=normalizer(samples.stored))
