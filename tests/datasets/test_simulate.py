import numpy as np
import pytest
from anndata import read_h5ad
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from countclass.datasets import simulate

DESIGNS = ["zinb", "glm", "glm_covariates", "transform"]


def true_means(adata):
    effect = adata.varm["true_log_fold_change"].T[adata.obs["label"].cat.codes]
    if "sex" in adata.obs:
        effect = effect + adata.obs[["sex", "age"]].to_numpy() @ adata.varm["true_covariate_effect"].T
    return np.outer(adata.obs["true_size_factor"], adata.var["true_mean"]) * np.exp(effect)


@pytest.mark.parametrize("dispersion", [0.0, 0.5])
@pytest.mark.parametrize("design", DESIGNS)
def test_counts_follow_the_stated_truth(design, dispersion):
    adata = simulate(design, n_samples=400, n_genes=100, dispersion=dispersion, de_rate=0.5)
    mean, phi = true_means(adata), adata.var["true_dispersion"].to_numpy()
    counts = stats.nbinom(1 / phi, 1 / (1 + phi * mean)) if dispersion else stats.poisson(mean)
    excess = adata.var["true_zero_inflation"].to_numpy()
    below, up_to = (np.where(x < 0, 0, excess + (1 - excess) * counts.cdf(x)) for x in (adata.X - 1, adata.X))
    # A draw between the two is uniform only if each count has the stated distribution.
    uniform = below + np.random.default_rng(1).random(mean.shape) * (up_to - below)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.001
    assert np.median(phi) == pytest.approx(dispersion, rel=0.05)


def test_the_zinb_design_has_the_papers_distributions():
    adata = simulate(n_samples=300, n_genes=3000)
    assert stats.kstest(adata.var["true_mean"], stats.expon(scale=25).cdf).pvalue > 0.001
    assert stats.kstest(adata.obs["true_size_factor"], stats.uniform(0.2, 2).cdf).pvalue > 0.001
    effects = adata.varm["true_log_fold_change"][adata.var["true_de"]]
    assert effects.shape == (600, 2)
    assert stats.kstest(effects.ravel(), stats.norm(0, 0.2).cdf).pvalue > 0.001


def test_the_covariate_design_has_the_papers_patterns():
    adata = simulate("glm_covariates", n_genes=3000, covariate_rate=0.6, covariate_effect=0.7, baseline=[5, 50])
    classes, covariates = adata.varm["true_log_fold_change"], adata.varm["true_covariate_effect"]
    assert set(map(tuple, np.sign(classes))) == {(0, 0, 0), (1, 0, -1), (0, 1, 1), (-1, -1, 0)}
    assert np.abs(classes[classes != 0]).min() > 0.125
    assert (covariates != 0).mean(axis=0) == pytest.approx([0.4, 0.4], abs=0.03)
    assert np.abs(covariates[covariates != 0]).mean() == pytest.approx(0.7, abs=0.01)
    assert set(adata.var["true_mean"]) == {5, 50}


@given(st.sampled_from(DESIGNS), st.integers(2, 6), st.integers(1, 40), st.floats(0, 1), st.integers(0, 99))
def test_any_head_is_balanced_and_shares_the_truth(design, n_classes, n, de_rate, rng):
    options = {"n_genes": 30, "n_classes": n_classes, "de_rate": de_rate, "rng": rng}
    adata = simulate(design, n_samples=50, **options)
    assert np.ptp(adata.obs["label"][:n].value_counts()) <= 1
    assert adata.var["true_de"].sum() == round(30 * de_rate)
    assert adata.var.equals(simulate(design, n_samples=n, **options).var)
    assert np.array_equal(adata.X, simulate(design, n_samples=50, **options).X)


def test_the_settings_survive_storage_and_repeat_the_draw(tmp_path):
    simulate("glm_covariates", n_genes=20, baseline=[3.0, 30.0], rng=7).write_h5ad(tmp_path / "a.h5ad")
    stored = read_h5ad(tmp_path / "a.h5ad")
    assert np.array_equal(simulate(**stored.uns["simulation"]).X, stored.X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "nb"}, "Choose from zinb"),
        ({"covariate_rate": 0.5}, "no option covariate_rate.*glm_covariates"),
        ({"design": "glm", "zero_inflation": 0.1}, "no option zero_inflation"),
        ({"design": "glm", "baseline": [[1, 2], [3, 4]]}, "vector"),
        ({"n_classes": 1}, "at least 2"),
        ({"n_samples": 2.5}, "whole number"),
        ({"de_rate": 20}, "between 0 and 1"),
        ({"dispersion": np.nan}, "finite"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(**options)
