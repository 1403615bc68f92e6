"""Multinomial logistic regression on log counts.

Its loss attends to the samples near each boundary, which is what many close classes need.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from countclass._data import Batch, Cohort, Population, class_averages
from countclass._stats.factors import Imputer
from countclass._stats.logistic import fit_logistic
from countclass._stats.moments import log_moments
from countclass._stats.screening import best_genes
from countclass._training import FoldScores, LearnedRule, Method, Setting, Tuning
from countclass.models.linear._rule import LinearRule, LogFeatures, growth

#: For features whose total variance is 1.
_RIDGE = 0.1
_GENES, _STEPS = 1200, 40


def _regress(values: np.ndarray, labels: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Fit the regression, going most of the way on every `step`-th sample where there are many."""
    if step < 2 or np.bincount(labels).min() < step:
        return fit_logistic(values, labels, _RIDGE, steps=_STEPS)
    start = fit_logistic(values[::step].copy(), labels[::step], _RIDGE / np.sqrt(step), steps=_STEPS)
    return fit_logistic(values, labels, _RIDGE, start=start, steps=_STEPS // 3)


def _features(cohort: Cohort, more: float) -> LogFeatures:
    return LogFeatures.of(cohort, best_genes(cohort, log_moments(cohort).statistic, int(_GENES * more)))


class _Regression(NamedTuple):
    centre: np.ndarray
    variance: np.ndarray
    #: Features x classes, and intercepts without the prior.
    coefficients: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(cls, cohort: Cohort, features: LogFeatures, values: np.ndarray, labels: np.ndarray) -> "_Regression":
        """Learn from the cohort's values of the features, or from more samples'. They are overwritten."""
        centre = class_averages(values, 0 * labels)[0]
        values -= centre
        # Halfway between leaving genes as they are, which favours the large changes, and standardising them.
        variance = np.einsum("ij,ij->j", values, values) / len(values)
        scale = np.sqrt(log_moments(cohort).spread[features.genes])
        scale *= np.sqrt((variance / scale**2).sum()) + 1e-9
        values *= (1 / scale).astype(np.float32)
        coefficients, intercept = _regress(values, labels, len(labels) // (2 * cohort.n_samples))
        return cls(
            centre.astype(float), variance, coefficients / scale[:, None], intercept - np.log(np.bincount(labels))
        )


@dataclass(frozen=True)
class Logistic(Method):
    """The regression, on the genes with the highest F statistic."""

    def settings(self, cohort: Cohort) -> list[Setting]:
        return [{"n_genes": min(_GENES, cohort.n_genes)}]

    def score_fold(self, train: Cohort, test: Batch, settings: list[Setting]) -> FoldScores:
        features, selected = _features(train, 1), np.zeros((1, train.n_genes), bool)
        fit = _Regression.fit(train, features, features.to_learn_from(train), train.labels)
        selected[0, features.genes] = True
        return FoldScores(
            ((features.to_learn_from(test) - fit.centre) @ fit.coefficients + fit.intercept)[None], selected
        )

    def fit(self, cohort: Cohort, tuning: Tuning, population: Population) -> LearnedRule:
        """Return the regression at its weight and temperature."""
        features, factor = _features(cohort, growth(cohort, population)), float(tuning.weights @ tuning.slopes)
        values, labels = features.of_all(cohort, population)
        imputer, fit = Imputer.fit(values, labels), _Regression.fit(cohort, features, values, labels)
        coefficients, intercept = factor * fit.coefficients, factor * fit.intercept
        weight = coefficients.var(axis=1) * fit.variance
        return LearnedRule(
            LinearRule(cohort.n_genes, features, False, [coefficients], [fit.centre], intercept, weight, imputer)
        )
