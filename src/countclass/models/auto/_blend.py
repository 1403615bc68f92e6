"""A weighted sum of methods."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress, groupby
from operator import itemgetter

import numpy as np

from countclass._data import Batch, Cohort, Population
from countclass._stats.likelihood.count_model import fit_lost_depth
from countclass._stats.moments import knowing_more
from countclass._stats.zero_inflation.lost_depth import LostDepth
from countclass._training import FoldScores, LearnedRule, Method, OutOfFold, Rule, Setting, Tuning, Weighing
from countclass._training.weighing import blend, within_member
from countclass.models.auto._count_members import CountMember, describe_genes, independence
from countclass.models.correlated._method import Correlated
from countclass.models.glm._method import Regression
from countclass.models.linear._logistic import Logistic
from countclass.models.linear._markers import Markers

# Small cohorts are split again until about this many scores are out of fold, at most three times.
_HELD_OUT_SCORES = 100
# With fewer samples than this, a logistic regression adds nothing to a discriminant.
_SAMPLES_FOR_LOGISTIC = 200
# Beyond this many, regressing every gene on the covariates would take longer than all the rest.
_SAMPLES_FOR_REGRESSION = 500
_GENES_FOR_MARKERS = 10
_CORRELATED_SAMPLES = 10_000
# The members that are tuned for the cohort itself start ahead of the one that is built to travel.
_PRIOR = {"correlated": 3, "markers": 1, "logistic": 3, "zinb": 1, "nb_glm": 1}
_LIKELIHOODS = ("zinb", "nb_glm")
# At these log odds of independent genes, a likelihood is not worth its time.
_HOPELESS = -4
# It takes as long to score as all other members, so in a large cohort held-out samples must favour it 1,000 to 1.
_WORTH_ITS_TIME = np.log(1000)
_SEEN_FOR_EXCESS_ZEROS = 0.25


@dataclass(frozen=True, eq=False)
class BlendRule(Rule, tag="blend_rule"):
    """A weighted sum of rules' scores."""

    rules: list[Rule]
    #: What each rule's scores are multiplied by, and its share of the blend.
    factors: np.ndarray
    shares: np.ndarray
    offsets: np.ndarray | float = 0.0

    @cached_property
    def importance(self) -> np.ndarray:  # type: ignore[override]
        """The members' importances, in proportion to their shares."""
        return self.shares @ [rule.importance / max(rule.importance.sum(), 1e-300) for rule in self.rules]

    def scores(self, batch: Batch) -> np.ndarray:
        """Return samples x classes."""
        return self.offsets + np.tensordot(self.factors, [rule.scores(batch) for rule in self.rules], 1)

    def contributions(self, batch: Batch) -> np.ndarray:
        """Return samples x genes x classes."""
        return np.tensordot(self.factors, [rule.contributions(batch) for rule in self.rules], 1)


def _of_member(settings: list[Setting], name: str) -> np.ndarray:
    return np.array([setting["member"] == name for setting in settings])


