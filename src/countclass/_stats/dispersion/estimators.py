"""Dispersion given the classes: by moments, by maximum likelihood, and by empirical Bayes."""

from functools import partial, reduce
from operator import iadd

import numpy as np
from scipy.special import gammaln

from countclass._data import Cohort, grouped_sums, kernel, take_rows, thread_map
from countclass._stats.dispersion.shrinkage import GRID, grid_maximum, shrink_to_trend
from countclass._stats.fastmath import log1p, log_gamma
from countclass._stats.zero_inflation.zero_counts import ZeroCounts

DISPERSION_ESTIMATORS = ("empirical_bayes", "moments", "mle")

_MEAN_ROUNDS = 2
_MIN_VALUES_FOR_THREADS = 500_000
_TABULATED_COUNTS = 256


def _log_rising(x: np.ndarray) -> np.ndarray:
    """Return log Γ(x + 1/φ) − log Γ(1/φ) + x log φ for each φ of the grid."""
    return gammaln(x[:, None] + 1 / GRID) - gammaln(1 / GRID) + x[:, None] * np.log(GRID)


_RISING = _log_rising(np.arange(float(_TABULATED_COUNTS)))
_RISING_OFFSET = -gammaln(1 / GRID)


@kernel
def _add_rising(
    genes: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    grid: np.ndarray,
    log_grid: np.ndarray,
    offset: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum `_log_rising` by gene: small whole counts from a table."""
    for j in range(len(genes)):
        g, x = np.uint32(genes[j]), values[j]
        if x < len(table) and x == int(x):
            for q in range(len(grid)):
                out[g, q] += table[np.uint32(x), q]
        else:
            for q in range(len(grid)):
                out[g, q] += log_gamma(x + 1.0 / grid[q]) + offset[q] + x * log_grid[q]


def rising_terms(genes: np.ndarray, values: np.ndarray, n_genes: int) -> np.ndarray:
    """Return the part of each gene's log-likelihood that does not involve its means, genes x `GRID`."""
    terms = np.zeros((n_genes, len(GRID)))
    _add_rising(genes, values, _RISING, GRID, np.log(GRID), _RISING_OFFSET, terms)
    return terms


@kernel
def _add_mean_equation(
    genes: np.ndarray,
    values: np.ndarray,
    size: np.ndarray,
    weight: np.ndarray,
    grid: np.ndarray,
    mean: np.ndarray,
    observed: np.ndarray,
    exposure: np.ndarray,
) -> None:
    """At the maximum-likelihood mean, `observed` / `exposure` is that mean."""
    for j in range(len(genes)):
        g, x, s, w = np.uint32(genes[j]), values[j], size[j], weight[j]
        for q in range(len(grid)):
            damped = w / (1.0 + grid[q] * s * mean[g, q])
            observed[g, q] += damped * x
            exposure[g, q] += damped * s


@kernel
def _add_mean_terms(
    genes: np.ndarray,
    values: np.ndarray,
    size: np.ndarray,
    weight: np.ndarray,
    grid: np.ndarray,
    shape: np.ndarray,
    mean: np.ndarray,
    out: np.ndarray,
) -> None:
    for j in range(len(genes)):
        g, x, s, w = np.uint32(genes[j]), values[j], size[j], weight[j]
        for q in range(len(grid)):
            out[g, q] -= w * (x + shape[q]) * log1p(grid[q] * s * mean[g, q])


def _class_curves(cohort: Cohort, zeros: ZeroCounts, cox_reid: bool, label: int) -> np.ndarray:
    totals, rows = cohort.class_totals[label], np.flatnonzero(cohort.labels == label)
    counts, own_zeros = take_rows(cohort.counts, rows), zeros.of_class(label)
    # A gene with no count in this class has a mean of 0, and the same likelihood at any dispersion.
    own_zeros = own_zeros.take(totals[own_zeros.gene] > 0)
    size = np.repeat(cohort.size[rows], np.diff(counts.indptr))
    parts = (
        (counts.indices, counts.data, size, np.ones(counts.nnz)),
        (own_zeros.gene, np.zeros(len(own_zeros.gene)), own_zeros.size, own_zeros.number),
    )
    mean = np.repeat(totals[:, None] / cohort.class_exposure[label], len(GRID), axis=1)
    for _ in range(_MEAN_ROUNDS):
        observed, exposure = np.full((2, *mean.shape), 1e-100)
        for genes, values, sizes, weights in parts:
            _add_mean_equation(genes, values, sizes, weights, GRID, mean, observed, exposure)
        np.divide(observed, exposure, out=mean)
    curves = rising_terms(counts.indices, counts.data, cohort.n_genes)
    for genes, values, sizes, weights in parts:
        _add_mean_terms(genes, values, sizes, weights, GRID, 1 / GRID, mean, curves)
    curves += totals[:, None] * np.log(mean)
    if cox_reid:  # `observed` is also the information about the log mean
        curves -= np.log(observed) * (0.5 * (totals > 0))[:, None]
    return curves


def likelihood_curves(cohort: Cohort, zeros: ZeroCounts, *, cox_reid: bool, n_jobs: int | None = 1) -> np.ndarray:
    """Return each gene's log-likelihood, maximised over its class means, genes x `GRID`."""
    of_class, labels = partial(_class_curves, cohort, zeros, cox_reid), range(cohort.n_classes)
    is_large = cohort.counts.nnz >= _MIN_VALUES_FOR_THREADS
    return reduce(iadd, thread_map(of_class, labels, n_jobs, "Dispersions") if is_large else map(of_class, labels))


def empirical_bayes_dispersion(cohort: Cohort, zeros: ZeroCounts, n_jobs: int | None = 1) -> np.ndarray:
    """Return dispersions from the Cox-Reid likelihood weighted toward a trend in the mean."""
    curves = likelihood_curves(cohort, zeros, cox_reid=True, n_jobs=n_jobs)
    return shrink_to_trend(curves, cohort.class_totals.sum(axis=0), cohort.n_samples - cohort.n_classes)[0]


def mle_dispersion(cohort: Cohort, zeros: ZeroCounts) -> np.ndarray:
    """Return each gene's own maximum-likelihood dispersion."""
    return grid_maximum(likelihood_curves(cohort, zeros, cox_reid=False))


def _scaled_squares(cohort: Cohort) -> tuple[np.ndarray]:
    return (grouped_sums(cohort.stored, cohort.labels, cohort.n_classes, 1 / cohort.size, exponent=2),)


def scaled_squares(cohort: Cohort) -> np.ndarray:
    """Return the sums of x² / s, classes x genes."""
    return cohort.summed(_scaled_squares)[0]


def pearson_terms(
    totals: np.ndarray, squares: np.ndarray, number: np.ndarray, exposure: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, per gene, the spread beyond Poisson's and what a dispersion of 1 would add; their ratio estimates φ.

    The arguments are classes x genes: the sums of x, of x² / s, of 1 and of s over the samples.
    """
    terms = np.zeros((2, totals.shape[1]))
    _add_pearson_terms(totals, squares, np.ascontiguousarray(number, float), np.ascontiguousarray(exposure), *terms)
    return terms[0], terms[1]


@kernel
def _add_pearson_terms(
    totals: np.ndarray,
    squares: np.ndarray,
    number: np.ndarray,
    exposure: np.ndarray,
    surplus: np.ndarray,
    unit: np.ndarray,
) -> None:
    for k in range(len(totals)):
        for g in range(len(unit)):
            mean, freedom = totals[k, g] / exposure[k, g], max(number[k, g] - 1, 0.0)
            surplus[g] += (squares[k, g] - mean * totals[k, g] - freedom * mean) * (freedom > 0)
            # E[mean²] exceeds the true mean² by mean / exposure.
            unit[g] += max(mean * (totals[k, g] - 1), 0.0) * freedom / max(number[k, g], 1.0)


def moment_dispersion(cohort: Cohort, number: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Return moment estimates shrunk toward their median (Yu, Huber and Vitek 2013)."""
    surplus, unit = pearson_terms(cohort.class_totals, scaled_squares(cohort), number, exposure)
    informative = unit > 0
    if informative.sum() < 3:
        return np.maximum(surplus, 0) / np.where(informative, unit, np.inf)
    raw = np.maximum(surplus[informative] / unit[informative], 0)
    target = np.median(raw)
    weight = (len(raw) - 2) * raw.var(ddof=1) / max(((raw - target) ** 2).sum(), 1e-300)
    dispersion = np.full(cohort.n_genes, target)
    dispersion[informative] = weight * target + (1 - weight) * raw
    return dispersion
