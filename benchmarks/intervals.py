"""Measure how often intervals hold the truth, on small cohorts drawn from large TCGA miRNA cohorts.

    python benchmarks/intervals.py FOLDER

FOLDER holds tcga_lung_mirna.h5ad, tcga_renal_mirna.h5ad and tcga_lihc_mirna.h5ad, with the label, sex and stage in
`.obs`. The truth is what the model fitted on the small cohort scores on all the remaining patients.
"""

import argparse
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import anndata as ad
import numpy as np
import pandas as pd
from scipy.stats import t
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

import countclass as cc

N_GENES = 200
#: The second method knows fewer genes, so that there is a difference to find.
METHODS = {"many": {"n_genes": 100, "shrinkage": 0.0}, "few": {"n_genes": 3, "shrinkage": 0.0}}
#: The default method is taken as it comes.
DEFAULT_METHODS = {"many": {}, "few": {"n_genes": 3}}


class Design(NamedTuple):
    """Which cohort is drawn from, what is predicted, and how."""

    cohort: str
    label: str
    n_patients: int
    method: str = "poisson"
    cv: int = 5
    n_repeats: int = 5


#: The form of the intervals was chosen on these.
SETTING_DESIGNS = [
    Design("lung", "label", 40),
    Design("renal", "label", 60),
    Design("renal", "late", 80),
    Design("lung", "sex", 50),
    Design("lung", "label", 120, n_repeats=1),
    Design("lung", "label", 24),
    Design("lung", "label", 70, "nb", n_repeats=2),
    Design("renal", "label", 150, n_repeats=1),
    Design("renal", "late", 45, cv=10, n_repeats=1),
    Design("renal", "sex", 100, n_repeats=3),
    Design("lihc", "label", 90),
]
TEST_DESIGNS = [
    Design("lung", "label", 32),
    Design("lung", "label", 90, n_repeats=2),
    Design("lung", "late", 60, n_repeats=2),
    Design("renal", "label", 48, "nb", n_repeats=1),
    Design("renal", "label", 100),
    Design("renal", "late", 140, cv=10, n_repeats=1),
]
DESIGNS = {
    "test": TEST_DESIGNS,
    "setting": SETTING_DESIGNS,
    "default": [Design("lung", "label", 50, "auto", n_repeats=1)],
}


@cache
def population(folder: Path, cohort: str, label: str) -> ad.AnnData:
    """Return one sample a patient, on the best-measured genes."""
    adata = ad.read_h5ad(folder / f"tcga_{cohort}_mirna.h5ad")
    stage = adata.obs["stage"].astype(object).str.upper()
    adata.obs["late"] = stage.str.contains("III|IV").where(stage.str.contains("I", na=False))
    adata = adata[np.random.default_rng(0).permutation(adata.n_obs)]
    adata = adata[adata.obs[label].notna() & ~adata.obs["patient"].duplicated()]
    counts = adata.X.toarray() if hasattr(adata.X, "toarray") else np.asarray(adata.X)
    genes = np.argsort(-np.median(counts, axis=0))[:N_GENES]
    return ad.AnnData(counts[:, genes], obs={"label": pd.factorize(adata.obs[label], sort=True)[0]})


