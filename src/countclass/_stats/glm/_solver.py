"""Damped proximal Newton iterations, for many genes at once."""

from collections.abc import Callable, Iterator
from typing import Self, TypeAlias

import numpy as np

from countclass._stats.glm._observations import Observations
from countclass._stats.glm._step import minimise_models

#: Part of the objective: it keeps estimates finite where a class has only zeros or covariates are collinear.
RIDGE = 1e-4
#: A last step that changes no log mean by more than this leaves an error of about its square.
TOLERANCE = 1e-5

_MAX_ITERATIONS = 1000
_DERIVATIVES_PER_CHUNK = 2**19
_MAX_DERIVATIVES = 50_000_000

#: `Observations.derivatives`, or its sum over blocks of samples.
Differentiate: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Solver:
    """Minimises each gene's penalised negative log-likelihood. Every gene needs a count.

    It keeps its last quadratic model of each gene, so that a nearby penalty costs little.

    Parameters
    ----------
    differentiate
        Gives the derivatives for some genes, their coefficients and their dispersions.
    reach
        The largest magnitude in each design column.
    start, dispersion
        Per gene.
    """

    def __init__(
        self, differentiate: Differentiate, reach: np.ndarray, start: np.ndarray, dispersion: np.ndarray
    ) -> None:
        self._differentiate, self._reach, self._dispersion = differentiate, reach, dispersion
        self.n_classes = len(start) - 1 - len(reach)
        if start.size * (2 + len(reach)) > _MAX_DERIVATIVES and len(reach):
            raise ValueError(
                f"{start.shape[1]:,} genes are too many for {self.n_classes} classes and {len(reach)} covariate "
                f"columns. Set n_genes to at most {_MAX_DERIVATIVES // (len(start) * (2 + len(reach))):,}."
            )
        self.restart(start)

    @classmethod
    def of(cls, observations: Observations, dispersion: np.ndarray, *, by_class: bool = False) -> Self:
        """Start on data in memory, from one mean per gene or one for each class."""
        start = observations.rough_coefficients(by_class=by_class)
        return cls(observations.derivatives, observations.reach, start, dispersion)

    def restart(self, coefficients: np.ndarray) -> None:
        """Take the derivatives anew, at these coefficients."""
        self._origin = np.array(coefficients, order="C")
        self.derivatives = self._differentiate(np.arange(len(self._dispersion)), self._origin, self._dispersion)

    def solve(
        self,
        class_penalty: float,
        covariate_penalty: float,
        genes: np.ndarray | None = None,
        tolerance: float = TOLERANCE,
    ) -> np.ndarray:
        """Return the coefficients of some genes, or of all. An infinite penalty holds its coefficients at 0."""
        genes = np.arange(len(self._dispersion)) if genes is None else genes
        n_classes, n_shared = self.n_classes, 1 + len(self._reach)
        penalty = np.repeat([0.0, class_penalty, covariate_penalty], [1, n_classes, n_shared - 1])
        scratch = (
            np.empty(self.derivatives.shape[:2]),
            np.empty((n_shared + 2, n_shared + 1)),
            np.empty((6, len(penalty))),
        )
        solution, pending = np.empty((len(penalty), len(genes))), np.arange(len(genes))
        for _ in range(_MAX_ITERATIONS):
            own, target = genes[pending], np.empty((len(penalty), len(pending)))
            minimise_models(own, self.derivatives, self._origin, penalty, RIDGE, *scratch, target)
            solution[:, pending] = target
            step = target - self._origin[:, own]
            change = np.abs(step[0] + step[1 : 1 + n_classes]).max(axis=0) + self._reach @ np.abs(step[1 + n_classes :])
            far = np.flatnonzero(change > tolerance)
            if len(far) == 0:
                break
            pending, own, change = pending[far], own[far], change[far]
            # The third derivative in a log mean is at most the second, so these steps descend with no line search.
            held_back = np.where(change > 1, 1 - np.log1p(change) / change, 0)
            self._origin[:, own] = origin = target[:, far] - held_back * step[:, far]
            self.derivatives[:, :, own] = self._differentiate(own, origin, self._dispersion[own])
        else:
            solution[:, pending] = self._origin[:, genes[pending]]  # rounding error is all that still moves them
        return solution


def gene_chunks(observations: Observations) -> Iterator[tuple[np.ndarray, Observations]]:
    """Yield positions and data of as many genes at a time as keep their derivatives small."""
    n_genes, n_columns = observations.counts.shape[1], observations.design.shape[1]
    width = max(64, _DERIVATIVES_PER_CHUNK // ((observations.n_classes + n_columns) * (2 + n_columns)))
    for first in range(0, n_genes, width):
        genes = np.arange(first, min(first + width, n_genes))
        yield genes, observations if len(genes) == n_genes else observations.take_genes(genes)


def solve_in_chunks(
    observations: Observations,
    dispersion: np.ndarray,
    class_penalty: float,
    covariate_penalty: float,
    tolerance: float = TOLERANCE,
) -> np.ndarray:
    """Return the coefficients of any number of genes at one pair of penalties."""
    coefficients = np.empty((1 + observations.n_classes + observations.design.shape[1], len(dispersion)))
    for genes, chunk in gene_chunks(observations):
        solver = Solver.of(chunk, dispersion[genes], by_class=class_penalty == 0)
        coefficients[:, genes] = solver.solve(class_penalty, covariate_penalty, tolerance=tolerance)
    return coefficients
