"""The zero model of Zhu et al. (2021): one logistic regression of "is zero" on depth and mean."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from countclass._stats.cohort import Cohort
from countclass._stats.likelihood import log_count_zero
from countclass._stats.record import Record

_VALUES_PER_CHUNK = 2**17
_MAX_FITTED_VALUES = 2**19


def row_chunks(n_rows: int, values_per_row: int) -> Iterator[np.ndarray]:
    """Split rows so that a dense array over each part stays small."""
    step = max(1, _VALUES_PER_CHUNK // max(values_per_row, 1))
    return (np.arange(first, min(first + step, n_rows)) for first in range(0, n_rows, step))


@dataclass(frozen=True, eq=False)
class PublishedZeros(Record):
    """logit P(0) = intercept + a · size factor + b · μ."""

    coefficients: np.ndarray

    @classmethod
    def fit(cls, cohort: Cohort, class_means: np.ndarray) -> Self:
        """Fit by Newton's method; a large cohort gives evenly spaced samples."""
        genes = np.flatnonzero(class_means.any(axis=0))
        rows = np.arange(0, cohort.n_samples, max(1, cohort.n_samples * len(genes) // _MAX_FITTED_VALUES))
        is_zero = (cohort.counts[rows].toarray()[:, genes] == 0).ravel()
        size = np.repeat(cohort.size[rows], len(genes))
        features = np.stack([np.ones(len(size)), size, size * class_means[cohort.labels[rows]][:, genes].ravel()])
        ridge = 1e-6  # keeps the fit finite when there is no zero at all

        def loss(coefficients: np.ndarray) -> float:
            logits = coefficients @ features
            return np.logaddexp(0, logits).sum() - logits[is_zero].sum() + ridge / 2 * coefficients @ coefficients

        coefficients = np.zeros(3)
        current = loss(coefficients)
        for _ in range(100):
            fitted = expit(coefficients @ features)
            gradient = features @ (fitted - is_zero) + ridge * coefficients
            step = np.linalg.lstsq((features * (fitted * (1 - fitted))) @ features.T + ridge * np.eye(3), gradient)[0]
            if step @ gradient < 1e-9:
                break
            while (proposed := loss(coefficients - step)) > current and step @ gradient > 1e-12:
                step /= 2
            coefficients, current = coefficients - step, proposed
        return cls(coefficients)

    def zero_inflation(self, size: np.ndarray, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        """Return the probability of an excess zero: what P(0) has beyond the count distribution's own zeros."""
        total = expit(self.coefficients[0] + self.coefficients[1] * size + self.coefficients[2] * mean)
        own = np.exp(log_count_zero(mean, dispersion))
        return np.clip((total - own) / np.maximum(1 - own, 1e-12), 0, 1 - 1e-9)
