"""How far genes are from independent."""

import numpy as np

from countclass._data import Cohort
from countclass._stats.screening import best_genes
from countclass.models.correlated._features import StableFeatures

_GENES, _SAMPLES = 500, 200


def gene_dependence(cohort: Cohort) -> float:
    """Return how many of the most abundant genes carry the information of one independent gene: at least 1.

    Over G independent genes, the residuals of two samples have a mean squared correlation of 1 / G. Only samples of
    different classes are paired, since those of one class share its estimated mean.
    """
    totals = cohort.class_totals.sum(axis=0)
    residuals = StableFeatures.of(cohort, best_genes(cohort, totals, _GENES))[1].astype(float)
    indicators = np.eye(cohort.n_classes)[cohort.labels]
    residuals -= (indicators.T @ residuals / cohort.class_sizes[:, None])[cohort.labels]
    spread = residuals.std(axis=0)
    rows = slice(None, None, -(-cohort.n_samples // _SAMPLES))
    residuals, labels = residuals[rows, spread > 1e-9] / spread[spread > 1e-9], cohort.labels[rows]
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-9
    squares = (residuals @ residuals.T)[labels[:, None] != labels] ** 2
    return max(1.0, residuals.shape[1] * squares.sum() / max(len(squares), 1))
