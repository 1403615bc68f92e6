"""Ranking genes before a classifier sees them."""

import numpy as np

from countclass._stats.cohort import Cohort
from countclass._stats.glm import dispersion_given_design, likelihood_ratio

SCREENS = ("between_within", "nb_test", "variance")


def screening_statistic(cohort: Cohort, screening: str) -> np.ndarray:
    """Return a statistic per gene, larger for a more promising one. Only `nb_test` adjusts for covariates."""
    if screening not in SCREENS:
        raise ValueError(f"screening is one of {', '.join(SCREENS)}; got {screening!r}.")
    if screening == "nb_test":
        return likelihood_ratio(cohort, dispersion_given_design(cohort))
    logs = np.log1p(cohort.normalized.data)
    sums, squares = cohort.class_sums(logs), cohort.class_sums(logs * logs).sum(axis=0)
    number = cohort.class_sizes[:, None]
    explained, overall = (sums**2 / number).sum(axis=0), sums.sum(axis=0) ** 2 / number.sum(axis=0)
    if screening == "variance":
        return np.maximum(squares - overall, 0) / np.maximum(number.sum(axis=0) - 1, 1)
    # The small term keeps rounding error from ranking a constant gene.
    return np.maximum(explained - overall, 0) / (squares - explained + 1e-10 * squares + 1e-300)


def rank_genes(statistic: np.ndarray) -> np.ndarray:
    """Return gene positions from the best to the worst."""
    return np.argsort(-statistic, kind="stable")


def screen_sizes(
    n_genes: int | str | None, available: int, *, smallest: int = 10, largest: int | None = None
) -> list[int]:
    """Return the numbers of genes to try, ascending: several for `"auto"`, else the one asked for."""
    if n_genes is None:
        return [available]
    if isinstance(n_genes, str):
        top = min(available, largest or available)
        steps = smallest * 3 ** np.arange(12)
        return [*map(int, steps[steps < top / 1.5]), top]
    return [min(n_genes, available)]
