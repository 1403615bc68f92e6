import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats

import countclass as cc
from cohorts import draw_counts, make_cohort, make_split, snapshot
from countclass._stats.screening import SCREENS


def statistic(adata, **options):
    return cc.pp.screen_genes(adata, copy=True, **options).var["countclass_screen_statistic"].to_numpy()


def test_the_test_ranks_genes_like_deseq2(reference):
    adata = AnnData(np.array(reference["train"], float))
    adata.obs["label"] = pd.Categorical(reference["labels"])
    expected = np.array(reference["deseq2"]["lrt_statistic"], float)
    assert stats.spearmanr(statistic(adata), expected, nan_policy="omit").statistic > 0.98


def test_the_plain_statistics_are_those_of_log_counts():
    adata = make_cohort()
    totals = adata.X.sum(axis=1, keepdims=True)
    logs = np.log1p(adata.X / totals * totals.mean())
    variance = statistic(adata, label_key=None, method="variance", normalization="total")
    np.testing.assert_allclose(variance, logs.var(axis=0, ddof=1), rtol=1e-5)
    f = stats.f_oneway(logs[0::3], logs[1::3], logs[2::3]).statistic
    np.testing.assert_allclose(statistic(adata, method="between_within", normalization="total"), f * 2 / 33, rtol=1e-5)


def test_given_a_confounder_the_test_keeps_its_level():
    rng = np.random.default_rng(0)
    label = np.arange(60) % 2
    batch = label ^ (np.arange(60) < 12)
    adata = AnnData(draw_counts(rng, np.exp(3 + np.outer(batch, rng.normal(0, 1, 2000))), 0.2).astype(float))
    adata.obs = adata.obs.assign(label=label.astype(str), batch=batch.astype(str))
    critical = stats.chi2.isf(0.05, 1)
    assert (statistic(adata) > critical).mean() > 0.4
    assert 0.03 < (statistic(adata, covariates="batch") > critical).mean() < 0.08


def test_the_best_are_marked_and_an_empty_gene_never_is():
    adata = make_cohort(effect=2)
    adata.X[:, -1] = 0
    var = cc.pp.screen_genes(adata, n_genes=15, copy=True).var
    assert var["countclass_screened"].sum() == var["countclass_screened"].iloc[:20].sum() == 15
    assert var.sort_values("countclass_screen_rank")["countclass_screen_statistic"].is_monotonic_decreasing
    assert not cc.pp.screen_genes(adata, copy=True).var["countclass_screened"].iloc[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "t"}, "method is one of"),
        ({"n_genes": 0}, "n_genes"),
        ({"label_key": None}, "needs a label_key"),
        ({"method": "variance", "covariates": "label"}, "cannot adjust"),
    ],
)
def test_bad_options_are_refused(options, message):
    adata = make_cohort()
    before = snapshot(adata)
    with pytest.raises(ValueError, match=message):
        cc.pp.screen_genes(adata, **options)
    assert snapshot(adata) == before


@pytest.mark.parametrize("screening", [name for name in SCREENS if name != "between_within"])
@pytest.mark.parametrize("method", cc.models.METHODS)
def test_every_estimator_screens(method, screening):
    train, test = make_split(n_test=30, effect=2)
    cc.tl.fit(train, method=method, screening=screening, n_genes=10, inner_cv=2)
    selected = train.var["countclass_selected"].to_numpy()
    assert 0 < selected.sum() <= 10
    assert selected[:20].sum() >= 0.8 * selected.sum()
    cc.tl.predict(test, train)
    assert (test.obs["countclass_label"] == test.obs["label"]).mean() > 0.8
