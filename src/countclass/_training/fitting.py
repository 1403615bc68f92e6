"""The steps of fitting that all methods share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from countclass._data import Cohort, CountSource, Dense, Population, choose_rows, load_subsample, row_slices
from countclass._stats.covariates import CovariateCoder
from countclass._stats.stability import selection_frequency
from countclass._stats.thinning import DepthLimit
from countclass._training.calibration import Calibration, OutOfFold
from countclass._training.elsewhere import Elsewhere
from countclass._training.fitted_model import FittedModel
from countclass._training.folds import inner_folds
from countclass._training.method import Method
from countclass._training.novelty import Novelty
from countclass._training.operating_point import OperatingPoint
from countclass._training.panel import PanelRules
from countclass._training.preparation import Prepared
from countclass._training.sample_summary import SampleSummary
from countclass._training.search import inner_splits
from countclass._training.tuning_run import HeldOut, TuningRun
from countclass._training.weighing import HeldOutEvidence, Tuning, Weighing

_HALVINGS = 20


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The parameters that every estimator has, as `CountEstimator` documents them."""

    normalization: str
    screening: str
    panel_rules: PanelRules | None
    prior: Any
    calibrate: bool
    inner_cv: int
    random_state: int | None
    n_jobs: int | None
    cohort_limit: int
    #: The code of the class that a test looks for, and the measure and target of its operating point.
    positive: int | None
    operating_point: tuple[str, float] | None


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


def _uncalibrated(method: Method, calibration: Calibration, prior: np.ndarray, shares: np.ndarray) -> Calibration:
    """Margins have no scale, so a prior between the cohort's proportions and equal ones must not outvote them."""
    bounds = np.sort([np.log(shares), np.full(len(shares), -np.log(len(shares)))], axis=0)
    offsets = -np.clip(prior, *bounds) if method.scores_are == "margins" else None
    # A covariate shift is in the units of the damped scores.
    return (
        Calibration(offsets=offsets)
        if calibration.covariate_shift is None
        else replace(calibration, temperature=1.0, offsets=offsets)
    )


def _operating_point(
    options: FitOptions, weighing: Weighing, held_out: OutOfFold, prior: np.ndarray
) -> OperatingPoint | None:
    if options.operating_point is None or (positive := options.positive) is None:
        return None
    logits = weighing.evidence(held_out) + prior
    log_odds, n_repeats = logits[:, positive] - logits[:, 1 - positive], len(logits) / held_out.n_independent
    return OperatingPoint.fit(*options.operating_point, log_odds, held_out.labels == positive, n_repeats)


