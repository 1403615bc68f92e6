import numpy as np
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import countclass as cc
from cohorts import make_cohort
from countclass._stats import poisson_distance


def distances(counts, **options):
    return cc.tl.poisson_distance(AnnData(counts), copy=True, **options).obsp["countclass_poisson_distance"]


def test_matches_poiclaclu(reference):
    np.testing.assert_allclose(distances(np.array(reference["train"])), reference["poisson_distance"], rtol=1e-9)


@given(st.integers(0, 1000), st.sampled_from([0, 0.7]), st.sampled_from([1.0, 0.4]))
def test_matches_the_formula(seed, zeros, power):
    counts = make_cohort(n=4, zero_inflation=zeros, seed=seed).X
    found = distances(sparse.csr_matrix(counts), power=power)
    for i, j in np.ndindex(4, 4):
        pair = counts[[i, j]] ** power
        expected = np.outer(pair.sum(axis=1), pair.sum(axis=0)) / pair.sum()
        ratio = (pair + 1) / (expected + 1)
        assert found[i, j] == pytest.approx((expected - expected * ratio + pair * np.log(ratio)).sum(), abs=1e-8)


def test_threads_change_nothing(monkeypatch):
    counts = make_cohort().X
    expected = distances(counts)
    monkeypatch.setattr(poisson_distance, "_TERMS_PER_TASK", 5000)
    np.testing.assert_array_equal(distances(counts, n_jobs=3), expected)


def test_refusals():
    with pytest.raises(ValueError, match=r"limit .* is 10,000"):
        distances(sparse.csr_matrix((10_001, 5)))
    with pytest.raises(ValueError, match="Drop '1'"):
        distances(np.array([[1, 2], [0, 0], [3, 1]]))
