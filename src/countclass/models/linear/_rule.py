"""Scores that are linear in log counts, or in log counts of unit length."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from countclass._data import Batch, Cohort, Population, Record
from countclass._stats.factors import Imputer
from countclass._stats.moments import log_moments, transformed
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

    def __call__(self, batch: Batch, dtype: type = float) -> np.ndarray:
        """Return samples x features."""
        values = transformed(batch.take_genes(self.genes, dense=dtype is np.float32), dtype=dtype)
        if len(self.effects):
            values -= batch.design.astype(dtype) @ self.effects.astype(dtype)
        return values

    def to_learn_from(self, batch: Batch) -> np.ndarray:
        """Return the features in single precision, which is enough for fitting and twice as fast."""
        return self(batch, np.float32)

    def of_all(self, cohort: Cohort, population: Population | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the features and labels of the population if it is larger, and else of the cohort."""
        if population is not None and len(population.labels) > cohort.n_samples:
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

    def _inputs(self, batch: Batch) -> list[np.ndarray]:
        values = self.imputer(self.features(batch), batch.present[self.features.genes])
        return [
            unit_length(values[:, : len(own)]) if self.scale_free else values[:, : len(own)] for own in self.centres
        ]

    def scores(self, batch: Batch) -> np.ndarray:
        """Return samples x classes."""
        scores = np.tile(self.intercept, (batch.n_samples, 1))
        for rows, part in batch.in_parts(len(self.features.genes)):
            for values, centre, coefficients in zip(self._inputs(part), self.centres, self.coefficients, strict=True):
                scores[rows] += values @ coefficients - centre @ coefficients
        return scores

    def contributions(self, batch: Batch) -> np.ndarray:
        """Return each gene's part in the scores, against an average sample: samples x genes x classes."""
        parts = np.zeros((batch.n_samples, self.n_columns, len(self.intercept)))
        for values, centre, coefficients in zip(self._inputs(batch), self.centres, self.coefficients, strict=True):
            parts[:, self.features.genes[: len(centre)]] += (values - centre)[:, :, None] * coefficients
        return parts


def growth(cohort: Cohort, population: Population | None) -> float:
    """Return how many times as many genes the population can support as the cohort, up to twice."""
    return 1.0 if population is None else float(np.clip(np.sqrt(len(population.labels) / cohort.n_samples / 2), 1, 2))
