"""Class means and spreads of transformed counts, with covariates taken out."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from countclass._data import Batch, Cohort, Population, class_averages, column_at, kernel, layout
from countclass._stats.count_scales import LOGGED, NO_DISPERSION, PLAIN, STABILISED, transform_row

_PRIOR_FREEDOM = 4


@kernel
def _add_moments(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    size: np.ndarray,
    kind: int,
    dispersion: np.ndarray,
    labels: np.ndarray,
    design: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    products: np.ndarray,
) -> None:
    """Sum transformed counts by class, their squares, and their products with the non-zeros of a design."""
    for row in range(len(size)):
        first, x, of_class = firsts[row], values[firsts[row] : lasts[row]], sums[labels[row]]
        transform_row(x, columns, first, size[row], kind, dispersion, scratch)
        for j in range(len(x)):
            gene, value = column_at(columns, first, j), np.float64(scratch[j])
            of_class[gene] += value
            squares[gene] += value * value
        for column in range(design.shape[1]):
            weight, of_column = design[row, column], products[column]
            for j in range(len(x) if weight != 0 else 0):
                of_column[column_at(columns, first, j)] += weight * scratch[j]


def _sums(
    batch: Batch, labels: np.ndarray, n_classes: int, design: np.ndarray, kind: int, dispersion: np.ndarray
) -> tuple[np.ndarray, ...]:
    sums, squares = np.zeros((n_classes, batch.n_genes)), np.zeros(batch.n_genes)
    products = np.zeros((design.shape[1], batch.n_genes))
    # Less its median, an indicator is mostly 0, so that many levels cost no more than one.
    median = np.sort(design, axis=0)[len(design) // 2]
    rows, labels, design = layout(batch.stored), labels.astype(np.int64), np.ascontiguousarray(design - median)
    scratch = np.empty(batch.n_genes, rows.values.dtype)
    _add_moments(*rows, batch.size, kind, dispersion, labels, design, scratch, sums, squares, products)
    return sums, squares, products + np.outer(median, sums.sum(axis=0)) if len(median) else products


def log_sums(cohort: Cohort) -> tuple[np.ndarray, ...]:
    """Return the sums of log counts by class, of their squares, and of their products with the design."""
    return _sums(cohort, cohort.labels, cohort.n_classes, cohort.design, LOGGED, NO_DISPERSION)


def _plain_sums(cohort: Cohort) -> tuple[np.ndarray, ...]:
    return _sums(cohort, cohort.labels, cohort.n_classes, cohort.design[:, :0], PLAIN, NO_DISPERSION)


class ClassMoments(NamedTuple):
    """Transformed counts regressed on the classes, and within those on the design."""

    #: Classes x genes, and each gene's sum of squares around them.
    means: np.ndarray
    within: np.ndarray
    #: Design columns x genes, and how much of `within` they explain.
    slopes: np.ndarray
    explained: np.ndarray

    @classmethod
    def of(
        cls, cohort: Cohort, kind: int = LOGGED, dispersion: np.ndarray = NO_DISPERSION, *, adjusted: bool = True
    ) -> Self:
        """Read the counts once. Unless `adjusted`, the design is ignored."""
        design = cohort.design if adjusted else cohort.design[:, :0]
        if kind == STABILISED or (kind == PLAIN and adjusted):
            sums, squares, products = _sums(cohort, cohort.labels, cohort.n_classes, design, kind, dispersion)
        else:
            sums, squares, products = cohort.summed(log_sums if kind == LOGGED else _plain_sums)
        means = sums * (1 / cohort.class_sizes[:, None])
        within = np.maximum(squares - np.einsum("kg,kg->g", sums, means), 0)
        if design.shape[1] == 0:
            return cls(means, within, products[:0], np.zeros(cohort.n_genes))
        class_design = class_averages(design, cohort.labels)
        centred, products = design - class_design[cohort.labels], products - class_design.T @ sums
        slopes = np.linalg.pinv(centred.T @ centred, hermitian=True, rcond=1e-10) @ products
        return cls(means, within, slopes, np.einsum("qg,qg->g", slopes, products))


@kernel
def _add_between(means: np.ndarray, sizes: np.ndarray, centre: np.ndarray, between: np.ndarray) -> None:
    """Write each gene's overall mean, and the classes' sum of squares around it."""
    for k in range(len(sizes)):
        own, share = means[k], sizes[k] / sizes.sum()
        for g in range(len(own)):
            centre[g] += share * own[g]
    for k in range(len(sizes)):
        own, size = means[k], sizes[k]
        for g in range(len(own)):
            between[g] += size * (own[g] - centre[g]) * (own[g] - centre[g])


class GeneMoments(NamedTuple):
    """What a cohort says about each gene, on the scale of some transform."""

    #: Classes x genes, at average covariates.
    means: np.ndarray
    centre: np.ndarray
    #: The standard deviation plus half the typical one, so that dividing by it does not blow up quiet genes.
    spread: np.ndarray
    #: Design columns x genes.
    effects: np.ndarray
    #: A moderated F statistic for the classes.
    statistic: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, moments: ClassMoments, better: tuple[np.ndarray, np.ndarray] | None = None) -> Self:
        """Summarise a cohort's moments. `better` has more samples' class means, of the values and the design."""
        (means, within, effects, explained), n_columns = moments, cohort.design.shape[1]
        means, class_design = better or (means, cohort.class_design)
        freedom = max(cohort.n_samples - cohort.n_classes, 1)
        if n_columns:
            # James-Stein: keep only the share of an effect that chance would not explain.
            chance = n_columns * np.maximum(within - explained, 0) / max(freedom - n_columns, 1)
            kept = np.maximum(1 - chance / np.maximum(explained, 1e-300), 0)
            effects = effects * kept
            means, within = means - class_design @ effects, np.maximum(within - explained * kept * (2 - kept), 0)
        centre, between = np.zeros((2, cohort.n_genes))
        _add_between(np.ascontiguousarray(means), cohort.class_sizes.astype(float), centre, between)
        spread = np.sqrt((within + between) * (1 / cohort.n_samples))
        # Genes seen once or never would drag the typical values to 0.
        usual = np.flatnonzero(cohort.detected >= min(2, int(cohort.detected.max())))
        statistic = between / (within + _PRIOR_FREEDOM * _middle(within.take(usual)) / freedom + 1e-12)
        return cls(means, centre, spread + _middle(spread.take(usual)) / 2 + 1e-9, effects, statistic)


def _middle(values: np.ndarray) -> float:
    """Return the upper median, which is found in a tenth of the time. The values are reordered."""
    values.partition(middle := len(values) // 2)
    return values[middle]


def log_moments(cohort: Cohort) -> GeneMoments:
    """Return the moments of log counts. The members of a blend share them."""
    if "log_moments" not in cohort.shared:
        cohort.shared["log_moments"] = GeneMoments.of(cohort, ClassMoments.of(cohort))
    return cohort.shared["log_moments"]


def knowing_more(cohort: Cohort, population: Population) -> Cohort:
    """Return the cohort with `log_moments` whose class means come from a larger population."""
    n_classes = cohort.n_classes
    (sums,) = population.sum(
        lambda batch, labels: _sums(batch, labels, n_classes, batch.design[:, :0], LOGGED, NO_DISPERSION)[:1]
    )
    better = sums / np.bincount(population.labels)[:, None], class_averages(population.design, population.labels)
    informed = replace(cohort)
    informed.shared.update({key: value for key, value in cohort.shared.items() if callable(key)})
    informed.shared["log_moments"] = GeneMoments.of(cohort, ClassMoments.of(cohort), better)
    return informed
