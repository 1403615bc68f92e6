"""The steps of fitting that all methods share, and the hooks by which a method takes part."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from countclass._matrix import Block, CountSource
from countclass._stats.cohort import Batch, Cohort
from countclass._stats.covariates import CovariateCoder
from countclass._stats.novelty import Novelty
from countclass._stats.power import raise_to
from countclass._stats.screening import screening_statistic
from countclass._stats.size_factors import Normalizer, fit_normalizer
from countclass._stats.zero_loss import ZeroLoss
from countclass._tuning import OutOfFold, Setting, Trial, Tuning, assign_folds, cross_score
from countclass.models._description import Description
from countclass.models._fitted import Fit, FittedModel, Preparation
from countclass.models._panel import choose_panel, on_panel
from countclass.models._population import Population, load_cohort_rows, survey

MAX_CLASSES = 1000
MAX_CLASSES_TIMES_GENES = 30_000_000


@dataclass(kw_only=True, eq=False, repr=False)
class Learner:
    """The parameters of every method, and what `train` asks of one. A new method writes the first three hooks."""

    normalization: str = "auto"
    n_genes: int | str | None = "auto"
    screening: str = "between_within"
    panel_size: int | None = None
    prior: Any = "empirical"
    calibrate: bool = True
    inner_cv: int = 5
    random_state: int | None = 0
    n_jobs: int | None = None

    adjusts_for_covariates: ClassVar[bool] = False
    #: Other names that `make_estimator`, and so `tl.fit`, takes for parameters.
    parameter_aliases: ClassVar[dict[str, str]] = {}
    #: The most samples held in memory to tune on.
    _cohort_limit: ClassVar[int] = 3000

    def _settings(self, cohort: Cohort) -> list[Setting]:
        """Return the settings to try, sparsest first."""
        raise NotImplementedError

    def _try_settings(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        """Learn everything from `train`, screening included, and score `test` under each setting."""
        raise NotImplementedError

    def _fit_rule(self, cohort: Cohort, tuning: Tuning, population: Population) -> Fit:
        """Fit the final rule, usually at `tuning.best`."""
        raise NotImplementedError

    def _choose(self, cohort: Cohort, settings: list[Setting], held_out: OutOfFold) -> tuple[Tuning, float]:
        """Weigh the settings; return that, and the temperature of the final rule's scores."""
        tuning = Tuning.pick_best(settings, held_out)
        return tuning, float(1 / (tuning.slopes @ tuning.weights))

    def _inner_repeats(self, cohort: Cohort) -> int:
        """Return how often inner cross-validation is repeated."""
        return 1

    def _power(self, counts: Block) -> float:
        """Return the power that counts are raised to before anything else."""
        return 1.0

    def _zero_loss(self, cohort: Cohort) -> ZeroLoss | None:
        """Return a model of excess zeros, learned without labels, by which to correct total counts."""
        return None

    def _panel_statistic(self, cohort: Cohort) -> np.ndarray:
        """Return how much each gene deserves a place on a panel."""
        return screening_statistic(cohort, self.screening)


