"""The zero-inflated negative binomial likelihood. Poisson, NB and ZIP are its cases with parts switched off.

A count is an excess zero with probability p, and otherwise negative binomial with mean μ and variance μ + φμ².
"""

import numpy as np

from countclass._data import Block, Table
from countclass._stats.likelihood.kernels import (
    POISSON_DISPERSION,
    VECTOR_STEP,
    add_count_terms,
    sum_zero_terms,
    write_excess,
)

_SMALLEST_MEAN = 1e-100

# Chebyshev nodes for each panel of log size factor. Excess zeros make the curve bend more sharply.
_PANEL_WIDTH = 1.0
_NODES = {False: 10, True: 24}


def log_count_zero(mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Return the log probability that the count distribution itself gives a zero."""
    dispersion = np.maximum(dispersion, POISSON_DISPERSION)
    return -np.log1p(dispersion * mean) / dispersion


def excess_probability(mean: np.ndarray, dispersion: np.ndarray, zero_inflation: np.ndarray) -> np.ndarray:
    """Return the probability that an observed zero is an excess zero. `mean` may have several rows."""
    excess = np.empty(mean.shape)
    write_excess(
        mean.reshape(-1, len(dispersion) or 1), dispersion, zero_inflation, excess.reshape(-1, len(dispersion) or 1)
    )
    return excess


def log_terms(
    x: np.ndarray, mean: np.ndarray, dispersion: np.ndarray, zero_inflation: np.ndarray | float = 0.0
) -> np.ndarray:
    """Return log P(x) element by element, without the part that depends on x and φ alone."""
    log_zero = log_count_zero(mean, dispersion)
    terms = x * (np.log(np.maximum(mean, _SMALLEST_MEAN)) + dispersion * log_zero) + log_zero
    if not np.any(zero_inflation):
        return terms
    terms = terms + np.log1p(-zero_inflation)
    with np.errstate(divide="ignore"):
        return np.where(x > 0, terms, np.logaddexp(terms, np.log(zero_inflation)))


class ClassLikelihood:
    """Scores samples under each class, up to a constant per sample, at a cost that follows their non-zeros.

    Parameters
    ----------
    n_columns, genes
        How many columns the counts will have, and which of them are used.
    mean
        Expected counts at size factor 1, classes x used genes.
    dispersion, zero_inflation
        Per used gene, or None for none.
    """

    def __init__(
        self,
        n_columns: int,
        genes: np.ndarray,
        mean: np.ndarray,
        dispersion: np.ndarray | None,
        zero_inflation: np.ndarray | None,
    ) -> None:
        self._mean = np.ascontiguousarray(np.maximum(mean, _SMALLEST_MEAN))
        self._poisson = dispersion is None and zero_inflation is None
        self._inflated = zero_inflation is not None
        if self._poisson:
            self._log_mean = Table(np.log(self._mean).T, genes, n_columns)
            return
        self._gene_of = np.full(n_columns, -1, np.int32)
        self._gene_of[genes] = np.arange(len(genes))
        if self._inflated:
            self._pairs = np.stack([self._mean, np.log(self._mean)], axis=2)
        else:  # the last class fills an odd place
            second = self._mean[np.minimum(np.arange(1, len(mean) + 1, 2), len(mean) - 1)]
            self._pairs = 1 / np.stack([self._mean[::2], second], axis=2)
        self._dispersion = np.maximum(np.zeros(len(genes)) if dispersion is None else dispersion, POISSON_DISPERSION)
        self._odds = np.zeros(0) if zero_inflation is None else np.maximum(zero_inflation / (1 - zero_inflation), 1e-70)
        self._panels: dict[int, np.ndarray] = {}

    def __call__(self, counts: Block, size: np.ndarray) -> np.ndarray:
        """Return log-likelihoods, samples x classes."""
        if self._poisson:
            return self._log_mean.times(counts) - size[:, None] * self._mean.sum(axis=1)
        scores, room = self._zero_scores(size), len(self._dispersion) + VECTOR_STEP + 3
        model = self._gene_of, self._pairs, self._dispersion, self._odds
        work = np.empty(room, np.uint32), np.empty((6, room))
        add_count_terms(counts.data, counts.indices, counts.indptr, size, *model, *work, scores)
        return scores

    def _exact_zero_scores(self, size: np.ndarray) -> np.ndarray:
        scores = np.empty((len(size), len(self._mean)))
        sum_zero_terms(size, self._mean, self._dispersion, self._odds, np.empty(len(self._dispersion) + 3), scores)
        return scores

    def _zero_scores(self, size: np.ndarray) -> np.ndarray:
        """Score an all-zero sample of each size. That is smooth in log size, so crowded panels are interpolated."""
        n_nodes = _NODES[self._inflated]
        if len(size) <= n_nodes:
            return self._exact_zero_scores(size)
        scores = np.empty((len(size), len(self._mean)))
        position = np.log(size) / _PANEL_WIDTH
        panel_of = np.floor(position).astype(int)
        for panel in np.unique(panel_of):
            rows = np.flatnonzero(panel_of == panel)
            if len(rows) <= n_nodes and panel not in self._panels:
                scores[rows] = self._exact_zero_scores(size[rows])
                continue
            if panel not in self._panels:
                angles = np.pi * (np.arange(n_nodes) + 0.5) / n_nodes
                at_nodes = self._exact_zero_scores(np.exp((panel + (np.cos(angles) + 1) / 2) * _PANEL_WIDTH))
                coefficients = np.cos(np.outer(np.arange(n_nodes), angles)) @ at_nodes * (2 / n_nodes)
                coefficients[0] /= 2
                self._panels[panel] = coefficients
            angles = np.arccos(2 * (position[rows] - panel) - 1)
            scores[rows] = np.cos(np.outer(angles, np.arange(n_nodes))) @ self._panels[panel]
        return scores
