"""The default method beside what a scikit-learn user would write: in time on cohorts, and in error on rare types."""

import tracemalloc
import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import countclass as cc
from benchmarks.measure import print_table, seconds

_COHORTS = (
    "tissue_tcga_normal",
    "tissue_tcga_tumour",
    "montpick_sex",
    "tb_london",
    "tb_south_africa",
    "tb_brazil_leong",
)
_SHARES = np.array([30, 22, 16, 11, 8, 5, 3, 2, 1.2, 0.8, 0.5, 0.5]) / 100
#: Genes, the spread of a log fold change, the share of genes that have one, and the mean log count.
_SIGNALS = {"1,000 genes, few large changes": (1000, 0.5, 0.1, -1.2), "2,000 genes, many small": (2000, 0.25, 0.3, -2)}
_TEST_CELLS = 8000


def _plain_pipeline(adata: ad.AnnData) -> None:
    logs = np.log1p(adata.X / adata.X.sum(axis=1, keepdims=True) * 1e6)
    make_pipeline(SelectKBest(k=1000), StandardScaler(), LogisticRegressionCV(Cs=5, cv=5)).fit(logs, adata.obs["label"])


def _times(tasks: Path | None) -> Iterator[list[Any]]:
    cohorts = {name: ad.read_h5ad(tasks / f"{name}.h5ad") for name in _COHORTS} if tasks else {}
    cohorts["simulated"] = cc.datasets.simulate("transform", n_samples=300, n_genes=60_000)
    for name, adata in cohorts.items():
        fit = partial(cc.tl.fit, adata, n_jobs=1)
        # In turns, so that a busy spell of the machine hits both.
        ours, theirs = np.min([(seconds(fit), seconds(partial(_plain_pipeline, adata))) for _ in range(7)], axis=0)
        tracemalloc.start()
        fit()
        memory = tracemalloc.get_traced_memory()[1] / (8 * adata.n_obs * adata.n_vars)
        tracemalloc.stop()
        adata.obs["plate"] = np.random.default_rng(0).integers(35, size=adata.n_obs).astype(str)
        adjusted = seconds(partial(fit, covariates="plate"), 3) / ours if name in _COHORTS[:3] else np.nan
        yield [name, f"{adata.n_obs} x {adata.n_vars:,}", ours, ours / theirs, memory, adjusted]


def _correlated_cells(n: int, n_genes: int, effect: float, rate: float, level: float) -> tuple[Any, np.ndarray]:
    rng, n_types = np.random.default_rng(1), len(_SHARES)
    labels, base = rng.choice(n_types, n, p=_SHARES), rng.normal(level, 1.2, n_genes)
    changes = rng.normal(0, effect, (n_types, n_genes)) * (rng.random((n_types, n_genes)) < rate)
    loadings = rng.normal(0, 0.3, (12, n_genes)) * (rng.random((12, n_genes)) < 0.5)
    blocks = []
    for own in np.array_split(labels, n // 4000 + 1):
        log_mean = base + changes[own] + rng.normal(size=(len(own), 12)) @ loadings + rng.normal(0, 0.3, (len(own), 1))
        blocks.append(sparse.csr_array(rng.poisson(np.exp(log_mean))))
    return sparse.vstack(blocks, format="csr"), labels


def _rare_types() -> Iterator[list[Any]]:
    for name, signal in _SIGNALS.items():
        for n in (3000, 40_000):
            counts, labels = _correlated_cells(n + _TEST_CELLS, *signal)
            totals = counts.sum(axis=1)[:, None]
            logs = np.log1p(counts.toarray() / totals * np.median(totals)).astype(np.float32)
            logs = StandardScaler().fit(logs[:n]).transform(logs)
            row: list[Any] = [name, n]
            for model, values in (
                (cc.models.CountClassifier(n_jobs=1), counts),
                (LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"), logs),
                (LogisticRegression(C=0.03), logs),
            ):
                calls = model.fit(values[:n], labels[:n]).predict(values[n:])
                row.append(f"{np.mean(calls != labels[n:]):.3f}, {1 - balanced_accuracy_score(labels[n:], calls):.3f}")
            yield row


def run(_: Path, options: Namespace) -> None:
    """Print the tables."""
    warnings.simplefilter("ignore")
    header = ["cohort", "size", "fit, s", "times the pipeline", "memory / matrix", "with 35 levels / without"]
    print_table(header, _times(options.tasks))
    print_table(["signal", "cells", "`auto`", "shrinkage LDA", "logistic regression"], _rare_types())
