"""The members of a blend that take genes as independent counts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from countclass._data import Batch, Cohort, Population
from countclass._stats.likelihood.count_model import CountModel, fit_count_model, fit_rough_mixture
from countclass._stats.likelihood.fold_changes import posterior_means
from countclass._stats.moments import ClassMoments
from countclass._training import FoldScores, LearnedRule, Method, Setting, Tuning
from countclass.models.auto._dependence import gene_dependence
from countclass.models.discriminant._method import with_all_samples
from countclass.models.discriminant._rule import CountRule
from countclass.models.glm._method import adjusted_fold_changes

# A likelihood of independent genes starts far ahead where they are so, and level at this dependence.
_LEVEL_DEPENDENCE = 3
_KEPT_IMPORTANCE = 0.99
_SAMPLES_FOR_MOMENTS = 120


def zero_inflated_model(cohort: Cohort, n_jobs: int | None = 1) -> CountModel:
    """Fit the likelihood. A large cohort's moments are precise enough, and far cheaper than empirical Bayes."""
    if cohort.n_samples >= _SAMPLES_FOR_MOMENTS:
        return fit_rough_mixture(cohort, dispersed=True)
    return fit_count_model(cohort, "empirical_bayes", inflated=True, n_jobs=n_jobs)


def independence(cohort: Cohort) -> float:
    """Return the prior log odds that genes are independent enough for their likelihood alone."""
    if "independence" not in cohort.shared:
        cohort.shared["independence"] = 6 * np.log(_LEVEL_DEPENDENCE / gene_dependence(cohort))
    return cohort.shared["independence"]


def describe_genes(cohort: Cohort, learned: LearnedRule) -> LearnedRule:
    """Add what users are shown about every gene, as far as no likelihood member found it."""
    if learned.zero_inflation is not None:
        return learned
    model = fit_rough_mixture(cohort, dispersed=True)
    if learned.dispersion is not None:
        return learned._replace(zero_inflation=model.zero_inflation)
    described = learned._replace(dispersion=model.dispersion, zero_inflation=model.zero_inflation)
    if cohort.design.shape[1] == 0:
        return described
    # The logarithm's added 1 shrinks a gene's slopes by this much.
    mean = np.maximum(model.mean, 1e-9)
    effect = ClassMoments.of(cohort).slopes / np.maximum(mean / (1 + mean), 0.1)
    return described._replace(log_fold_change=adjusted_fold_changes(cohort, effect), covariate_effect=effect.T)


@dataclass(frozen=True)
class CountMember(Method):
    """The zero-inflated negative binomial likelihood, with fold changes shrunk by empirical Bayes."""

    #: Gives the genes of a cohort that may be used.
    allowed: Callable[[Cohort], np.ndarray]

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
        return CountRule.of(model, genes[kept], rule.means.compress(kept, axis=1))

    def score_fold(self, train: Cohort, test: Batch, settings: list[Setting]) -> FoldScores:
        """Score held-out samples."""
        rule = self._rule(zero_inflated_model(train), train)
        return FoldScores(rule.scores(test)[None], rule.importance[None] > 0)

    def fit(self, cohort: Cohort, tuning: Tuning, population: Population) -> LearnedRule:
        """Fit the final rule, and describe every gene."""
        model = with_all_samples(zero_inflated_model(cohort, population.n_jobs), cohort, population)
        log_fold_change = np.log2(model.fold_changes()[0]).T
        return LearnedRule(
            self._rule(model, cohort), model.mean, log_fold_change, model.dispersion, model.zero_inflation
        )
