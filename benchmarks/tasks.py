"""Accuracy and flags on real data: within a study, across studies, and with a type or tissue left out."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

import countclass as cc
from benchmarks.measure import print_table
from benchmarks.task_files import SMALLEST_CLASS, pairs, splits

_FIGURES = ["error", "balanced error", "Brier", "right at 0.9 or more", "right calls flagged"]
_LINEAGES = {
    "sc_zheng_pbmc_facs": ["CD19+ B", "CD14+ Monocyte", "CD56+ NK", "CD34+"],
    "sc_pancreas_baron": ["alpha", "beta", "delta", "gamma", "acinar", "ductal", "stellate", "endothelial"],
    "sc_cortex_allen_mop": ["excitatory", "inhibitory", "astrocyte", "oligodendrocyte", "vascular", "immune"],
}
_COMMON = 50
_TISSUES = [("lung", "renal"), ("lung", "lihc"), ("renal", "lung"), ("lihc", "renal")]


def _figures(called: ad.AnnData, truth: pd.Series, smallest: int) -> list[float]:
    """Score the samples whose class the model has. Balanced error is over classes with at least `smallest`."""
    probabilities = cc.get.probabilities(called).fillna(0)
    known = truth.isin(probabilities.columns).to_numpy()
    probabilities, truth, obs = probabilities[known], truth[known], called.obs[known]
    wrong = pd.Series(obs["countclass_label"].to_numpy(str) != truth.to_numpy(str))
    by_class = wrong.groupby(truth.to_numpy())
    squares = (probabilities - (truth.to_numpy(str)[:, None] == probabilities.columns.to_numpy(str))) ** 2
    flagged = (obs["countclass_flag"] == "unlike_training").to_numpy()
    sure = probabilities.max(axis=1).to_numpy() >= 0.9
    balanced = by_class.mean()[by_class.size() >= smallest].mean()
    return [wrong.mean(), balanced, squares.sum(axis=1).mean(), 1 - wrong[sure].mean(), flagged[~wrong].mean()]


def _classified(train: ad.AnnData, query: ad.AnnData, **options: Any) -> ad.AnnData:
    """Return the query, which loses its labels first, with calls from the genes that both have."""
    genes = train.var_names.intersection(query.var_names)
    query = ad.AnnData(query[:, genes].X.copy(), obs=query.obs[[]], var=pd.DataFrame(index=genes))
    cc.tl.predict(query, cc.tl.fit(train[:, genes], copy=True, n_jobs=1, **options), n_jobs=1)
    return query


def _print_means(title: str, rows: list[list[Any]]) -> None:
    table = pd.DataFrame(rows).groupby(0, sort=False).mean()
    table.loc["mean"] = table.mean()
    print_table([title, *_FIGURES], table.itertuples())


def _flag_rates(train: ad.AnnData, query: ad.AnnData, is_new: np.ndarray) -> list[float]:
    train = train[train.obs.groupby("label", observed=True)["label"].transform("size") > 1]
    flagged = (_classified(train, query, group_key=None).obs["countclass_flag"] == "unlike_training").to_numpy()
    return [flagged[is_new].mean(), flagged[~is_new].mean()]


def _left_out(folder: Path) -> Iterator[list[Any]]:
    for name, lineages in _LINEAGES.items():
        cells = ad.read_h5ad(folder / f"{name}.h5ad")
        training, labels = np.random.default_rng(0).random(cells.n_obs) < 0.5, cells.obs["label"].to_numpy(str)
        rates = [
            _flag_rates(cells[training & (labels != one)], cells[~training], labels[~training] == one)
            for one in lineages
        ]
        yield [name, *np.mean(rates, axis=0), np.min(rates, axis=0)[0]]
    for known, foreign in _TISSUES:
        own, other = (ad.read_h5ad(folder / f"tcga_{name}_mirna.h5ad") for name in (known, foreign))
        rates = []
        for seed in range(5):
            order = np.random.default_rng(seed).permutation(own.n_obs)
            query = ad.concat([own[order[100:]], other], label="is_new", keys=[False, True], index_unique="-")
            rates.append(_flag_rates(own[order[:100]], query, query.obs["is_new"].to_numpy(bool)))
        yield [f"{foreign} given to {known}", *np.mean(rates, axis=0), np.min(rates, axis=0)[0]]


def _left_out_of_references(folder: Path) -> Iterator[list[Any]]:
    """Leave each common type out in turn; annotate the whole query, and that type's cells alone."""
    rows = []
    for name, train, query in pairs(folder, "single-cell"):
        truth = query.obs.pop("label")
        for kind in truth[truth.map(truth.value_counts()).astype(int) >= _COMMON].unique():
            if (kept := train.obs["label"] != kind).all():
                continue
            whole, alone = query.copy(), query[truth == kind].copy()
            for cells in (whole, alone):
                cc.tl.annotate(cells, train[kept].copy(), n_jobs=1)
            flags = whole.obs["countclass_flag"][truth == kind], alone.obs["countclass_flag"]
            rows.append([name, kind, *((own == "unlike_training").mean() for own in flags)])
    for name, own in pd.DataFrame(rows).groupby(0, sort=False):
        by_type = own.groupby(1)[2].mean()
        yield [name, own[2].mean(), ", ".join(f"{kind} {share:.0%}" for kind, share in by_type.items()), own[3].mean()]


def run(_: Path, options: Namespace) -> None:
    """Print the tables."""
    warnings.simplefilter("ignore")
    print_table(["left out", "flagged of those", "flagged of the rest", "lowest"], _left_out(options.tasks))
    header = ["left out, with `annotate`", "flagged of those", "by type", "flagged if alone"]
    print_table(header, _left_out_of_references(options.tasks))
    for kind in ("bulk", "single-cell"):
        rows, annotated = [], []
        for name, train, query in pairs(options.tasks, kind):
            rows.append([name, *_figures(_classified(train, query), query.obs["label"], SMALLEST_CLASS)])
            if kind == "single-cell":
                truth = query.obs.pop("label")
                cc.tl.annotate(query, train, n_jobs=1)
                annotated.append([name, *_figures(query, truth, SMALLEST_CLASS)])
        _print_means(f"{kind}, across studies", rows)
        if annotated:
            _print_means("with `annotate`", annotated)
    for method in options.methods:
        for kind in ("bulk", "single-cell", "many-types"):
            rows = [
                [name, *_figures(_classified(train, test, method=method, group_key=groups), test.obs["label"], 1)]
                for name, train, test, groups in splits(options.tasks, kind)
            ]
            _print_means(f"{kind}, `{method}`", rows)
