"""The members of a blend that take genes as independent counts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from countclass._stats.cohort import Batch, Cohort
from countclass._stats.count_model import CountModel, fit_count_model
from countclass._stats.fold_changes import posterior_means
from countclass._stats.screening import rank_genes, screening_statistic
from countclass._tuning import Setting, Trial
from countclass.models._count_rule import CountRule
from countclass.models._glm import SparseNBGLM

# A true likelihood needs little tempering. At this temperature it starts level with the correlated member.
_LEVEL_TEMPERATURE = 10
_KEPT_IMPORTANCE = 0.99


def zero_inflated_model(cohort: Cohort) -> CountModel:
    """Fit the model of `zinb`."""
    return fit_count_model(cohort, "empirical_bayes", inflated=True)


def _likelihood_prior(slopes: np.ndarray) -> np.ndarray:
    return np.clip(_LEVEL_TEMPERATURE * slopes, 1e-100, _LEVEL_TEMPERATURE) ** 2 / len(slopes)


@dataclass(frozen=True)
class CountMember:
    """The zero-inflated negative binomial likelihood, with fold changes shrunk by empirical Bayes."""

    n_genes: int | str | None
    screening: str

    name: ClassVar[str] = "zinb"
    prior = staticmethod(_likelihood_prior)

    def settings(self, cohort: Cohort) -> list[Setting]:
        """Return the one setting: the prior on fold changes does the selecting."""
        return [
            {
                "n_genes": cohort.n_genes
                if self.n_genes in ("auto", None)
                else min(int(self.n_genes or 0), cohort.n_genes)
            }
        ]

    def rule_of(self, model: CountModel, cohort: Cohort, setting: Setting) -> CountRule:
        """Return the rule of a fitted model, without the many genes that together would hardly count."""
        genes = np.arange(cohort.n_genes)
        if setting["n_genes"] < cohort.n_genes:
            genes = rank_genes(screening_statistic(cohort, self.screening))[: setting["n_genes"]]
        genes = genes[model.mean[genes] > 0]
        rule = CountRule.of(model, genes, posterior_means(model, genes))
        importance = rule.importance[genes]
        ascending = np.sort(importance)
        negligible = ascending[np.cumsum(ascending) < (1 - _KEPT_IMPORTANCE) * ascending.sum()]
        kept = importance >= negligible.max(initial=0) * (1 - 1e-9)
        return CountRule.of(model, genes[kept], rule.means[:, kept])

    def trial(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        """Score held-out samples."""
        rule = self.rule_of(zero_inflated_model(train), train, settings[0])
        return Trial(rule.scores(test)[None], rule.importance[None] > 0)


@dataclass(frozen=True)
class RegressionMember:
    """The sparse negative binomial regression, which takes the count member's place when there are covariates."""

    regression: SparseNBGLM

    name: ClassVar[str] = "nb_glm"
    prior = staticmethod(_likelihood_prior)

    def settings(self, cohort: Cohort) -> list[Setting]:
        """Return a grid of both penalties."""
        return self.regression._settings(cohort)

    def trial(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        """Score held-out samples under each setting."""
        return self.regression._try_settings(train, test, settings)
