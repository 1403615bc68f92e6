import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import countclass as cc
from cohorts import make_cohort


def passed(counts, **options):
    return cc.pp.filter_genes(AnnData(counts), copy=True, **options).var["countclass_passed"].tolist()


def test_both_limits_of_near_zero_variance_are_strict():
    genes = [[0] * 38 + [5] * 2, [0] * 39 + [5], [7] * 40, [0] * 37 + [1, 2, 3], [0] * 38 + [1, 2], [4] * 39 + [0]]
    assert passed(np.array(genes, float).T, min_samples=0) == [True, False, False, True, False, False]


@given(st.integers(0, 1000), st.integers(0, 3), st.sampled_from([0, 2e4]), st.integers(0, 10))
def test_matches_the_definitions(seed, min_count, min_cpm, min_samples):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.geomspace(0.01, 30, 25), (60, 25)).astype(float)
    expressed = ((counts >= min_count) & (counts * 1e6 >= min_cpm * counts.sum(axis=1)[:, None])).sum(axis=0)
    tables = [pd.Series(gene).value_counts().to_numpy() for gene in counts.T]
    varies = [len(table) > 1 and not (table[0] / table[1] > 19 and len(table) < 6) for table in tables]
    options = {"min_count": min_count, "min_cpm": min_cpm, "min_samples": min_samples}
    assert passed(sparse.csc_matrix(counts), **options) == list((expressed >= min_samples) & varies)
    assert passed(counts, near_zero_variance=False, **options) == list(expressed >= min_samples)


def test_the_mask_serves_a_fit():
    adata = make_cohort()
    adata.X[:, 5] = 3
    cc.pp.filter_genes(adata)
    cc.tl.fit(adata, method="poisson", mask_var="countclass_passed")
    assert adata.var_names[adata.var["countclass_mean"].isna()].tolist() == ["gene5"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"min_count": -1}, "min_count"), ({"distinct_share": 10}, "not a percentage"), ({"min_samples": 99}, "None of")],
)
def test_bad_limits(options, message):
    with pytest.raises(ValueError, match=message):
        cc.pp.filter_genes(make_cohort(), **options)
