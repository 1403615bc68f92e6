"""Single cells in memory, beside CellTypist, SingleR and one sparse product, the least that a classifier can do."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

import countclass as cc
from benchmarks.cohorts import cells
from benchmarks.measure import print_table, seconds
from benchmarks.peers import celltypist_figures, singler_figures

METHODS = ("poisson", "nb", "zip", "zinb", "nb_glm", "auto")


def _figures(train: AnnData, test: AnnData, method: str, n_jobs: int = 1) -> tuple[float, float, float]:
    fit = seconds(partial(cc.tl.fit, train, method=method, n_jobs=n_jobs), 2)
    predict = seconds(partial(cc.tl.predict, test, train, n_jobs=n_jobs), 3)
    return fit, predict, float(np.mean(test.obs["countclass_label"].to_numpy(str) != test.obs["label"].to_numpy(str)))


def _beside_peers(splits: dict[str, tuple[AnnData, AnnData]], folder: Path, options: Namespace) -> Iterator[list[Any]]:
    peers = {"CellTypist": (celltypist_figures, options.celltypist), "SingleR": (singler_figures, options.rscript)}
    for name, (train, test) in splits.items():
        yield [name, "`auto`", *(ours := _figures(train, test, "auto")), 1.0, 1.0]
        for peer, (figures, interpreter) in peers.items():
            theirs = figures(train, test, folder, interpreter)
            yield [name, peer, *theirs, theirs[0] / ours[0], theirs[1] / ours[1]]


def _with_a_covariate(train: AnnData) -> list[float]:
    train.obs["age"] = np.random.default_rng(0).normal(50, 10, train.n_obs)
    plain, adjusted = (seconds(partial(cc.tl.fit, train, covariates=name, n_jobs=1), 2) for name in (None, "age"))
    return [plain, adjusted / plain]


def _beside_a_product(train: AnnData, test: AnnData) -> Iterator[list[Any]]:
    counts, weights = test.X.astype(np.float64), np.ones((test.n_vars, 10))
    for method in METHODS:
        floor = seconds(lambda: counts @ weights, 5)
        (fit, predict, error), threaded = _figures(train, test, method), _figures(train, test, method, 2)
        yield [f"`{method}`", floor, fit / floor, predict / floor, fit / threaded[0], predict / threaded[1], error]


def _growth(train: AnnData) -> Iterator[list[Any]]:
    base = train[:20_000, ::10].copy()
    wide = AnnData(sparse.hstack([train.X[:20_000, part::10] for part in range(10)], format="csr"), obs=base.obs)
    whole, split = train[:20_000].copy(), train[:20_000].copy()
    split.obs["label"] = split.obs["label"].cat.codes * np.int64(10) + np.arange(split.n_obs) % 10
    base = base[np.diff(base.X.indptr) > 0].copy()
    for method in ("nb", "zinb", "nb_glm", "auto"):
        totals = [sum(_figures(adata, adata, method)[:2]) for adata in (base, wide, whole, split)]
        yield [f"`{method}`", totals[1] / totals[0], totals[3] / totals[2]]


def run(folder: Path, options: Namespace) -> None:
    """Print the tables."""
    source, train, test = cc.datasets.pbmc_facs(), cells(50_000), cells(50_000, held_out=True)
    training = np.random.default_rng(0).permutation(source.n_obs) < 0.6 * source.n_obs
    splits = {"pbmc_facs, 60:40": (source[training].copy(), source[~training].copy())}
    splits |= {"20,000 cells": (train[:20_000].copy(), test[:20_000].copy()), "50,000 cells": (train, test)}
    header = ["method", "`X @ W`, s", "fit / product", "predict / product", "2 threads: fit", "predict", "error"]
    print_table(header, _beside_a_product(train, test))
    print_table(["fit and predict", "10 x the genes", "10 x the classes"], _growth(train))
    header = ["data", "classifier", "fit, s", "predict, s", "error", "times as long: fit", "predict"]
    print_table(header, _beside_peers(splits, folder, options))
    print_table(["fit on pbmc_facs, s", "with a numeric covariate / without"], [_with_a_covariate(source)])