def _stability(cohort: Cohort, groups: np.ndarray | None, genes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the selection frequency of some genes, and NaN for the others."""
    frequency = np.full(cohort.n_genes, np.nan)
    halves = np.array([inner_folds(cohort.labels, groups, 2, rng) == 0 for _ in range(_HALVINGS)])
    for part in row_slices(len(genes), max(cohort.n_samples // 8, _HALVINGS * cohort.n_classes)):
        frequency[genes[part]] = selection_frequency(cohort, genes[part], halves)
    return frequency


def _tune(
    method: Method,
    options: FitOptions,
    prepared: Prepared,
    fold_of: np.ndarray,
    groups: np.ndarray | None,
    shares: np.ndarray,
    seed: int,
) -> tuple[Weighing, list[HeldOut]]:
    """Weigh the settings; return that, and their held-out scores: none, at home, or also as on another platform."""
    settings = method.settings(prepared.final)
    if not options.calibrate and len(settings) == 1:
        return Weighing(Tuning.untried(settings[0]), Calibration(), np.ones(1)), []
    travelling = method.for_other_platforms(settings) if prepared.panel is None and options.calibrate else None
    run = TuningRun(
        method,
        settings,
        prepared.cohort,
        fold_of,
        groups,
        shares,
        prepared.panel,
        travelling,
        prepared.keys,
        seed,
    )
    held_out = run.run(options.n_jobs)
    return method.weigh(prepared.final, settings, held_out[0].out_of_fold), held_out


def _samples_to_learn_from(
    source: CountSource, labels: np.ndarray, limit: int | None, options: FitOptions
) -> tuple[np.ndarray, CountSource]:
    """Return the positions and counts of the samples that are not empty, or of a subsample, which is read only once."""
    rng = np.random.default_rng(options.random_state)
    rows = np.flatnonzero(source.survey().totals)
    if limit is None:
        return rows, source.subset(rows)
    if len(rows) > limit:
        rows = np.sort(choose_rows(source, labels, limit, rng, options.n_jobs))
    return rows, source.subset(rows).held(options.n_jobs)


def train(
    method: Method,
    options: FitOptions,
    source: CountSource,
    labels: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray | None,
    covariates: Any,
    *,
    calls_only: bool,
) -> tuple[FittedModel, np.ndarray, np.ndarray | None]:
    """Fit a method; return the model, and each sample's size factor and share of excess zeros.

    With `calls_only`, what cannot change a probability is not learned, such as selection frequencies.
    """
    rng, n_jobs = np.random.default_rng(options.random_state), options.n_jobs
    coder = CovariateCoder.fit(covariates, labels)
    design = coder(covariates, len(labels))
    filled = source.survey(n_jobs).totals > 0
    class_sizes = np.bincount(labels[filled], minlength=len(classes))
    if not class_sizes.all():
        raise ValueError(f"Every sample of class {classes[class_sizes.argmin()]} is empty.")
    prior, shares = log_prior(options.prior, classes, class_sizes), class_sizes / class_sizes.sum()

    used, training = _samples_to_learn_from(source, labels, method.most_samples(len(classes)), options)
    chosen, raw = load_subsample(training, labels[used], rng, n_jobs, options.cohort_limit)
    rows = used[chosen]
    prepared = Prepared.of(
        method, options.normalization, options.screening, options.panel_rules, raw, labels[rows], design[rows]
    )
    cohort, preparation, groups = prepared.cohort, prepared.preparation, None if groups is None else groups[rows]
    repeats = range(method.inner_repeats(cohort))
    fold_of = np.array([inner_folds(cohort.labels, groups, options.inner_cv, rng) for _ in repeats])
    weighing, held_out = _tune(method, options, prepared, fold_of, groups, shares, int(rng.integers(2**31)))

    training = training.subset(columns=preparation.columns)
    population = Population(
        training, labels[used], design[used], preparation.batch, isinstance(raw, Dense), n_jobs, options.random_state
    )
    learned = method.fit(prepared.final, weighing.tuning, population)
    learned = learned if calls_only else method.describe(prepared.final, learned)
    if preparation.power != 1:  # users are shown the means of raw counts
        learned = learned._replace(mean=None, log_fold_change=None)
    calibration = held_out[0].calibration(learned.rule, weighing, prepared.final) if held_out else Calibration()
    needed = prepared.needed(learned.rule)

    raw_cohort, raw_normalizer = prepared.raw_on(needed), preparation.raw_normalizer or preparation.normalizer
    novelty, elsewhere, travels = None, None, len(held_out) > 1
    if travels or not calls_only:
        splits = inner_splits(cohort.labels, fold_of[:1], groups)
        novelty = Novelty.fit(raw_cohort, splits, raw_normalizer, prepared.keys, shares, rng)
    if travels and novelty is not None:
        is_cohorts = isinstance(options.prior, str) and options.prior == "empirical"
        elsewhere = Elsewhere.fit(method, weighing.tuning, held_out, prepared.final, population, drops_prior=is_cohorts)
    selected = learned.rule.importance + (0 if elsewhere is None else elsewhere.rule.importance) > 0

    # Samples that are all in memory need not be read again.
    blocks = (rows, raw) if len(rows) == filled.sum() else None
    described = SampleSummary.of(source, blocks, labels, prepared, learned, needed, n_jobs)
    frequency = _stability(cohort, groups, preparation.columns[selected & (not calls_only)], rng)
    model = FittedModel(
        preparation=preparation,
        coder=coder,
        rule=learned.rule,
        calibration=calibration if options.calibrate else _uncalibrated(method, calibration, prior, shares),
        log_prior=prior,
        needed=needed,
        shallowest=float(described.depth[filled].min()),
        novelty=novelty,
        class_sizes=class_sizes,
        genes=described.summary(learned, preparation.columns, frequency),
        tuning=weighing.tuning,
        elsewhere=elsewhere,
        depth_limit=DepthLimit.fit(raw_cohort.size, cohort.labels, prepared.keys),
        holds_at_any_depth=method.scores_are == "likelihoods",
        positive=options.positive,
        operating_point=_operating_point(options, weighing, held_out[0].out_of_fold, prior) if held_out else None,
        held_out=HeldOutEvidence.of(weighing, held_out[0].out_of_fold) if options.calibrate else None,
    )
    return model, described.size / described.size[filled].mean(), described.excess_zeros