@dataclass(frozen=True)
class Blend(Method):
    """The correlated member, and unless it is `alone` those of the others that suit the cohort, stacked."""

    correlated: Correlated
    alone: bool

    def _member(self, name: str) -> Method:
        allowed = self.correlated.allowed
        return {
            "correlated": self.correlated,
            "markers": Markers(),
            "logistic": Logistic(),
            "zinb": CountMember(allowed),
            "nb_glm": Regression(n_class_penalties=10, n_covariate_penalties=2, allowed=allowed),
        }[name]

    def _names(self, cohort: Cohort) -> list[str]:
        """Return the members to try."""
        names = ["correlated"]
        if self.alone:
            return names
        if isinstance(self.correlated.n_genes, str | None) and cohort.n_genes >= _GENES_FOR_MARKERS:
            names += ["markers", *["logistic"] * (cohort.n_samples >= _SAMPLES_FOR_LOGISTIC)]
        is_adjusted = cohort.design.shape[1] > 0
        if not (is_adjusted and cohort.n_samples > _SAMPLES_FOR_REGRESSION) and independence(cohort) > _HOPELESS:
            names.append("nb_glm" if is_adjusted else "zinb")
        return names

    @property
    def scores_are(self) -> str:
        return "log odds"

    def inner_repeats(self, cohort: Cohort) -> int:
        return int(np.clip(_HELD_OUT_SCORES / cohort.n_samples + 0.5, 1, 3))

    def most_samples(self, n_classes: int) -> int:
        return int(np.clip(2000 * n_classes, 40_000, 100_000))

    def lost_depth(self, cohort: Cohort) -> LostDepth | None:
        # Where most counts are zero, as in droplets, the model would take each type's silent genes for excess zeros.
        is_sparse = cohort.detected.mean() < _SEEN_FOR_EXCESS_ZEROS * cohort.n_samples
        return None if self.alone or is_sparse else fit_lost_depth(cohort, dispersed=True)

    def settings(self, cohort: Cohort) -> list[Setting]:
        return [{"member": name, **own} for name in self._names(cohort) for own in self._member(name).settings(cohort)]

    def score_fold(self, train: Cohort, test: Batch, settings: list[Setting]) -> FoldScores:
        trials = [
            self._member(name).score_fold(train, test, list(own))
            for name, own in groupby(settings, itemgetter("member"))
        ]
        return FoldScores(*map(np.concatenate, zip(*trials, strict=True)))

    def weigh(self, cohort: Cohort, settings: list[Setting], held_out: OutOfFold) -> Weighing:
        tuning, names, n = Tuning.of(settings, held_out), self._names(cohort), held_out.n_independent
        members = np.array([within_member(tuning, _of_member(settings, name), n) for name in names])
        if has_likelihood := names[-1] in _LIKELIHOODS:
            # Each of its settings would be a fit of its own, so the best stands in for all.
            members[-1] = np.arange(len(settings)) == members[-1].argmax()
        prior = np.array([_PRIOR[name] for name in names])
        together = blend(tuning, held_out, members, prior)
        if not has_likelihood:
            return together
        # Where genes are independent, nothing can be added to their likelihood but noise.
        alone = blend(tuning, held_out, members[-1:], np.ones(1))
        loss = n * held_out.loss(together.evidence(held_out))
        if n * held_out.loss(alone.evidence(held_out)) - loss < independence(cohort):
            return alone
        if "logistic" not in names:
            return together
        without = blend(tuning, held_out, members[:-1], prior[:-1])
        return together if n * held_out.loss(without.evidence(held_out)) - loss > _WORTH_ITS_TIME else without

    def for_other_platforms(self, settings: list[Setting]) -> tuple[Method, np.ndarray] | None:
        own = _of_member(settings, "markers")
        return (Markers(), own) if own.any() else None

    def fit(self, cohort: Cohort, tuning: Tuning, population: Population) -> LearnedRule:
        fits, factors, shares, informed = {}, [], [], cohort
        if len(population.labels) > cohort.n_samples and not self.alone:
            informed = knowing_more(cohort, population)
        for name in dict.fromkeys(setting["member"] for setting in compress(tuning.settings, tuning.weights)):
            own = tuning.among(_of_member(tuning.settings, name))
            # Beside the others, the correlated member gains little from many more samples, and they cost it most.
            is_capped = name == "correlated" and not self.alone
            samples = population.at_most(_CORRELATED_SAMPLES) if is_capped else population
            fits[name] = self._member(name).fit(informed, own, samples)
            # The likelihoods give their scores as they are; the others apply their weights themselves.
            factors.append(own.weights @ own.slopes if name in _LIKELIHOODS else 1.0)
            shares.append(own.weights.sum())
        rule = BlendRule([fit.rule for fit in fits.values()], np.array(factors), np.array(shares))
        return (fits.get("zinb") or fits.get("nb_glm") or LearnedRule(rule))._replace(rule=rule)

    def describe(self, cohort: Cohort, learned: LearnedRule) -> LearnedRule:
        return learned if self.alone else describe_genes(cohort, learned)
