"""The rule of the Poisson, negative binomial and zero-inflated discriminants."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from countclass._data import Batch, dense_columns
from countclass._stats.likelihood.count_model import CountModel
from countclass._stats.likelihood.terms import ClassLikelihood, log_terms
from countclass._stats.zero_inflation.published import PublishedZeros
from countclass._training import Rule


@dataclass(frozen=True, eq=False)
class CountRule(Rule, tag="count_rule"):
    """Independent genes, each with a mean per class."""

    #: How many columns the cohort had, and which of them are used.
    n_columns: int
    genes: np.ndarray
    #: Classes x used genes.
    means: np.ndarray
    dispersion: np.ndarray | None
    zero_inflation: np.ndarray | None
    published_zeros: PublishedZeros | None = None

    @classmethod
    def of(
        cls, model: CountModel, genes: np.ndarray, means: np.ndarray, published_zeros: PublishedZeros | None = None
    ) -> Self:
        """Make the rule on some of a model's genes."""
        dispersion, zeros = (None if part is None else part[genes] for part in (model.dispersion, model.zero_inflation))
        return cls(model.totals.shape[1], genes, means, dispersion, zeros, published_zeros)

    @cached_property
    def importance(self) -> np.ndarray:  # type: ignore[override]
        """The spread of the class means, in units of the count's variance."""
        mean = self.means.mean(axis=0)
        spread = np.einsum("kg,kg->g", *[self.means - mean] * 2) / len(self.means)
        variance = mean if self.dispersion is None else mean * (1 + self.dispersion * mean)
        importance = np.zeros(self.n_columns)
        importance[self.genes] = np.maximum(spread / variance, 1e-300)
        return importance

    @cached_property
    def _likelihoods(self) -> dict[bytes, ClassLikelihood]:
        """By which genes are present, so that a query's blocks share one set of tables."""
        return {}

    def scores(self, batch: Batch) -> np.ndarray:
        """Return log-likelihoods, samples x classes."""
        if self.published_zeros is not None:
            return np.concatenate([self._terms(part).sum(axis=2) for _, part in batch.in_parts(8 * self.means.size)])
        kept = batch.present[self.genes]
        likelihood = self._likelihoods.get(key := kept.tobytes())
        if likelihood is None:
            parts = (self.genes, self.means, self.dispersion, self.zero_inflation)
            used = parts if kept.all() else [None if part is None else part[..., kept] for part in parts]
            self._likelihoods.clear()
            likelihood = self._likelihoods[key] = ClassLikelihood(self.n_columns, *used)
        return likelihood(batch.counts, batch.size)

    def _terms(self, batch: Batch) -> np.ndarray:
        """Return each used gene's log-likelihood: samples x classes x used genes."""
        counts = dense_columns(batch.counts, self.genes)[:, None]
        size = batch.size[:, None, None]
        dispersion = np.zeros(1) if self.dispersion is None else self.dispersion
        zeros = np.zeros(1) if self.zero_inflation is None else self.zero_inflation
        if self.published_zeros is not None:
            zeros = self.published_zeros.zero_inflation(size, size * self.means, dispersion)
        return log_terms(counts, size * self.means, dispersion, zeros) * batch.present[self.genes]

    def contributions(self, batch: Batch) -> np.ndarray:
        """Return each gene's log-likelihood: samples x genes x classes."""
        parts = np.zeros((batch.n_samples, self.n_columns, len(self.means)))
        parts[:, self.genes] = self._terms(batch).transpose(0, 2, 1)
        return parts
