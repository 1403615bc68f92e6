"""Scores that are linear in log counts, or in log counts of unit length."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from countclass._data import Batch, Cohort, Population, Record
from countclass._stats.count_scales import transformed, transformed_non_zeros
from countclass._stats.factors import Imputer
from countclass._stats.features import FeatureMatrix
from countclass._stats.moments import log_moments
from countclass._training import Rule


@dataclass(frozen=True, eq=False)
class LogFeatures(Record, tag="log_features"):
    """log(1 + x / s) − design · effects, for some genes, best first."""

    genes: np.ndarray
    #: Design columns x genes.
    effects: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, genes: np.ndarray) -> Self:
        """Learn the features of some genes."""
        return cls(genes, log_moments(cohort).effects[:, genes])

    def __call__(self, batch: Batch) -> FeatureMatrix:
        """Return samples x features."""
        logs = FeatureMatrix.of(transformed_non_zeros(batch.take_genes(self.genes)))
        return logs.plus(batch.design, -self.effects) if len(self.effects) else logs

    def to_learn_from(self, batch: Batch) -> np.ndarray:
        """Return the features as an array in single precision, which is enough for fitting and twice as fast."""
        values = transformed(batch.take_genes(self.genes, dense=True), dtype=np.float32)
        if len(self.effects):
            values -= batch.design.astype(np.float32) @ self.effects.astype(np.float32)
        return values

    def of_all(self, cohort: Cohort, population: Population) -> tuple[np.ndarray, np.ndarray]:
        """Return the features and labels of the population if it is larger, and else of the cohort."""
        if len(population.labels) > cohort.n_samples:
            return population.gather(self.to_learn_from, len(population.labels))
        return self.to_learn_from(cohort), cohort.labels


def unit_length(values: np.ndarray) -> np.ndarray:
    """Centre each sample and scale it to length 1, which removes its depth and much of its platform's sensitivity."""
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None] + 1e-9
    return centred


@dataclass(frozen=True, eq=False)
class LinearRule(Rule, tag="linear_rule"):
    """A sum of linear functions, each of the first so many features."""

    n_columns: int
    features: LogFeatures
    #: Whether each function sees its features at `unit_length`.
    scale_free: bool
    #: For each function: features x classes, and the features' training means.
    coefficients: list[np.ndarray]
    centres: list[np.ndarray]
    intercept: np.ndarray
    #: The variance that each feature adds to the scores.
    weight: np.ndarray
    imputer: Imputer

    @cached_property
    def importance(self) -> np.ndarray:  # type: ignore[override]
        """`weight`, over the cohort's columns."""
        importance = np.zeros(self.n_columns)
        importance[self.features.genes] = np.maximum(self.weight, 1e-300)
        return importance

    def _values(self, batch: Batch) -> FeatureMatrix:
        return self.imputer(self.features(batch), batch.present[self.features.genes])

    def scores(self, batch: Batch) -> np.ndarray:
        """Return samples x classes."""
        scores, values = np.tile(self.intercept, (batch.n_samples, 1)), self._values(batch)
        for centre, coefficients in zip(self.centres[::-1], self.coefficients[::-1], strict=True):
            values, width = values.first(len(centre)), len(centre)
            if self.scale_free:  # `unit_length`, without making the values dense
                along, squares = values.along(
                    np.column_stack([coefficients - coefficients.mean(axis=0), np.ones(width)])
                )
                # Rounding would swamp the length of a sample whose features are all the same.
                length = np.sqrt(np.maximum(squares - along[:, -1] ** 2 / width, 1e-12 * squares))
                scores += along[:, :-1] / (length[:, None] + 1e-9)
            else:
                scores += values.along(coefficients)[0]
            scores -= centre @ coefficients
        return scores

    def contributions(self, batch: Batch) -> np.ndarray:
        """Return each gene's part in the scores, against an average sample: samples x genes x classes."""
        parts = np.zeros((batch.n_samples, self.n_columns, len(self.intercept)))
        features = self._values(batch).toarray()
        for centre, coefficients in zip(self.centres, self.coefficients, strict=True):
            values = unit_length(features[:, : len(centre)]) if self.scale_free else features[:, : len(centre)]
            parts[:, self.features.genes[: len(centre)]] += (values - centre)[:, :, None] * coefficients
        return parts


def growth(cohort: Cohort, population: Population) -> float:
    """Return how many times as many genes the population can support as the cohort, up to twice."""
    return float(np.clip(np.sqrt(len(population.labels) / cohort.n_samples / 2), 1, 2))
