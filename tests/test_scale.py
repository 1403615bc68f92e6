"""More samples than are held in memory, clusters, limits and interruptions."""

import logging
import os
import tracemalloc
import warnings
from functools import partial

import anndata as ad
import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse

import countclass as cc
from cohorts import make_cohort, make_split, snapshot
from countclass._data import CountSource, _source
from countclass._training.tuning_run import TuningRun
from countclass.models import NBLDA, CountEstimator

IN_BLOCKS = ["auto", "correlated", "poisson", "nb", "zip", "zinb", "nb_glm"]


@pytest.fixture
def small_cohort(monkeypatch):
    """Hold 90 samples in memory, and read the others in blocks of 50."""
    monkeypatch.setattr(CountEstimator, "cohort_limit", 90)
    monkeypatch.setattr(_source, "_MAX_ROWS_PER_BLOCK", 50)


def fit_and_predict(train, test, method):
    cc.tl.fit(train, method=method)
    cc.tl.predict(test, train)
    return test.obsm["countclass_proba"]


@pytest.mark.usefixtures("small_cohort")
def test_class_means_come_from_every_sample():
    train, test = make_split(600)
    model = NBLDA(normalization="total", shrinkage=0.0, dispersion=0.1, n_genes=None, calibrate=False)
    in_blocks = model.fit(train.X, train.obs["label"]).discriminant(test.X)
    model.cohort_limit = 600
    whole = model.fit(train.X, train.obs["label"]).discriminant(test.X)
    np.testing.assert_allclose(np.diff(in_blocks), np.diff(whole), atol=1e-6)


@pytest.mark.usefixtures("small_cohort")
@pytest.mark.parametrize("method", ["correlated", "nb_glm", "zinb"])
def test_samples_beyond_the_subsample_improve_the_model(method):
    gains = []
    for seed in range(3):
        train, test = make_split(1500, 900, effect=0.13, seed=seed)
        few, many = (fit_and_predict(part.copy(), test, method).argmax(axis=1) for part in (train[:90], train))
        gains.append(np.mean(many == test.obs["label"].cat.codes) - np.mean(few == test.obs["label"].cat.codes))
    assert np.mean(gains) > 0.02


@pytest.mark.usefixtures("small_cohort")
@pytest.mark.parametrize("share_seen", [0.15, 1])
def test_samples_beyond_the_subsample_give_one_model_from_any_container(share_seen):
    train, test = make_split(400, 60, effect=0.4)
    for part in (train, test):
        part.X = part.X * (np.random.default_rng(0).random(part.shape) < share_seen)
    expected = fit_and_predict(train.copy(), test.copy(), "auto")
    train.X = sparse.csr_array(train.X)
    np.testing.assert_allclose(fit_and_predict(train, test, "auto"), expected, atol=1e-9)


def test_estimated_counts_too_small_for_single_precision_are_read_like_any_other():
    rng = np.random.default_rng(0)
    values = rng.choice([0, 1e-200, 3.5], (20, 50), p=[0.8, 0.1, 0.1])
    source, rows = CountSource(values), rng.permutation(20)
    np.testing.assert_array_equal(source.survey().detected, (values > 0).sum(axis=1))
    np.testing.assert_array_equal(source.load_rows(rows).toarray(), values[rows])


@pytest.fixture(scope="module")
def cluster():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers, Client(workers) as client:
            yield client


@pytest.mark.usefixtures("small_cohort")
@pytest.mark.parametrize("method", IN_BLOCKS)
def test_a_cluster_gives_the_in_memory_result(cluster, method):
    train, test = make_split(300, 60, effect=0.2)
    expected = fit_and_predict(train.copy(), test.copy(), method)
    train.X = da.from_array(sparse.csr_matrix(train.X), chunks=(70, -1))
    test.X = da.from_array(test.X, chunks=(25, 30))
    np.testing.assert_allclose(fit_and_predict(train, test, method), expected, atol=1e-6)


def test_blocks_are_reduced_on_the_workers(cluster):
    source = CountSource(da.ones((40, 5), chunks=(10, 5)))
    assert os.getpid() not in set(source.map(lambda block, rows: os.getpid()))


@pytest.mark.parametrize("method", ["auto", "zinb", "nb_glm"])
def test_sparse_counts_are_never_made_dense(method):
    n, n_genes = 20_000, 8000
    counts = sparse.random(n, n_genes, 0.004, "csr", rng=0, data_rvs=lambda k: np.ones(k))
    adata = ad.AnnData(counts, obs=pd.DataFrame({"label": np.arange(n) % 2}, index=np.arange(n).astype(str)))
    cc.tl.fit(make_cohort(), method=method)  # compiles
    tracemalloc.start()
    try:
        fit_and_predict(adata, adata, method)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < n * n_genes * 8 / 4


def test_limits_are_refused_before_any_work():
    unreadable = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (2002, 50_000), float)
    with pytest.raises(ValueError, match="1,001 classes, and the limit for NBLDA is 1,000"):
        NBLDA().fit(unreadable, np.arange(2002) // 2)
    with pytest.raises(ValueError, match="Filter the genes"):
        NBLDA().fit(unreadable, np.arange(2002) // 3)
    with pytest.raises(ValueError, match="genes, and the limit is 1,000,000"):
        NBLDA().fit(sparse.csr_array((4, 1_000_001)), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("tool", "n_classes"), [(partial(cc.tl.fit, method="svm"), 101), (cc.tl.fit, 1001), (cc.tl.diagnose, 1001)]
)
def test_tools_refuse_before_they_read_the_counts(tool, n_classes, monkeypatch):
    adata = ad.AnnData(np.ones((2 * n_classes, 5)), obs={"label": np.arange(2 * n_classes) // 2})
    monkeypatch.setattr(CountSource, "map", lambda *_: 1 / 0)
    with pytest.raises(ValueError, match=f"{n_classes:,} classes, and the limit"):
        tool(adata)


def test_a_small_cohort_is_read_once_to_check_it_and_once_to_hold_it(monkeypatch):
    blocks, read = [], CountSource._slice
    monkeypatch.setattr(CountSource, "_slice", lambda *arguments: blocks.append(arguments[1:]) or read(*arguments))
    cc.tl.fit(make_cohort(), method="nb", group_key=None)
    assert blocks.count((0, 36)) == 2


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_leaves_the_object_as_it_was(monkeypatch, n_jobs):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    adata = cc.tl.fit(make_cohort(), method="zinb", copy=True)
    before = snapshot(adata)
    monkeypatch.setattr("countclass._training.search._MIN_VALUES_FOR_THREADS", 0)
    monkeypatch.setattr(TuningRun, "_fold", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cc.tl.fit(adata, method="poisson", n_jobs=n_jobs)
    assert snapshot(adata) == before
