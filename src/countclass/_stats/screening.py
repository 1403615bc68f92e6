"""Ranking genes before a classifier sees them."""

import numpy as np

from countclass._data import Cohort, kernel
from countclass._stats.glm import dispersion_given_design, likelihood_ratio
from countclass._stats.moments import ClassMoments

SCREENS = ("between_within", "nb_test", "variance")


def screening_statistic(cohort: Cohort, screening: str) -> np.ndarray:
    """Return a statistic per gene, larger for a more promising one. Only `nb_test` adjusts for covariates."""
    if screening not in SCREENS:
        raise ValueError(f"screening is one of {', '.join(SCREENS)}; got {screening!r}.")
    if screening == "nb_test":
        return likelihood_ratio(cohort, dispersion_given_design(cohort))
    means, within, _, _ = ClassMoments.of(cohort, adjusted=False)
    between = cohort.class_sizes @ (means - cohort.class_sizes @ means / cohort.n_samples) ** 2
    if screening == "variance":
        return (between + within) / max(cohort.n_samples - 1, 1)
    # The small term keeps rounding error from ranking a constant gene.
    return between / (within + 1e-10 * (cohort.class_sizes @ means**2) + 1e-300)


def rank_genes(cohort: Cohort, statistic: np.ndarray) -> np.ndarray:
    """Return gene positions from the best to the worst, those without counts last."""
    return np.append(best_genes(cohort, statistic, cohort.n_genes), np.flatnonzero(cohort.gene_fingerprint == 0))[
        -cohort.n_genes :
    ]


def best_genes(cohort: Cohort, statistic: np.ndarray, n_genes: int) -> np.ndarray:
    """Return at most `n_genes` of the genes that have any count, best first.

    Ties, as among the many genes seen once, are broken by the genes' counts rather than by their order or by rounding.
    """
    keys = np.empty(cohort.n_genes, np.int64)
    _sorting_keys(statistic.astype(np.float32), cohort.gene_fingerprint.astype(np.float32), keys)
    genes = np.flatnonzero(keys <= min(np.partition(keys, last := min(n_genes, len(keys)) - 1)[last], -1))
    return genes[np.argsort(keys[genes])[:n_genes]] if len(genes) else np.zeros(1, int)


@kernel
def _sorting_keys(statistic: np.ndarray, fingerprint: np.ndarray, keys: np.ndarray) -> None:
    """Pack two numbers into one negative key, or 0 without counts. Positive floats sort as their bits do."""
    first, second = statistic.view(np.int32), fingerprint.view(np.int32)
    for gene in range(len(keys)):
        keys[gene] = -((np.int64(first[gene] if statistic[gene] > 0 else 0) << 32) + second[gene]) * (second[gene] > 0)


def screened_genes(cohort: Cohort, screening: str, n_genes: int) -> np.ndarray:
    """Return the `best_genes` by one of the `SCREENS`."""
    return best_genes(cohort, screening_statistic(cohort, screening), n_genes)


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
