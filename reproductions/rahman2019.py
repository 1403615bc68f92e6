"""Rahman et al. (2019): simulations 1 and 2, and the cervical curve."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import countclass as cc
from reproductions.claims import Claim
from reproductions.study import Row, Run, Study, accuracy, fit, labels_of, selected

_N_TRAIN, _N_TEST = 100, 1000
_COVARIATES = ["sex", "age"]
_PAPER: dict[str, Any] = {"normalization": "quantile", "n_genes": None, "calibrate": False, "inner_cv": 10}
#: The paper's name for each classifier: the method, its covariates and its parameters.
_CLASSIFIERS: dict[str, tuple[str, list[str] | None, dict[str, Any]]] = {
    "sPLDA": ("poisson", None, _PAPER),
    "NBLDA": ("nb", None, _PAPER | {"shrinkage": 0.0}),
    "GLM": ("nb_glm", None, _PAPER),
    "GLM.C": ("nb_glm", _COVARIATES, _PAPER | {"covariate_penalty": 0.0}),
    "GLM.sC": ("nb_glm", _COVARIATES, _PAPER),
    **{name.upper(): (name, None, _PAPER) for name in ("svm", "rf", "cart")},
}
_LEARNERS = ["SVM", "RF", "CART"]
_PATH_SIZES = (30, 100, 200, 300, 500, 750)
_CURVE_SIZES = [10, 20, 37, 100], [5, 50, 200, 400]


def _splda_path(train: AnnData, sizes: Sequence[int]) -> list[Any]:
    """Return the sparse PLDA nearest to each number of genes, found by bisecting its threshold."""
    first = fit("poisson", train, **_PAPER, shrinkage=0.0)
    tried = {0.0: (int(selected(first, train).sum()), first)}
    for size in sizes:
        for _ in range(12):
            if any(abs(number - size) <= size / 50 for number, _ in tried.values()):
                break
            low = max((value for value, (number, _) in tried.items() if number > size), default=0.0)
            high = min((value for value, (number, _) in tried.items() if number < size), default=3 * low + 4)
            model = fit("poisson", train, **_PAPER, shrinkage=(low + high) / 2)
            tried[(low + high) / 2] = int(selected(model, train).sum()), model
    return [min(tried.values(), key=lambda entry: abs(entry[0] - size))[1] for size in sizes]


def _selection_auc(name: str, tuned: Any, train: AnnData) -> float:
    """Return the area under the ROC curve for finding the genes that differ, as the penalty on them is relaxed."""
    method, covariates, parameters = _CLASSIFIERS[name]
    if method == "poisson":
        path = _splda_path(train, _PATH_SIZES)
    else:
        parameters = parameters | {"class_penalty": 0.0, "covariate_penalty": tuned.covariate_penalty_}
        path = [fit(method, train, covariates, **parameters, max_selected=size) for size in _PATH_SIZES]
    return float(roc_auc_score(train.var["true_de"], sum(selected(model, train, covariates) for model in path)))


def _compare(names: list[str], design: Any, seed: list[int], **options: Any) -> Iterator[Row]:
    cohort = cc.datasets.simulate(design, n_samples=_N_TRAIN + _N_TEST, rng=np.random.default_rng(seed), **options)
    train, test = cohort[:_N_TRAIN].copy(), cohort[_N_TRAIN:].copy()
    for name in names:
        method, covariates, parameters = _CLASSIFIERS[name]
        model = fit(method, train, covariates, **parameters)
        auc = _selection_auc(name, model, train) if name in ("sPLDA", "GLM", "GLM.sC") else np.nan
        yield {"method": name, "accuracy": accuracy(model, test, covariates), "selection_auc": auc}


def _simulation_1(run: Run) -> Iterator[Row]:
    names = ["sPLDA", "NBLDA", "GLM", *_LEARNERS]
    for step, (effect, nu) in enumerate(itertools.product([0.1, 0.2] + [0.3, 0.4, 0.5] * run.full, [1, 5, 10])):
        rows = _compare(names, "glm", [2019, 1, run.repeat, step], dispersion=1 / nu, effect_size=effect)
        yield from ({"nu": nu, "effect": effect} | row for row in rows)


def _simulation_2(run: Run) -> Iterator[Row]:
    rates, effects = [0.5] + [0.125, 0.25] * run.full, [0.1, 0.7] + [0.3, 0.5] * run.full
    for step, (rate, effect, nu) in enumerate(itertools.product(rates, effects, [1, 10])):
        options = {"dispersion": 1 / nu, "covariate_rate": rate, "covariate_effect": effect}
        rows = _compare(list(_CLASSIFIERS), "glm_covariates", [2019, 2, run.repeat, step], **options)
        yield from ({"nu": nu, "covariate_rate": rate, "covariate_effect": effect} | row for row in rows)


def _cervical_curve(run: Run) -> Iterator[Row]:
    sizes = _CURVE_SIZES[0] + _CURVE_SIZES[1] * run.full
    right: dict[tuple[str, int], float] = {}
    folds = StratifiedKFold(10, shuffle=True, random_state=run.repeat)
    for train_rows, test_rows in folds.split(run.cohort.obs_names, labels_of(run.cohort)):
        train, test = run.cohort[train_rows].copy(), run.cohort[test_rows].copy()
        models = {("NBLDA", train.n_vars): fit("nb", train, **_CLASSIFIERS["NBLDA"][2])}
        for size, splda in zip(sizes, _splda_path(train, sizes), strict=True):
            models["sPLDA", size] = splda
            models["GLM", size] = fit("nb_glm", train, **_PAPER, class_penalty=0.0, max_selected=size)
        for key, model in models.items():
            right[key] = right.get(key, 0) + accuracy(model, test) * test.n_obs
    for (name, size), number in right.items():
        yield {"n_genes": size, "method": name, "accuracy": number / run.cohort.n_obs}


_accuracy, _selection = partial(Claim, measure="accuracy"), partial(Claim, measure="selection_auc")
_NOISY, _CLEAN, _STRONG = {"nu": 1}, {"nu": 10}, {"covariate_effect": 0.7}
_SIMULATION_1_CLAIMS = [
    _accuracy("GLM beats sPLDA and NBLDA at ν = 1", ["GLM"], "higher", ["sPLDA", "NBLDA"], _NOISY),
    _accuracy("and at ν = 5 and 10", ["GLM"], "higher", ["sPLDA", "NBLDA"], {"nu": [5, 10]}),
    _accuracy("NBLDA beats sPLDA at ν = 1", ["NBLDA"], "higher", ["sPLDA"], _NOISY),
    _accuracy("they are similar at ν = 10", ["NBLDA"], "similar", ["sPLDA"], _CLEAN),
    _selection("GLM selects genes better than sPLDA (AUC)", ["GLM"], "higher", ["sPLDA"]),
    _accuracy("GLM beats SVM, RF and CART", ["GLM"], "higher", _LEARNERS),
]
_UNADJUSTED = ["sPLDA", "NBLDA", "GLM"]
_SIMULATION_2_CLAIMS = [
    _accuracy("with strong covariates, GLM.sC is best at ν = 1", ["GLM.sC"], "higher", _UNADJUSTED, _NOISY | _STRONG),
    _accuracy("and at ν = 10", ["GLM.sC"], "higher", _UNADJUSTED, _CLEAN | _STRONG),
    _accuracy(
        "its accuracy stays as covariates grow", [0.7], "similar", [0.1], {"method": "GLM.sC"}, of="covariate_effect"
    ),
    _accuracy("that of the unadjusted drops", [0.7], "lower", [0.1], {"method": _UNADJUSTED}, of="covariate_effect"),
    _accuracy("GLM still beats sPLDA and NBLDA at ν = 1", ["GLM"], "higher", ["sPLDA", "NBLDA"], _NOISY),
    _selection("with strong covariates, GLM.sC selects genes best", ["GLM.sC"], "higher", ["GLM", "sPLDA"], _STRONG),
    _selection("sPLDA selects worst", ["sPLDA"], "lower", ["GLM", "GLM.sC"]),
    _accuracy("penalising covariates helps at ν = 1", ["GLM.sC"], "higher", ["GLM.C"], _NOISY),
    _accuracy("GLM.sC beats SVM, RF and CART", ["GLM.sC"], "higher", _LEARNERS),
]
_CERVICAL_CLAIMS = [
    _accuracy("GLM reaches 0.95 with 37 genes", ["GLM"], "similar", 0.95, {"n_genes": 37}),
    _accuracy("NBLDA on all genes reaches 0.91", ["NBLDA"], "similar", 0.91),
    _accuracy("sPLDA reaches 0.91 (at 100 genes)", ["sPLDA"], "similar", 0.91, {"n_genes": 100}),
    _accuracy("over the curve, GLM beats both", ["GLM"], "higher", ["sPLDA", "NBLDA"]),
]

_BOTH = ("accuracy", "selection_auc")
STUDIES = [
    Study(
        "2019-simulation-1",
        "2019, simulation 1",
        _simulation_1,
        _SIMULATION_1_CLAIMS,
        quick_repeats=6,
        full_repeats=100,
        settings=("nu", "effect"),
        measures=_BOTH,
    ),
    Study(
        "2019-simulation-2",
        "2019, simulation 2",
        _simulation_2,
        _SIMULATION_2_CLAIMS,
        quick_repeats=6,
        full_repeats=100,
        settings=("nu", "covariate_rate", "covariate_effect"),
        measures=_BOTH,
    ),
    Study(
        "2019-cervical",
        "2019, cervical curve",
        _cervical_curve,
        _CERVICAL_CLAIMS,
        quick_repeats=15,
        full_repeats=100,
        cohort="cervical",
        settings=("n_genes",),
        measures=("accuracy",),
    ),
]
