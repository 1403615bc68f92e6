"""The published simulation designs: each one's defaults, and how it draws the true parameters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# Maximum-likelihood gamma distribution of the gene means of gse47474.
BASELINE_SHAPE, BASELINE_SCALE = 0.8, 226
THREE_CLASS_PATTERNS = np.array([[1, 0, -1], [0, 1, 1], [-1, -1, 0]])


class Genes(NamedTuple):
    """True parameters, one row a gene."""

    mean: np.ndarray
    dispersion: np.ndarray
    log_fold_change: np.ndarray  # genes × classes
    covariate_effect: np.ndarray  # genes × (sex, age)


class Design(NamedTuple):
    """A paper's simulation; `defaults` also lists the options that it has."""

    draw_genes: Callable[[dict[str, Any], np.random.Generator], Genes]
    size_factor_range: tuple[float, float]
    defaults: dict[str, Any]


def _log_normal_effects(settings: dict[str, Any], rng: np.random.Generator) -> Genes:
    n_genes = settings["n_genes"]
    mean = rng.exponential(25, n_genes)
    effect = rng.normal(0, settings["effect_size"], (n_genes, settings["n_classes"]))
    effect[~_choose(n_genes, settings["de_rate"], rng)] = 0
    return Genes(mean, np.full(n_genes, float(settings["dispersion"])), effect, np.zeros((n_genes, 2)))


def _patterned_effects(settings: dict[str, Any], rng: np.random.Generator) -> Genes:
    n_genes = settings["n_genes"]
    if settings["baseline"] is None:
        mean = rng.gamma(BASELINE_SHAPE, BASELINE_SCALE, n_genes)
    else:
        mean = rng.choice(settings["baseline"], n_genes)
    effect = _patterns(n_genes, settings["n_classes"], rng) * _magnitudes(settings["effect_size"], (n_genes, 1), rng)
    effect[~_choose(n_genes, settings["de_rate"], rng)] = 0
    dispersion = np.zeros(n_genes)
    if settings["dispersion"] > 0:  # the paper draws the inverse of the dispersion
        dispersion = 1 / _truncated_normal(1 / settings["dispersion"], 0, (n_genes,), rng)
    covariate_effect = np.zeros((n_genes, 2))
    if "covariate_rate" in settings:
        rate = settings["covariate_rate"]
        affected = rng.choice([[1, 1], [1, 0], [0, 1], [0, 0]], n_genes, p=[rate / 3] * 3 + [1 - rate])
        sign = rng.choice([-1, 1], (n_genes, 2))
        covariate_effect = affected * sign * _magnitudes(settings["covariate_effect"], (n_genes, 2), rng)
    return Genes(mean, dispersion, effect, covariate_effect)


def _choose(n: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(n) < round(rate * n)


def _patterns(n_genes: int, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    """Draw each gene's direction (-1, 0 or 1) in each class, never the same in all."""
    if n_classes == 3:
        return rng.choice(THREE_CLASS_PATTERNS, n_genes)
    patterns = np.zeros((n_genes, n_classes), dtype=int)
    while (flat := np.ptp(patterns, axis=1) == 0).any():
        patterns[flat] = rng.integers(-1, 2, (flat.sum(), n_classes))
    return patterns


def _magnitudes(centre: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return _truncated_normal(centre, centre / 2, shape, rng) if centre > 0 else np.zeros(shape)


def _truncated_normal(centre: float, lowest: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    values = rng.normal(centre, 0.1, shape)
    while (low := values <= lowest).any():
        values[low] = rng.normal(centre, 0.1, low.sum())
    return values


_ZINB = {"n_samples": 100, "n_genes": 100, "n_classes": 2, "dispersion": 0.2, "de_rate": 0.2, "effect_size": 0.2}
_GLM = {"n_samples": 120, "n_genes": 1000, "n_classes": 3, "dispersion": 0.1, "de_rate": 0.3, "effect_size": 0.25}

DESIGNS = {
    "zinb": Design(_log_normal_effects, (0.2, 2.2), _ZINB | {"zero_inflation": 0.1}),
    "glm": Design(_patterned_effects, (0.75, 1.25), _GLM | {"baseline": None}),
    "glm_covariates": Design(
        _patterned_effects, (0.75, 1.25), _GLM | {"baseline": None, "covariate_rate": 0.25, "covariate_effect": 0.5}
    ),
    "transform": Design(
        _log_normal_effects, (0.2, 2.2), _ZINB | {"n_genes": 10_000, "dispersion": 0.1, "de_rate": 0.05}
    ),
}