def figures_of(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Return the five metrics, by scikit-learn."""
    calls, indicators = probabilities.argmax(axis=1), np.eye(probabilities.shape[1])[labels]
    return {
        "accuracy": float(np.mean(calls == labels)),
        "balanced_accuracy": balanced_accuracy_score(labels, calls),
        "auc": roc_auc_score(indicators, probabilities),
        "brier": ((probabilities - indicators) ** 2).sum(axis=1).mean(),
        "log_loss": log_loss(labels, probabilities),
    }


def draw(whole: ad.AnnData, n_patients: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random cohort that has at least four patients of each class, as a mask."""
    labels = whole.obs["label"].to_numpy()
    while True:
        chosen = rng.permutation(whole.n_obs) < n_patients
        if np.bincount(labels[chosen], minlength=labels.max() + 1).min() >= 4:
            return chosen


def study(folder: Path, design: Design, seed: int) -> tuple[ad.AnnData, ad.AnnData, pd.DataFrame]:
    """Return a validated cohort, the remaining patients as the first method calls them, and each method's truth."""
    whole = population(folder, design.cohort, design.label)
    chosen = draw(whole, design.n_patients, np.random.default_rng([seed, design.n_patients]))
    cohort, rest = whole[chosen].copy(), whole[~chosen].copy()
    shared = {"inner_cv": 3, "normalization": "total", "n_jobs": 1}
    options, shared = (DEFAULT_METHODS, {"n_jobs": 1}) if design.method == "auto" else (METHODS, shared)
    methods = {name: cc.models.METHODS[design.method](**own, **shared) for name, own in options.items()}
    cc.tl.cross_validate(cohort, method=methods, cv=design.cv, n_repeats=design.n_repeats, n_jobs=1)
    truth = {}
    for name, own in reversed(options.items()):
        cc.tl.predict(rest, cc.tl.fit(cohort, method=design.method, copy=True, **own, **shared), n_jobs=1)
        truth[name] = figures_of(rest.obs["label"].to_numpy(), rest.obsm["countclass_proba"])
    return cohort, rest, pd.DataFrame(truth)


def corrected_t_interval(cohort: ad.AnnData, n_folds: int) -> tuple[float, float]:
    """Return Nadeau and Bengio's 95% interval for the first method's gain in accuracy."""
    calls = cc.get.out_of_fold(cohort)
    by_fold = (calls["label"] == calls["predicted"]).groupby([calls[name] for name in ("method", "repeat", "fold")])
    gain = by_fold.mean()["many"] - by_fold.mean()["few"]
    half = t.ppf(0.975, len(gain) - 1) * np.sqrt((1 / len(gain) + 1 / (n_folds - 1)) * gain.var())
    return gain.mean() - half, gain.mean() + half


def judge(design: Design, cohort: ad.AnnData, truth: pd.DataFrame) -> dict[str, float]:
    """Return which of a cohort's intervals hold the truth, and which tests find the difference in accuracy."""
    metrics, difference = cc.get.metrics(cohort), cc.get.differences(cohort, "few").iloc[0]
    row = {
        name: truth.loc[name, metrics.index].between(metrics[f"{name}_low"], metrics[f"{name}_high"]).mean()
        for name in truth.index
    }
    gain, by_t_test = truth["many"] - truth["few"], corrected_t_interval(cohort, design.cv)
    held = [difference[f"{name}_low"] <= gain[name] <= difference[f"{name}_high"] for name in truth.index]
    return row | {
        "differences": float(np.mean(held)),
        "accuracy difference": held[0],
        "by t-test": by_t_test[0] <= gain["accuracy"] <= by_t_test[1],
        "true gain": gain["accuracy"],
        "found": difference["accuracy_low"] > 0,
        "found by t-test": by_t_test[0] > 0,
    }


def judge_external(rest: ad.AnnData, n_patients: int, seed: int) -> dict[str, float]:
    """Return which intervals of `tl.score` hold the truth, for a cohort drawn with replacement."""
    labels = rest.obs["label"].to_numpy()
    rows = np.random.default_rng(seed).choice(rest.n_obs, n_patients)
    if len(set(labels[rows])) <= labels.max():
        return {}
    query = ad.AnnData(obs=rest.obs.iloc[rows].reset_index(drop=True).rename(index=str), uns=dict(rest.uns))
    query.obsm["countclass_proba"] = rest.obsm["countclass_proba"][rows]
    cc.tl.score(query)
    found = cc.get.metrics(query).iloc[0]
    truth = figures_of(labels, rest.obsm["countclass_proba"])
    return {name: found[f"{name}_low"] <= value <= found[f"{name}_high"] for name, value in truth.items()}


def main() -> None:
    """Print the coverage of cross-validated intervals, then that of external ones."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cohorts", type=int, default=80, help="cohorts per design (default: 80)")
    parser.add_argument("--seed", type=int, default=300, help="the first cohort's seed (default: 300)")
    parser.add_argument("--designs", choices=DESIGNS, default="test", help="setting: those that chose the intervals")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    internal, external = {}, {}
    for design in DESIGNS[arguments.designs]:
        name = " ".join(map(str, design))
        for seed in range(arguments.seed, arguments.seed + arguments.cohorts):
            cohort, rest, truth = study(arguments.folder, design, seed)
            internal[name, seed] = judge(design, cohort, truth)
            external |= {(size, name, seed): judge_external(rest, size, seed) for size in (30, 100, 300)}
    for rows in (internal, external):
        table = pd.DataFrame(rows).T.astype(float)
        print(pd.concat([table.groupby(level=0).mean(), table.mean().to_frame("all").T]).round(3).to_string(), "\n")


if __name__ == "__main__":
    main()
