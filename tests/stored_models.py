"""Frozen models, one archive per format version. After raising the version, run this file to add its archive."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import countclass as cc
from cohorts import make_cohort
from countclass._store import FORMAT_VERSION

FOLDER = Path(__file__).parent / "data" / "models"
CASES = {
    **{
        method: {"method": method} for method in ("auto", "correlated", "poisson", "nb", "zip", "nb_glm", "svm", "cart")
    },
    **{method: {"method": method} for method in ("elastic_net", "voom_nsc", "voom_dlda", "voom_dqda")},
    "zinb": {"method": "zinb", "normalization": "total"},
    "published": {"method": "zinb", "zero_model": "published"},
    "adjusted": {"method": "auto", "covariates": ["age", "site"]},
    "adjusted_glm": {"method": "nb_glm", "covariates": ["age", "site"], "panel_size": 8},
    "bagsvm": {"method": "bagsvm", "n_estimators": 3, "transform": "rlog"},
    "rf": {"method": "rf", "n_estimators": 5, "transform": "log_cpm"},
}


def new_samples(counts):
    n, n_genes = counts.shape
    obs = pd.DataFrame({"age": 40.0 + np.arange(n) % 7, "site": np.where(np.arange(n) % 4 < 2, "x", "y")})
    return AnnData(counts, obs=obs.rename(index=str), var=pd.DataFrame(index=[f"gene{g}" for g in range(n_genes)]))


def freeze():
    cohort = make_cohort(30, 24, effect=0.6, zero_inflation=0.05)
    train, contents = new_samples(cohort.X[:24]), {"counts": cohort.X[24:]}
    train.obs["label"] = cohort.obs["label"].array[:24]
    for case, options in CASES.items():
        cc.tl.fit(train, **options)
        entry = train.uns["countclass"]
        contents[f"{case}/json"] = np.frombuffer(entry["json"].encode(), np.uint8)
        contents[f"{case}/proba"] = cc.tl.predict(new_samples(cohort.X[24:]), train, copy=True).obsm["countclass_proba"]
        contents |= {f"{case}/arrays/{name}": array for name, array in entry["arrays"].items()}
    with (FOLDER / f"version-{FORMAT_VERSION}.npz").open("xb") as file:
        np.savez_compressed(file, **contents)


if __name__ == "__main__":
    freeze()
