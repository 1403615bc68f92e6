"""Negative binomial regression of each gene on class and covariates; see docs/methods/nb-glm.md.

Coefficients are an array of (1 + classes + design columns) x genes: the intercept, each class's deviation from it
(they sum to 0), and the covariates' effects.
"""

from countclass._stats.glm._inference import dispersion_given_design, likelihood_ratio
from countclass._stats.glm._kernels import MAX_LOG_MEAN
from countclass._stats.glm._observations import Observations
from countclass._stats.glm._path import PenaltyPath
from countclass._stats.glm._solver import TOLERANCE, Solver, solve_in_chunks

__all__ = [
    "MAX_LOG_MEAN",
    "TOLERANCE",
    "Observations",
    "PenaltyPath",
    "Solver",
    "dispersion_given_design",
    "likelihood_ratio",
    "solve_in_chunks",
]