def log_prior(prior: Any, classes: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """Turn the `prior` parameter into log probabilities in the order of `classes`."""
    given = prior
    if isinstance(prior, str):
        given = {"empirical": class_sizes, "uniform": np.ones(len(classes))}.get(prior, [])
    elif isinstance(prior, Mapping | pd.Series):
        given = [prior.get(label, np.nan) for label in classes]
    weights = np.asarray(given, float)
    if weights.shape != classes.shape or not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError(
            'prior is "empirical", "uniform", or a positive weight for each of the classes '
            f"({', '.join(map(str, classes))}); got {prior!r}."
        )
    return np.log(weights / weights.sum())


def _check_size(n_classes: int, n_genes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(f"There are {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. Merge or split them.")
    if n_classes * n_genes > MAX_CLASSES_TIMES_GENES:
        raise ValueError(
            f"{n_classes:,} classes x {n_genes:,} genes is over the limit of {MAX_CLASSES_TIMES_GENES:,}. "
            "Filter the genes first."
        )


def _corrected_for_zeros(learner: Learner, normalizer: Normalizer, cohort: Cohort) -> tuple[Normalizer, Cohort]:
    """Only totals need this: the other factors hardly look at zeros."""
    if normalizer.method != "total":
        return normalizer, cohort
    zero_loss = learner._zero_loss(replace(cohort, labels=np.zeros_like(cohort.labels), n_classes=1))
    if zero_loss is None:
        return normalizer, cohort
    normalizer = replace(normalizer, zero_loss=zero_loss)
    return normalizer, replace(cohort, size=normalizer(cohort.counts))


def _fit_panel(learner: Learner, cohort: Cohort) -> tuple[np.ndarray, Normalizer, Cohort]:
    assert learner.panel_size is not None
    columns, normalizer = choose_panel(cohort, learner._panel_statistic(cohort), learner.panel_size)
    return columns, *_corrected_for_zeros(learner, normalizer, on_panel(cohort, columns, normalizer))


def _try_fold(learner: Learner, settings: list[Setting], train: Cohort, test: Batch) -> Trial:
    if learner.panel_size is None:
        return learner._try_settings(train, test, settings)
    columns, normalizer, panel_train = _fit_panel(learner, train)
    trial = learner._try_settings(panel_train, on_panel(test, columns, normalizer), settings)
    selected = np.zeros((len(settings), train.n_genes), bool)
    selected[:, columns] = trial.selected | (normalizer.reference > 0)
    return Trial(trial.scores, selected)


def train(
    learner: Learner,
    source: CountSource,
    labels: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray | None,
    covariates: Any,
) -> tuple[FittedModel, np.ndarray, np.ndarray | None]:
    """Fit a method; return the model, and each sample's size factor and share of excess zeros."""
    _check_size(len(classes), source.shape[1])
    rng = np.random.default_rng(learner.random_state)
    coder = CovariateCoder.fit(covariates, labels)
    design = coder(covariates, len(labels))
    seen = survey(source, learner.n_jobs)
    filled = seen.totals > 0
    class_sizes = np.bincount(labels[filled], minlength=len(classes))
    if not class_sizes.all():
        raise ValueError(f"Every sample of class {classes[class_sizes.argmin()]} is empty.")
    prior = log_prior(learner.prior, classes, class_sizes)

    rows, raw = load_cohort_rows(source, labels, seen, learner._cohort_limit, rng, learner.n_jobs)
    power = learner._power(raw)
    counts = raise_to(raw, power)
    normalizer, size = fit_normalizer(counts, learner.normalization)
    normalizer, cohort = _corrected_for_zeros(learner, normalizer, Cohort.of(counts, size, labels[rows], design[rows]))
    raw_normalizer, raw_size = (normalizer, cohort.size) if power == 1 else fit_normalizer(raw, learner.normalization)
    columns, final = cohort.gene_ids, cohort
    if learner.panel_size is not None:
        columns, normalizer, final = _fit_panel(learner, cohort)
    preparation = Preparation(columns, power, normalizer)

    cohort_groups = None if groups is None else groups[rows]
    repeats = range(learner._inner_repeats(cohort))
    fold_of = np.array([assign_folds(cohort.labels, cohort_groups, learner.inner_cv, rng) for _ in repeats])
    settings = learner._settings(final)
    tuning, temperature, frequency = Tuning.untried(settings[0]), 1.0, np.full(cohort.n_genes, np.nan)
    if learner.calibrate or len(settings) > 1:
        held_out = cross_score(partial(_try_fold, learner, settings), cohort, fold_of, prior, learner.n_jobs)
        tuning, temperature = learner._choose(final, settings, held_out)
        frequency = tuning.weights @ held_out.selection

    training = source.subset(filled)
    population = Population(
        training.subset(columns=columns), labels[filled], design[filled], preparation, learner.n_jobs
    )
    fit = learner._fit_rule(final, tuning, population)
    needed = np.ones(len(columns), bool)
    raw_cohort = replace(cohort, counts=raw, size=raw_size)
    if learner.panel_size is not None:
        needed = (fit.rule.importance > 0) | (normalizer.reference > 0)
        raw_cohort = replace(raw_cohort.take_genes(np.where(needed, columns, -1)), present=needed)
    described = Description.of(source, labels, raw_normalizer, fit, columns, needed, learner.n_jobs)
    model = FittedModel(
        preparation=preparation,
        coder=coder,
        rule=fit.rule,
        log_prior=prior,
        temperature=temperature if learner.calibrate else 1.0,
        needed=needed,
        shallowest=float(described.depth[filled].min()),
        novelty=Novelty.fit(raw_cohort, fold_of[0]),
        class_sizes=class_sizes,
        genes=described.summary(fit, columns, frequency),
        tuning=tuning,
    )
    return model, described.size / described.size[filled].mean(), described.excess_zeros
