"""The members of a blend that take genes as independent counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from countclass._stats.cohort import Batch, Cohort
from countclass._stats.count_model import CountModel, fit_count_model
from countclass._stats.dependence import gene_dependence
from countclass._stats.fold_changes import posterior_means
from countclass._tuning import Setting, Trial, Tuning
from countclass.models._count_rule import CountRule
from countclass.models._discriminant import with_all_samples
from countclass.models._fitted import Fit
from countclass.models._glm import SparseNBGLM
from countclass.models._population import Population

# A likelihood of independent genes starts far ahead where they are so, and level at this dependence.
_LEVEL_DEPENDENCE = 3
_KEPT_IMPORTANCE = 0.99


def _zero_inflated_model(cohort: Cohort, n_jobs: int | None = 1) -> CountModel:
    return fit_count_model(cohort, "empirical_bayes", inflated=True, n_jobs=n_jobs)


def _likelihood_prior(cohort: Cohort) -> float:
    return (_LEVEL_DEPENDENCE / gene_dependence(cohort)) ** 6


@dataclass(frozen=True)
class CountMember:
    """The zero-inflated negative binomial likelihood, with fold changes shrunk by empirical Bayes."""

    #: Gives the genes of a cohort that may be used.
    allowed: Callable[[Cohort], np.ndarray]

    name: ClassVar[str] = "zinb"
    prior = staticmethod(_likelihood_prior)

    def settings(self, cohort: Cohort) -> list[Setting]:
        """Return the one setting: the prior on fold changes does the selecting."""
        return [{}]

    def _rule(self, model: CountModel, cohort: Cohort) -> CountRule:
        """Return the rule of a fitted model, without the many genes that together would hardly count."""
        genes = self.allowed(cohort)
        genes = genes[model.mean[genes] > 0]
        rule = CountRule.of(model, genes, posterior_means(model, genes))
        importance = rule.importance[genes]
        ascending = np.sort(importance)
        negligible = ascending[np.cumsum(ascending) < (1 - _KEPT_IMPORTANCE) * ascending.sum()]
        kept = importance >= negligible.max(initial=0) * (1 - 1e-9)
        return CountRule.of(model, genes[kept], rule.means[:, kept])

    def trial(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        """Score held-out samples."""
        rule = self._rule(_zero_inflated_model(train), train)
        return Trial(rule.scores(test)[None], rule.importance[None] > 0)

    def fit(self, cohort: Cohort, setting: Setting, population: Population) -> Fit:
        """Fit the final rule, and describe every gene."""
        model = with_all_samples(_zero_inflated_model(cohort, population.n_jobs), cohort, population)
        log_fold_change = np.log2(model.fold_changes()[0]).T
        return Fit(self._rule(model, cohort), model.mean, log_fold_change, model.dispersion, model.zero_inflation)


@dataclass(frozen=True)
class RegressionMember:
    """The sparse negative binomial regression, which takes the count member's place when there are covariates."""

    allowed: Callable[[Cohort], np.ndarray]

    name: ClassVar[str] = "nb_glm"
    prior = staticmethod(_likelihood_prior)

    def _regression(self) -> SparseNBGLM:
        return _RegressionOnAllowedGenes(allowed=self.allowed, n_class_penalties=10, n_covariate_penalties=2)

    def settings(self, cohort: Cohort) -> list[Setting]:
        """Return a grid of both penalties."""
        return self._regression()._settings(cohort)

    def trial(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        """Score held-out samples under each setting."""
        return self._regression()._try_settings(train, test, settings)

    def fit(self, cohort: Cohort, setting: Setting, population: Population) -> Fit:
        """Fit the final rule, and describe every gene."""
        fit = self._regression()._fit_rule(cohort, Tuning.untried(setting), population)
        return fit._replace(zero_inflation=_zero_inflated_model(cohort, population.n_jobs).zero_inflation)


@dataclass(kw_only=True, eq=False, repr=False)
class _RegressionOnAllowedGenes(SparseNBGLM):
    allowed: Callable[[Cohort], np.ndarray]

    def _candidates(self, cohort: Cohort) -> np.ndarray:
        return np.intersect1d(super()._candidates(cohort), self.allowed(cohort))
