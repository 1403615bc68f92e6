"""Small cohorts for tests, made without any of the package's code."""

import numpy as np
import pandas as pd
from anndata import AnnData


def draw_counts(rng, mean, dispersion=0.0, zero_inflation=0.0):
    rate = mean * rng.gamma(1 / dispersion, dispersion, mean.shape) if dispersion else mean
    return rng.poisson(rate) * (rng.random(mean.shape) >= zero_inflation)


def make_cohort(n=36, n_genes=80, classes=("a", "b", "c"), effect=1.0, dispersion=0.1, zero_inflation=0.0, seed=0):
    """Classes take turns, and the first quarter of the genes differs between them."""
    rng = np.random.default_rng(seed)
    codes = np.arange(n) % len(classes)
    log_change = rng.normal(0, effect, (len(classes), n_genes)) * (np.arange(n_genes) < n_genes // 4)
    mean = rng.uniform(0.5, 1.5, (n, 1)) * rng.lognormal(3, 1.2, n_genes) * np.exp(log_change[codes])
    return AnnData(
        draw_counts(rng, mean, dispersion, zero_inflation).astype(np.float64),
        obs=pd.DataFrame({"label": pd.Categorical.from_codes(codes, classes)}, index=[f"sample-{i}" for i in range(n)]),
        var=pd.DataFrame(index=[f"gene{g}" for g in range(n_genes)]),
    )


def make_split(n_train=36, n_test=12, **options):
    adata = make_cohort(n_train + n_test, **options)
    return adata[:n_train].copy(), adata[n_train:].copy()


def snapshot(adata):
    """Something that compares equal while nothing was added to or removed from an AnnData."""
    slots = [sorted(map(str, getattr(adata, name).keys())) for name in ("obsm", "varm", "layers", "uns")]
    return adata.obs.to_csv(), adata.var.to_csv(), slots
