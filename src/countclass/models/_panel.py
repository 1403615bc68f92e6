"""Choosing a gene panel that can be normalised without any other gene."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from countclass._stats.cohort import Batch, Cohort
from countclass._stats.screening import rank_genes
from countclass._stats.size_factors import Normalizer

Samples = TypeVar("Samples", bound=Batch)

_GENES_PER_REFERENCE = 4


def choose_panel(cohort: Cohort, statistic: np.ndarray, size: int) -> tuple[np.ndarray, Normalizer]:
    """Return the ascending columns of a panel, and a normalizer over them.

    A quarter of it is the genes that follow the size factor most closely, whatever the class. The rest is the best
    by `statistic`.
    """
    normalized = cohort.normalized.data
    mean = cohort.class_sums(normalized).sum(axis=0) / cohort.n_samples
    second_moment = cohort.class_sums(normalized**2).sum(axis=0) / cohort.n_samples
    expressed = np.flatnonzero(mean > 0)
    # Counting noise is a floor: among many genes and few samples, some look steadier than they can be.
    noise = np.maximum(second_moment[expressed] / mean[expressed] ** 2 - 1, 1 / mean[expressed]) + 0.01
    steadiest = np.argsort(noise, kind="stable")[: max(1, min(size, len(expressed)) // _GENES_PER_REFERENCE)]
    reference = expressed[steadiest]
    ranked = rank_genes(statistic)
    columns = np.sort(np.concatenate([reference, ranked[~np.isin(ranked, reference)]])[:size])
    weights = np.zeros(cohort.n_genes)
    weights[reference] = 1 / (noise[steadiest] * mean[reference])
    profile = cohort.class_totals.sum(axis=0) / cohort.n_samples
    return columns, Normalizer("total", profile[columns], weights[columns], float(profile @ weights))


def on_panel(samples: Samples, columns: np.ndarray, normalizer: Normalizer) -> Samples:
    """Return samples as they would be had only the panel been measured."""
    samples = samples.take_genes(columns)
    return replace(samples, size=normalizer(samples.counts))
