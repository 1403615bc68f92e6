"""Zararsız et al. (2017): the factorial simulation, and the same protocol on four real cohorts."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData

import countclass as cc
from reproductions.claims import Claim
from reproductions.study import Row, Run, Study, fit, labels_of, predict, split

_TRANSFORMS = ("vst", "rlog")
_SCREENS = (25, 50, 75, 100)
_LEARNERS = {"SVM": "svm", "bagSVM": "bagsvm", "RF": "rf", "CART": "cart"}
_DISCRIMINANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "PLDA1": ("poisson", {"power": 1.0}),
    "PLDA2": ("poisson", {}),
    "NBLDA": ("nb", {"dispersion": "moments", "shrinkage": 0.0}),
}
_TRAINING_SHARE = 0.7
_MOST_VARIABLE = 5000
_NORMALIZATION_GENES = 300


class Scenario(NamedTuple):
    """One cell of the factorial design."""

    dispersion: float
    n_samples: int
    de_rate: float
    n_classes: int
    n_genes: int
    transform: str


def scenarios(full: bool) -> list[Scenario]:
    """Return all 864 scenarios, or the 108 of quick mode."""
    factors = (0.01, 0.1, 1.0), (40, 60, 80, 100), (0.01, 0.05, 0.1), (2, 3, 4), _SCREENS, _TRANSFORMS
    levels = itertools.product(*(range(len(factor)) for factor in factors))
    return [
        Scenario(*(factor[level] for factor, level in zip(factors, cell, strict=True)))  # type: ignore[arg-type]
        for cell in levels
        if full or _in_fraction(*cell)
    ]


def _in_fraction(dispersion: int, size: int, rate: int, classes: int, screen: int, transform: int) -> bool:
    """Keep every combination of the four factors of the data, and rotate the screen and the transform evenly."""
    turn = dispersion + rate + classes
    return screen == (turn + dispersion + size) % 4 and transform == (turn + size // 2) % 2


def _protocol(train: AnnData, test: AnnData, n_genes: int, transforms: Sequence[str]) -> Iterator[Row]:
    """Filter and screen on the training samples alone, then fit and test every classifier."""
    cc.pp.filter_genes(train, n_jobs=1)
    train = train[:, train.var["countclass_passed"]].copy()
    cc.pp.screen_genes(train, method="nb_test", n_genes=n_genes, normalization="median_ratio", n_jobs=1)
    # Each classifier screens again in its own folds. The most expressed genes stay to give it the size factors.
    expressed = np.argsort(-np.asarray(train.X.mean(axis=0)).ravel(), kind="stable")[:_NORMALIZATION_GENES]
    kept = train.var_names[train.var["countclass_screened"]].union(train.var_names[expressed])
    train, test = train[:, kept].copy(), test[:, kept].copy()
    shared: dict[str, Any] = {"n_genes": n_genes, "screening": "nb_test", "normalization": "median_ratio"}

    def scores(method: str, parameters: dict[str, Any]) -> Row:
        return _scores(predict(fit(method, train, **shared, **parameters), test), labels_of(test))

    # The learners stay calibrated: their raw scores are not on the scale of the log prior that is added to them.
    untransformed = {name: scores(method, own | {"calibrate": False}) for name, (method, own) in _DISCRIMINANTS.items()}
    for transform in transforms:
        learned = {name: scores(method, {"transform": transform}) for name, method in _LEARNERS.items()}
        for name, row in (untransformed | learned).items():
            yield {"n_genes": n_genes, "transform": transform, "method": name} | row


def _scores(calls: np.ndarray, truth: np.ndarray) -> Row:
    """Return accuracy, and the paper's balanced one: (sensitivity + specificity) / 2, each class against the rest."""
    rates = [
        np.mean((calls == label)[rows] == (truth == label)[rows])
        for label in np.unique(truth)
        for rows in (truth == label, truth != label)
        if rows.any()
    ]
    return {"accuracy": float(np.mean(calls == truth)), "balanced_accuracy": float(np.mean(rates))}


def _factorial(run: Run) -> Iterator[Row]:
    for cell, same_data in itertools.groupby(scenarios(run.full), key=lambda scenario: scenario[:4]):
        dispersion, n_samples, de_rate, n_classes = cell
        options = dict(zip(Scenario._fields, cell, strict=False))
        n_train = round(_TRAINING_SHARE * n_samples)
        seed = [2017, run.repeat, round(100 * dispersion), n_samples, round(100 * de_rate), n_classes]
        # The paper tests on the other 30%. More test samples leave the expected accuracy alone, and lower the noise.
        cohort = cc.datasets.simulate(
            "transform", **options | {"n_samples": n_train + 120}, rng=np.random.default_rng(seed)
        )
        for n_genes, same_genes in itertools.groupby(same_data, key=lambda scenario: scenario.n_genes):
            transforms = [scenario.transform for scenario in same_genes]
            rows = _protocol(cohort[:n_train].copy(), cohort[n_train:], n_genes, transforms)
            yield from (options | row for row in rows)


def _real(run: Run) -> Iterator[Row]:
    n_train = round(_TRAINING_SHARE * run.cohort.n_obs)
    train, test = split(run.cohort, n_train, np.random.default_rng([2017, run.repeat]))
    if train.n_vars > _MOST_VARIABLE:
        cc.pp.screen_genes(train, method="variance", n_genes=_MOST_VARIABLE, n_jobs=1)
        train = train[:, train.var["countclass_screened"]].copy()
    for n_genes in range(25, 251, 25) if run.full else [100]:
        yield from _protocol(train, test, n_genes, _TRANSFORMS if run.full else _TRANSFORMS[:1])


_CELLS = ("repeat", "dispersion", "n_samples", "de_rate", "n_classes")


def _effect(text: str, factor: str, better: float, worse: float) -> Claim:
    units = [name for name in _CELLS if name != factor]
    return Claim(text, [better], "higher", [worse], of=factor, measure="accuracy", units=units)


def _ranking(**options: Any) -> list[Claim]:
    return [
        Claim("PLDA2 is the best count classifier", ["PLDA2"], "higher", ["PLDA1", "NBLDA"], **options),
        Claim("SVM and RF beat CART (our question)", ["SVM", "RF"], "higher", ["CART"], **options),
    ]


_FACTORIAL_CLAIMS = [
    _effect("accuracy rises with the number of samples", "n_samples", 100, 40),
    _effect("and with the share of genes that differ", "de_rate", 0.1, 0.01),
    _effect("and with less dispersion", "dispersion", 0.01, 1.0),
    _effect("and with fewer classes", "n_classes", 2, 4),
    *_ranking(measure="accuracy", units=_CELLS),
]
_real_study = partial(Study, measure=_real, full_repeats=50, settings=("n_genes", "transform"))

STUDIES = [
    Study(
        "2017-factorial",
        "2017, factorial simulation",
        _factorial,
        _FACTORIAL_CLAIMS,
        quick_repeats=1,
        full_repeats=50,
        settings=("dispersion", "n_classes"),
        measures=("accuracy",),
    ),
    *(
        _real_study(
            f"2017-{cohort}",
            f"2017, {cohort}",
            claims=_ranking(measure=measure),
            quick_repeats=repeats,
            cohort=cohort,
            measures=(measure,),
        )
        for cohort, measure, repeats in (
            ("cervical", "accuracy", 25),
            ("alzheimer", "balanced_accuracy", 25),
            ("renal", "balanced_accuracy", 8),
            ("lung", "accuracy", 8),
        )
    ),
]
