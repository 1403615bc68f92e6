import numpy as np
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import countclass as cc
from cohorts import draw_counts, make_cohort
from countclass._data import CountSource
from countclass._stats.normalization import power
from countclass._stats.normalization.size_factors import NORMALIZATIONS, fit_normalizer


def block(values):
    return CountSource(np.asarray(values)).load()


def factors(counts, **options):
    return (
        cc.pp.size_factors(AnnData(np.asarray(counts)), copy=True, **options).obs["countclass_size_factor"].to_numpy()
    )


@pytest.mark.parametrize("method", ["total", "median_ratio", "quantile"])
def test_factors_match_poiclaclu(reference, method):
    expected = reference["size_factors"][method]
    np.testing.assert_allclose(factors(reference["train"], normalization=method) / 30, expected["train"], rtol=1e-6)
    normalizer = fit_normalizer(block(reference["train"]), method)[0]
    np.testing.assert_allclose(normalizer(block(reference["test"])) / 30, expected["test"], rtol=1e-6)


def test_poscounts_matches_deseq2(reference):
    expected = np.array(reference["deseq2"]["poscounts_size_factors"])
    np.testing.assert_allclose(factors(reference["train"], normalization="poscounts"), expected / expected.mean(), 1e-6)


def test_tmm_matches_edger(reference):
    ours = factors(reference["train"], normalization="tmm", tmm_reference="sample") / np.sum(reference["train"], axis=1)
    np.testing.assert_allclose(ours / np.exp(np.log(ours).mean()), reference["edger"]["tmm_norm_factors"], rtol=1e-6)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_the_power_matches_poiclaclu(reference, container):
    adata = AnnData(container(np.array(reference["train"])))
    cc.pp.power_transform(adata)
    assert adata.uns["countclass_power"] == pytest.approx(reference["power"], abs=1e-6)
    transformed = sparse.csr_array(adata.layers["countclass_power"]).toarray()
    np.testing.assert_allclose(transformed, np.array(reference["train"]) ** reference["power"], rtol=1e-6)


@given(seed=st.integers(0, 10**6), n_genes=st.integers(1, 30), zeros=st.floats(0, 0.9))
def test_quantiles_and_medians_of_new_samples_match_numpy(seed, n_genes, zeros):
    rng = np.random.default_rng(seed)
    train, new = rng.integers(1, 50, (4, n_genes)), draw_counts(rng, np.full((6, n_genes), 20.0), 0.5, zeros)
    new = new[new.any(axis=1)]
    if not len(new):
        return
    normalizer = fit_normalizer(block(train), "quantile")[0]
    np.testing.assert_allclose(normalizer(block(new)) * normalizer.scale, np.quantile(new, 0.75, axis=1).clip(1))
    normalizer = fit_normalizer(block(train), "median_ratio")[0]
    ratios = new / np.exp(np.log(train).mean(axis=0))
    expected = [np.median(row) or np.median(row[row > 0]) for row in ratios]
    np.testing.assert_allclose(normalizer(block(new)) * normalizer.scale, expected)


def test_auto_resists_a_dominant_gene():
    counts = make_cohort(effect=0, dispersion=0.02).X
    expected = factors(counts)
    counts[:, 0] = np.random.default_rng(0).integers(1e4, 1e7, len(counts))
    np.testing.assert_allclose(factors(counts), expected, rtol=0.1)


def test_auto_uses_totals_for_shallow_sparse_counts():
    counts = np.random.default_rng(0).poisson(0.2, (30, 500))
    np.testing.assert_allclose(factors(counts), counts.sum(axis=1) / counts.sum(axis=1).mean())
    with pytest.raises(ValueError, match=r"75th percentile is 0.*poscounts"):
        factors(counts, normalization="quantile")


@pytest.mark.parametrize("method", NORMALIZATIONS)
def test_missing_genes_leave_factors_about_as_they_were(method):
    counts = make_cohort(n_genes=600, effect=0, dispersion=0.01).X
    normalizer, size = fit_normalizer(block(counts), method)
    present = counts.mean(axis=0) < np.quantile(counts.mean(axis=0), 0.8)
    np.testing.assert_allclose(normalizer(block(counts * present), present), size, rtol=0.15)


@pytest.mark.parametrize("ignore_zeros", [False, True])
@pytest.mark.parametrize("dispersion", [0, 0.05, 0.5, 5])
def test_a_large_cohorts_power_is_that_of_a_full_search(monkeypatch, dispersion, ignore_zeros):
    counts = sparse.csr_array(cc.datasets.simulate(n_samples=120, dispersion=dispersion).X.astype(float))
    expected = power.choose_power(counts, ignore_zeros=ignore_zeros)
    monkeypatch.setattr(power, "_MANY_VALUES", 0)
    assert power.choose_power(counts, ignore_zeros=ignore_zeros) == expected
