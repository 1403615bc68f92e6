"""The correlated-gene classifier, and the default that blends it with a count likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from countclass._stats.cohort import Batch, Cohort
from countclass._stats.count_model import fit_zero_loss
from countclass._stats.zero_loss import ZeroLoss
from countclass._tuning import OutOfFold, Setting, Trial, Tuning, blend_weights, calibrate_blend
from countclass.models._base import CountEstimator
from countclass.models._fitted import Fit, Rule
from countclass.models._likelihood_members import CountMember, RegressionMember
from countclass.models._population import Population
from countclass.models._ridge_member import RidgeMember

# Small cohorts are split again until this many scores are out of fold, at most three times.
_HELD_OUT_SCORES = 120
# A member this many log-likelihood units behind the best is left out, however the weights are flattened.
_DECISIVE_EVIDENCE = 50
_RULED_OUT = 1e6


class Member(Protocol):
    """One kind of model in a blend."""

    name: ClassVar[str]

    def settings(self, cohort: Cohort) -> list[Setting]: ...
    def prior(self, cohort: Cohort) -> float: ...
    def trial(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial: ...


@dataclass(frozen=True, eq=False)
class BlendRule(Rule):
    """A weighted sum of rules' scores, plus an offset per class."""

    rules: list[Rule]
    #: What each rule's scores are multiplied by, and its share of the blend.
    factors: np.ndarray
    shares: np.ndarray
    offsets: np.ndarray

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


def _chosen(tuning: Tuning, name: str) -> tuple[list[Setting], np.ndarray, float]:
    """Return a member's settings that have weight, what their scores are multiplied by, and the member's share."""
    own = np.flatnonzero(_of_member(tuning.settings, name) & (tuning.weights > 0))
    return [tuning.settings[index] for index in own], (tuning.weights * tuning.slopes)[own], tuning.weights[own].sum()


@dataclass(kw_only=True, eq=False, repr=False)
class CorrelatedClassifier(CountEstimator):
    """A count classifier that models correlation between genes, and can adjust for covariates.

    Counts are variance-stabilised and bounded, and classes are fitted by ridge regression with a radial kernel, in a
    form that keeps no sample. Screens and ridges are averaged by their out-of-fold log loss. It takes the parameters
    of :class:`CountEstimator`.

    Attributes
    ----------
    member_weights_
        Each member's share of the blend, by name. `model_.tuning` has the weight of every setting.
    """

    adjusts_for_covariates: ClassVar[bool] = True

    @property
    def member_weights_(self) -> dict[str, float]:
        tuning = self.model_.tuning
        return {name: float(_chosen(tuning, name)[2]) for name in dict.fromkeys(s["member"] for s in tuning.settings)}

    def _members(self, cohort: Cohort) -> list[Member]:
        return [RidgeMember(self.n_genes, self.screening)]

    def _inner_repeats(self, cohort: Cohort) -> int:
        return min(3, -(-_HELD_OUT_SCORES // cohort.n_samples)) if cohort.n_samples < _HELD_OUT_SCORES / 1.5 else 1

    def _settings(self, cohort: Cohort) -> list[Setting]:
        return [{"member": member.name, **own} for member in self._members(cohort) for own in member.settings(cohort)]

    def _try_settings(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        trials = [
            member.trial(train, test, [setting for setting in settings if setting["member"] == member.name])
            for member in self._members(train)
        ]
        return Trial(*map(np.concatenate, zip(*trials, strict=True)))

    def _choose(self, cohort: Cohort, settings: list[Setting], held_out: OutOfFold) -> tuple[Tuning, float]:
        tuning = Tuning.pick_best(settings, held_out)
        prior, loss = np.zeros(len(settings)), tuning.log_loss.copy()
        for member in self._members(cohort):
            own = _of_member(settings, member.name)
            prior[own] = member.prior(cohort) / own.sum()
            if cohort.n_samples * (loss[own].min() - tuning.log_loss.min()) > _DECISIVE_EVIDENCE:
                loss[own] = _RULED_OUT
        if (own := _of_member(settings, RegressionMember.name)).any():
            # Each regression is a fit of its own, so the best one stands in for all, with their summed weight.
            best = np.flatnonzero(own)[loss[own].argmin()]
            prior[best] = prior[own] @ np.exp(-cohort.n_samples * (loss[own] - loss[best]))
            loss[own & (np.arange(len(loss)) != best)] = _RULED_OUT
        weights = blend_weights(loss, prior, cohort.n_samples)
        slope, offsets = calibrate_blend(held_out, weights * tuning.slopes)
        return replace(tuning, weights=weights, offsets=offsets / slope), 1 / slope

    def _fit_rule(self, cohort: Cohort, tuning: Tuning, population: Population) -> Fit:
        return Fit(self._blend(cohort, tuning, population, []))

    def _blend(
        self, cohort: Cohort, tuning: Tuning, population: Population, others: list[tuple[Rule, float, float]]
    ) -> BlendRule:
        """Fit the correlated member, and join it with the `others`: rules with their factors and shares."""
        settings, factors, share = _chosen(tuning, RidgeMember.name)
        if settings:
            rule = RidgeMember(self.n_genes, self.screening).rule(cohort, settings, factors, population)
            others = [(rule, 1.0, share), *others]
        rules, multipliers, shares = zip(*others, strict=True)
        assert tuning.offsets is not None
        return BlendRule(list(rules), np.array(multipliers), np.array(shares), tuning.offsets)


@dataclass(kw_only=True, eq=False, repr=False)
class CountClassifier(CorrelatedClassifier):
    """The default method: :class:`CorrelatedClassifier` blended with a count likelihood by out-of-fold log loss.

    The likelihood is zero-inflated negative binomial or, with covariates, that of :class:`SparseNBGLM`. It wins where
    genes really are independent. It takes the parameters of :class:`CountEstimator`.

    Attributes
    ----------
    member_weights_
        Each member's share of the blend, by name. `model_.tuning` has the weight of every setting.

    Examples
    --------
    >>> import countclass as cc
    >>> adata = cc.datasets.simulate(n_samples=100)
    >>> model = cc.models.CountClassifier().fit(adata.X[:50], adata.obs["label"][:50])
    >>> list(model.member_weights_)
    ['correlated', 'zinb']
    """

    def _likelihood_member(self, cohort: Cohort) -> CountMember | RegressionMember:
        allowed = RidgeMember(self.n_genes, self.screening).allowed
        return RegressionMember(allowed) if cohort.design.shape[1] else CountMember(allowed)

    def _members(self, cohort: Cohort) -> list[Member]:
        return [*super()._members(cohort), self._likelihood_member(cohort)]

    def _zero_loss(self, cohort: Cohort) -> ZeroLoss:
        return fit_zero_loss(cohort, dispersed=True)

    def _fit_rule(self, cohort: Cohort, tuning: Tuning, population: Population) -> Fit:
        # The member is fitted even without weight, for what it says about the genes.
        member = self._likelihood_member(cohort)
        own = np.flatnonzero(_of_member(tuning.settings, member.name))
        fit = member.fit(cohort, tuning.settings[own[tuning.log_loss[own].argmin()]], population)
        settings, factors, share = _chosen(tuning, member.name)
        others = [(fit.rule, factors[0], share)] if settings else []
        return fit._replace(rule=self._blend(cohort, tuning, population, others))
