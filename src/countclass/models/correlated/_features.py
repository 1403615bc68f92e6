"""Counts as bounded, variance-stabilised and covariate-adjusted features of comparable scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from countclass._data import Batch, Cohort, Record, kernel
from countclass._stats.count_scales import PLAIN, STABILISED, transformed, transformed_non_zeros
from countclass._stats.fastmath import exp
from countclass._stats.features import FeatureMatrix
from countclass._stats.moments import ClassMoments, GeneMoments
from countclass._stats.screening import best_genes

_DISPERSION_RANGE = (0.05, 10)
# A gene's unit is this share of its spread.
_UNIT = 0.7
_STRETCH = 520


@kernel
def _bound(
    values: np.ndarray, genes: np.ndarray, centre: np.ndarray, slope: np.ndarray, at_zero: np.ndarray, work: np.ndarray
) -> None:
    """Replace each value by tanh(slope · (value − centre) / 2) − at_zero. Looking up first lets the rest vectorise."""
    for first in range(0, len(values), _STRETCH):
        x, own = values[first : first + _STRETCH], genes[first : first + _STRETCH]
        for j in range(len(x)):
            gene = np.uint32(own[j])
            x[j], work[j] = (x[j] - centre[gene]) * slope[gene], at_zero[gene]
        for j in range(len(x)):
            x[j] = 1 - 2 / (exp(x[j]) + 1) - work[j]


@dataclass(frozen=True, eq=False)
class StableFeatures(Record, tag="stable_features"):
    """tanh((asinh √(φ x / s) − centre − design · effects) / unit) for some genes, best first.

    The bound keeps one wild count from deciding a call.
    """

    genes: np.ndarray
    dispersion: np.ndarray
    centre: np.ndarray
    unit: np.ndarray
    #: Design columns x genes.
    effects: np.ndarray

    @classmethod
    def of_best(cls, cohort: Cohort, number: int) -> tuple[Self, np.ndarray]:
        """Like `of`, for the genes whose features have the highest moderated F statistic for the classes."""
        dispersion, moments = cls._moments(cohort)
        genes = best_genes(cohort, moments.statistic, number)
        features = cls(
            genes, dispersion[genes], moments.centre[genes], _UNIT * moments.spread[genes], moments.effects[:, genes]
        )
        return features, features.to_learn_from(cohort)

    @classmethod
    def of(cls, cohort: Cohort, genes: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return features for some genes, and the cohort's values of them in single precision."""
        dispersion, moments = cls._moments(cohort := cohort.take_genes(genes, dense=True))
        features = cls(genes, dispersion, moments.centre, _UNIT * moments.spread, moments.effects)
        return features, features._of_own_genes(cohort, np.float32)

    @staticmethod
    def _moments(cohort: Cohort) -> tuple[np.ndarray, GeneMoments]:
        shares = cohort.class_sizes / cohort.n_samples
        freedom = max(cohort.n_samples - cohort.n_classes, 1)
        means, within, _, _ = ClassMoments.of(cohort, PLAIN, adjusted=False)
        mean = shares @ means + 1e-9
        dispersion = np.clip((within / freedom - mean * np.mean(1 / cohort.size)) / mean**2, *_DISPERSION_RANGE)
        return dispersion, GeneMoments.of(cohort, ClassMoments.of(cohort, STABILISED, dispersion))

    def __call__(self, batch: Batch) -> FeatureMatrix:
        """Return samples x features. Without covariates, all zeros of a gene have one value, and stay sparse."""
        batch = batch.take_genes(self.genes)
        if len(self.effects):
            return FeatureMatrix.of(self._of_own_genes(batch, float))
        stable, at_zero = transformed_non_zeros(batch, STABILISED, self.dispersion), np.tanh(-self.centre / self.unit)
        _bound(stable.data, stable.indices, self.centre, 2 / self.unit, at_zero, np.empty(_STRETCH))
        return FeatureMatrix.of(stable).shifted(at_zero)

    def to_learn_from(self, batch: Batch) -> np.ndarray:
        """Return the features as an array in single precision."""
        return self._of_own_genes(batch.take_genes(self.genes, dense=True), np.float32)

    def _of_own_genes(self, batch: Batch, dtype: type) -> np.ndarray:
        features = transformed(batch, STABILISED, self.dispersion, dtype)
        features -= self.centre.astype(dtype)
        if len(self.effects):
            features -= batch.design.astype(dtype) @ self.effects.astype(dtype)
        features *= (1 / self.unit).astype(dtype)
        return np.tanh(features, out=features)
