"""What every study has: a way to measure, claims to judge, and repeats for each mode."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

import countclass as cc
from reproductions.claims import Claim

COUNT_METHODS = ("poisson", "nb", "zip", "zinb")

Row = dict[str, Any]


class Run(NamedTuple):
    """One repeat of a study."""

    repeat: int
    full: bool
    #: The study's real data, if it has any.
    cohort: AnnData


@dataclass(frozen=True)
class Study:
    """A part of a paper. `measure` yields the rows of one repeat."""

    name: str
    title: str
    measure: Callable[[Run], Iterator[Row]]
    claims: Sequence[Claim]
    quick_repeats: int
    full_repeats: int
    #: A function of `cc.datasets`, or one of `OWN_COHORTS`.
    cohort: str | None = None
    #: The columns that lay out the table of means, and the measures that it shows.
    settings: Sequence[str] = ()
    measures: Sequence[str] = ("error",)


OWN_COHORTS = ("liver", "renal", "lung")


@dataclass(frozen=True)
class Cohorts:
    """Where real data come from: `cc.datasets`, or the user's files."""

    paths: Mapping[str, Path] = field(default_factory=dict)
    label_key: str = "label"
    group_key: str | None = None

    def has(self, name: str | None) -> bool:
        """Return whether a study of this cohort can run."""
        return name not in OWN_COHORTS or name in self.paths

    def load(self, name: str | None) -> AnnData:
        """Return the labelled samples, with counts in `.X`, `obs["label"]` and `obs["group"]`."""
        if name is None:
            return AnnData()
        if name not in OWN_COHORTS:
            adata = getattr(cc.datasets, name)()
            adata.obs["group"] = np.arange(adata.n_obs)
            return adata
        adata = anndata.read_h5ad(self.paths[name])
        for key in (self.label_key, self.group_key):
            if key is not None and key not in adata.obs:
                raise ValueError(f"{self.paths[name]} has no obs[{key!r}]; it has {', '.join(adata.obs) or 'none'}.")
        cc.tl.diagnose(adata, self.label_key, group_key=self.group_key)  # refuses what is not labelled raw counts
        counts = adata.layers.get("counts", adata.X)
        groups = np.arange(adata.n_obs) if self.group_key is None else adata.obs[self.group_key].to_numpy()
        obs = pd.DataFrame({"label": pd.Categorical(adata.obs[self.label_key]), "group": groups}, adata.obs_names)
        usable = obs["label"].notna().to_numpy() & (np.asarray(counts.sum(axis=1)).ravel() > 0)
        return AnnData(counts, obs=obs, var=adata.var[[]])[usable].copy()


def split(adata: AnnData, n_train: int, rng: np.random.Generator) -> tuple[AnnData, AnnData]:
    """Draw about `n_train` samples in the classes' proportions, at least 2 a class; test on the other groups."""
    labels, groups = labels_of(adata), adata.obs["group"].to_numpy()
    is_train = np.zeros(adata.n_obs, bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        number = min(max(round(n_train * len(members) / adata.n_obs), 2), len(members) - 1)
        is_train[rng.choice(members, number, replace=False)] = True
    is_test = ~pd.Series(groups).isin(groups[is_train]).to_numpy()
    if n_train >= adata.n_obs or not is_test.any():
        raise ValueError(f"Training on {n_train} of these {adata.n_obs} samples leaves no sample or group to test on.")
    return adata[is_train].copy(), adata[is_test].copy()


def labels_of(adata: AnnData) -> np.ndarray:
    """Return the labels as text."""
    return adata.obs["label"].astype(str).to_numpy(str)


def fit(method: str, train: AnnData, covariates: list[str] | None = None, **parameters: Any) -> Any:
    """Return a fitted estimator."""
    estimator = cc.models.make_estimator(method, n_jobs=1, **parameters)
    return estimator.fit(train.X, labels_of(train), covariates=_table(train, covariates))


def predict(estimator: Any, test: AnnData, covariates: list[str] | None = None) -> np.ndarray:
    """Return the estimator's calls, comparable with `labels_of`."""
    return estimator.predict(test.X, _table(test, covariates))


def accuracy(estimator: Any, test: AnnData, covariates: list[str] | None = None) -> float:
    """Return the share of right calls."""
    return float(np.mean(predict(estimator, test, covariates) == labels_of(test)))


def selected(estimator: Any, train: AnnData, covariates: list[str] | None = None) -> np.ndarray:
    """Return which genes have a part in the estimator's calls."""
    table = _table(train, covariates)
    parts = estimator.contributions(train.X[:2], None if table is None else table[:2])
    return (np.abs(parts) > 1e-12).any(axis=(0, 2))


def _table(adata: AnnData, covariates: list[str] | None) -> pd.DataFrame | None:
    return None if covariates is None else adata.obs[covariates]
