"""Simulated cohorts with known parameters. They share no code with the models, so that they can test them."""

from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from countclass.datasets._designs import DESIGNS, Genes

_LEAST = {"n_samples": 1, "n_genes": 1, "n_classes": 2}
_RATES = {"zero_inflation", "de_rate", "covariate_rate"}
_BLOCK_VALUES = 2**20


def simulate(
    design: Literal["zinb", "glm", "glm_covariates", "transform"] = "zinb",
    *,
    n_samples: int | None = None,
    n_genes: int | None = None,
    n_classes: int | None = None,
    dispersion: float | None = None,
    zero_inflation: float | None = None,
    de_rate: float | None = None,
    effect_size: float | None = None,
    baseline: ArrayLike | None = None,
    covariate_rate: float | None = None,
    covariate_effect: float | None = None,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Simulate labelled counts from a published design, with the true parameters.

    A count is negative binomial with mean ``size factor × gene mean × exp(log fold change + covariates · effects)``.
    Classes take turns along the rows, so ``adata[:n]`` and ``adata[n:]`` are a balanced training and test set from
    the same truth. An option left at `None` takes the design's default; one that the design lacks is an error.

    Parameters
    ----------
    design
        ``"zinb"``: Zhu et al. (2021). ``"glm"`` and ``"glm_covariates"``: simulations 1 and 2 of Rahman et al.
        (2019). ``"transform"``: Zararsız et al. (2017).
    n_samples
        Samples over all classes. Default: 100; 120 in the ``glm`` designs.
    n_genes
        Default: 100 (``zinb``), 1,000 (``glm`` designs) or 10,000 (``transform``).
    n_classes
        Default: 2; 3 in the ``glm`` designs.
    dispersion
        Variance = μ + dispersion · μ², so 0 is Poisson. In the ``glm`` designs the genes' dispersions scatter
        around it. Default: 0.2 (``zinb``), otherwise 0.1.
    zero_inflation
        Probability that a count is replaced by zero (``zinb`` only). Default: 0.1.
    de_rate
        Share of genes that differ between classes. Default: 0.2 (``zinb``), 0.3 (``glm`` designs) or 0.05.
    effect_size
        Standard deviation of each class's log fold change (default 0.2), or in the ``glm`` designs the typical
        size of a log fold change that is not zero (default 0.25).
    baseline
        Gene means to draw from (``glm`` designs only), such as ``gse47474().X.mean(axis=0)``. By default they come
        from a gamma distribution fitted to those.
    covariate_rate
        Probability that a gene depends on sex, age or both (``glm_covariates`` only). Default: 0.25.
    covariate_effect
        Typical size of a covariate's coefficient that is not zero (``glm_covariates`` only). Default: 0.5.
    rng
        Seed or generator. The genes' parameters do not depend on `n_samples`.

    Returns
    -------
    AnnData
        Counts in ``.X``; ``obs["label"]``, ``obs["true_size_factor"]``, and with covariates ``obs["sex"]`` (0 or 1)
        and ``obs["age"]``; ``var["true_mean"]``, ``var["true_dispersion"]``, ``var["true_de"]``,
        ``var["true_zero_inflation"]``; ``varm["true_log_fold_change"]`` (genes × classes, natural log, relative to
        ``true_mean``), ``varm["true_covariate_effect"]`` (genes × 2 for sex and age; zeros without covariates);
        the settings in ``uns["simulation"]``.

    Examples
    --------
    >>> adata = simulate(n_samples=250, dispersion=0.0, zero_inflation=0.3)
    >>> train, test = adata[:50], adata[50:]
    """
    settings = _settings(
        design,
        n_samples=n_samples,
        n_genes=n_genes,
        n_classes=n_classes,
        dispersion=dispersion,
        zero_inflation=zero_inflation,
        de_rate=de_rate,
        effect_size=effect_size,
        baseline=baseline,
        covariate_rate=covariate_rate,
        covariate_effect=covariate_effect,
    )
    generator = np.random.default_rng(rng)
    genes = DESIGNS[design].draw_genes(settings, generator)
    n, excess_zeros = settings["n_samples"], settings.get("zero_inflation", 0.0)

    classes = np.arange(n) % settings["n_classes"]
    size_factors = generator.uniform(*DESIGNS[design].size_factor_range, n)
    obs = {
        "label": pd.Categorical.from_codes(classes, _names("class", settings["n_classes"])),
        "true_size_factor": size_factors,
    }
    covariates = np.zeros((n, 2))
    if "covariate_rate" in settings:
        obs |= {"sex": generator.integers(0, 2, n), "age": generator.gamma(5, 1 / 10, n)}
        covariates = np.column_stack([obs["sex"], obs["age"]])

    var = {
        "true_mean": genes.mean,
        "true_dispersion": genes.dispersion,
        "true_de": np.ptp(genes.log_fold_change, axis=1) > 0,
        "true_zero_inflation": excess_zeros,
    }
    record = {"design": design} | {name: value for name, value in settings.items() if value is not None}
    if isinstance(rng, Integral) and rng < 2**63:  # what HDF5 can hold
        record["rng"] = int(rng)
    return AnnData(
        _draw_counts(genes, classes, size_factors, covariates, excess_zeros, generator),
        obs=pd.DataFrame(obs, index=_names("sample", n)),
        var=pd.DataFrame(var, index=_names("gene", settings["n_genes"])),
        varm={"true_log_fold_change": genes.log_fold_change, "true_covariate_effect": genes.covariate_effect},
        uns={"simulation": record},
    )


def _settings(design: str, **options: Any) -> dict[str, Any]:
    if design not in DESIGNS:
        raise ValueError(f"Unknown design {design!r}. Choose from {', '.join(DESIGNS)}.")
    settings = dict(DESIGNS[design].defaults)
    for name, value in options.items():
        if value is None:
            continue
        if name not in settings:
            owners = " or ".join(repr(key) for key, other in DESIGNS.items() if name in other.defaults)
            raise ValueError(f"The {design!r} design has no option {name}. Leave it out, or use the design {owners}.")
        settings[name] = _checked(name, value)
    return settings


def _checked(name: str, value: Any) -> Any:
    if name == "baseline":
        means = np.array(value, dtype=float).squeeze()
        if means.ndim > 1 or means.size == 0 or not np.all(np.isfinite(means) & (means >= 0)):
            raise ValueError("baseline must be a vector of finite, non-negative gene means, such as X.mean(axis=0).")
        return means.ravel()
    if name in _LEAST:
        if not isinstance(value, Integral) or int(value) < _LEAST[name]:
            raise ValueError(f"{name} must be a whole number of at least {_LEAST[name]}, not {value!r}.")
        return int(value)
    highest, wanted = (1, "between 0 and 1") if name in _RATES else (np.finfo(float).max, "finite and at least 0")
    if not isinstance(value, Real) or not 0 <= float(value) <= highest:
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")
    return float(value)


def _names(prefix: str, n: int) -> list[str]:
    return [f"{prefix}_{i + 1}" for i in range(n)]


def _draw_counts(
    genes: Genes,
    classes: np.ndarray,
    size_factors: np.ndarray,
    covariates: np.ndarray,
    excess_zeros: float,
    rng: np.random.Generator,
) -> np.ndarray:
    counts = np.empty((len(classes), len(genes.mean)), dtype=np.int64)
    step = max(1, _BLOCK_VALUES // len(genes.mean))
    for start in range(0, len(counts), step):
        rows = slice(start, start + step)
        effect = genes.log_fold_change.T[classes[rows]] + covariates[rows] @ genes.covariate_effect.T
        mean = size_factors[rows, None] * genes.mean * np.exp(effect)
        if genes.dispersion.any():  # a Poisson with a gamma-distributed mean is negative binomial
            mean *= rng.gamma(1 / genes.dispersion, genes.dispersion, mean.shape)
        counts[rows] = rng.poisson(mean)
        if excess_zeros:
            counts[rows] *= rng.random(mean.shape) >= excess_zeros
    return counts
