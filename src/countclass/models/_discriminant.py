"""Poisson, negative binomial and zero-inflated linear discriminant analysis."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from countclass._matrix import Block, grouped_sums
from countclass._stats.cohort import Batch, Cohort
from countclass._stats.count_model import CountModel, fit_count_model, fit_zero_loss
from countclass._stats.power import check_power, choose_power
from countclass._stats.published_zeros import PublishedZeros
from countclass._stats.screening import rank_genes, screen_sizes, screening_statistic
from countclass._stats.zero_loss import ZeroLoss
from countclass._tuning import Setting, Trial, Tuning
from countclass.models._base import CountEstimator
from countclass.models._count_rule import CountRule
from countclass.models._fitted import Fit
from countclass.models._population import Population

_N_SHRINKAGES = 30
_PASSES_WORTH_ALL_GENES = 8
_ZERO_MODELS = ("mixture", "published")


class _Path:
    """The rules that one cohort gives at any number of genes and any shrinkage."""

    def __init__(self, model: CountModel, statistic: np.ndarray, published_zeros: PublishedZeros | None) -> None:
        self.model, self.published_zeros = model, published_zeros
        self.rank = np.empty(len(statistic), int)
        self.rank[rank_genes(statistic)] = np.arange(len(statistic))
        self.ratio, self.expected = model.fold_changes()
        self.mean, self.evidence = model.mean, _evidence(self.ratio, self.expected)

    def selected(self, settings: list[Setting]) -> np.ndarray:
        """Return which genes keep a difference between classes, settings x genes."""
        return (self.rank < _column(settings, "n_genes")) & (self.evidence > _column(settings, "shrinkage"))

    def rule(self, settings: list[Setting]) -> CountRule:
        """Return the rule of a setting, or of several at once: their classes then follow one another."""
        selected = self.selected(settings)
        genes = np.flatnonzero(selected.any(axis=0))
        difference = self.ratio.take(genes, axis=1) - 1
        shrinkage = np.where(selected.take(genes, axis=1), _column(settings, "shrinkage"), np.inf)
        kept = np.maximum(np.abs(difference) - shrinkage[:, None] * self.expected.take(genes, axis=1) ** -0.5, 0)
        means = self.mean[genes] + self.mean[genes] * np.sign(difference) * kept
        return CountRule.of(
            self.model, genes, means.reshape(len(settings) * len(difference), len(genes)), self.published_zeros
        )


def _column(settings: list[Setting], name: str) -> np.ndarray:
    return np.array([[setting[name]] for setting in settings])


def _evidence(ratio: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return, per gene, the shrinkage at which its last difference between classes vanishes."""
    return (np.abs(ratio - 1) * np.sqrt(expected)).max(axis=0)


def with_all_samples(model: CountModel, cohort: Cohort, population: Population) -> CountModel:
    """Take a model's class totals from every training sample, keeping the cohort's share of excess zeros."""
    if len(population.labels) == cohort.n_samples:
        return model
    n_classes = cohort.n_classes

    def class_sums(batch: Batch, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return grouped_sums(batch.counts, labels, n_classes), np.bincount(labels, batch.size, n_classes)

    totals, exposure = population.sum(class_sums)
    return replace(model, totals=totals, exposure=model.exposure * (exposure / cohort.class_exposure)[:, None])


@dataclass(kw_only=True, eq=False, repr=False)
class _Discriminant(CountEstimator):
    """One likelihood, of which each method switches parts on."""

    shrinkage: float | str = "auto"

    _inflated: ClassVar[bool] = False

    def _dispersion(self, cohort: Cohort) -> str | np.ndarray | None:
        return None

    def _is_published(self) -> bool:
        return False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.shrinkage != "auto" and not (isinstance(self.shrinkage, Real) and 0 <= float(self.shrinkage) < np.inf):
            raise ValueError(f'shrinkage is "auto" or a number of at least 0; got {self.shrinkage!r}.')

    def _model(self, cohort: Cohort) -> CountModel:
        model = fit_count_model(cohort, self._dispersion(cohort), inflated=self._inflated, n_jobs=self.n_jobs)
        if self._is_published():  # there excess zeros count toward the means
            return replace(fit_count_model(cohort, None, inflated=False), dispersion=model.dispersion)
        return model

    def _path(self, cohort: Cohort, model: CountModel) -> _Path:
        zeros = PublishedZeros.fit(cohort, model.mean * model.fold_changes()[0]) if self._is_published() else None
        return _Path(model, screening_statistic(cohort, self.screening), zeros)

    def _zero_loss(self, cohort: Cohort) -> ZeroLoss | None:
        if not self._inflated or self._is_published():
            return None
        return fit_zero_loss(cohort, dispersed=self._dispersion(cohort) is not None)

    def _settings(self, cohort: Cohort) -> list[Setting]:
        sizes = screen_sizes(self.n_genes, cohort.n_genes)
        if self.shrinkage != "auto":
            return [{"n_genes": size, "shrinkage": float(self.shrinkage)} for size in sizes]
        screened: Any = slice(None)
        if sizes[-1] < cohort.n_genes:
            screened = rank_genes(screening_statistic(cohort, self.screening))[: sizes[-1]]
        largest = 2 / 3 * _evidence(*fit_count_model(cohort, None, inflated=False).fold_changes())[screened].max()
        # Both knobs make the model sparser, so each is turned with the other one open.
        shrunk = [{"n_genes": sizes[-1], "shrinkage": float(value)} for value in np.linspace(largest, 0, _N_SHRINKAGES)]
        return [{"n_genes": size, "shrinkage": 0.0} for size in sizes[:-1]] + shrunk

    def _try_settings(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        path = self._path(train, self._model(train))
        selected = path.selected(settings)
        # Settings with about as many genes are scored together, which saves passes over the counts.
        scale = np.log2(1 + _PASSES_WORTH_ALL_GENES * selected.mean(axis=1)).astype(int)
        runs = np.split(np.arange(len(settings)), np.flatnonzero(np.diff(scale)) + 1)
        scores = np.hstack([path.rule([settings[index] for index in run]).scores(test) for run in runs])
        return Trial(scores.reshape(test.n_samples, len(settings), -1).swapaxes(0, 1), selected)

    def _fit_rule(self, cohort: Cohort, tuning: Tuning, population: Population) -> Fit:
        model = with_all_samples(self._model(cohort), cohort, population)
        path = self._path(cohort, model)
        setting = dict(tuning.best)
        if self.shrinkage == "auto":  # the same threshold on the fold changes, were there more samples
            setting["shrinkage"] *= np.sqrt(len(population.labels) / cohort.n_samples)
        fit = Fit(path.rule([setting]), dispersion=model.dispersion, zero_inflation=model.zero_inflation)
        if path.published_zeros is not None:
            size = np.quantile(cohort.size, np.linspace(0.05, 0.95, 10))[:, None]
            dispersion = np.zeros(1) if model.dispersion is None else model.dispersion
            zeros = path.published_zeros.zero_inflation(size, size * model.mean, dispersion)
            fit = fit._replace(zero_inflation=zeros.mean(axis=0))
        if population.preparation.power != 1:
            return fit
        return fit._replace(mean=model.mean, log_fold_change=np.log2(model.fold_changes()[0]).T)


@dataclass(kw_only=True, eq=False, repr=False)
class PLDA(_Discriminant):
    """Poisson linear discriminant analysis (Witten 2011).

    It also takes the parameters of :class:`CountEstimator`.

    Parameters
    ----------
    shrinkage
        The soft threshold ρ on differences between classes, or `"auto"` to tune it.
    power
        Counts are raised to this power, between 0 and 1, to remove overdispersion. `"auto"` finds it from the data.

    Examples
    --------
    >>> import countclass as cc
    >>> adata = cc.datasets.simulate(n_samples=100)
    >>> model = cc.models.PLDA().fit(adata.X[:50], adata.obs["label"][:50])
    >>> model.predict_proba(adata.X[50:]).shape
    (50, 2)
    """

    power: float | str = "auto"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_power(self.power)

    def _power(self, counts: Block) -> float:
        return choose_power(counts, ignore_zeros=self._inflated) if self.power == "auto" else float(self.power)


@dataclass(kw_only=True, eq=False, repr=False)
class NBLDA(_Discriminant):
    """Negative binomial linear discriminant analysis (Dong et al. 2016).

    It also takes the parameters of :class:`CountEstimator`.

    Parameters
    ----------
    shrinkage
        The soft threshold ρ on differences between classes, or `"auto"` to tune it.
    dispersion
        `"empirical_bayes"`, `"moments"`, `"mle"`, one number, or a number per gene. Variance is μ + dispersion · μ².
    """

    dispersion: Any = "empirical_bayes"

    def _dispersion(self, cohort: Cohort) -> str | np.ndarray:
        if isinstance(self.dispersion, str):
            return self.dispersion
        return given_dispersion(self.dispersion, self.n_features_in_)[cohort.gene_ids]


def given_dispersion(dispersion: Any, n_genes: int) -> np.ndarray:
    """Check dispersions that a user gave, and return one per gene."""
    values = np.asarray(dispersion, float)
    if values.shape not in ((), (n_genes,)) or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"dispersion needs one number, or one for each of the {n_genes} genes, finite and at least 0.")
    return np.broadcast_to(values, n_genes)


@dataclass(kw_only=True, eq=False, repr=False)
class _ZeroInflated(_Discriminant):
    zero_model: str = "mixture"

    _inflated: ClassVar[bool] = True

    def _is_published(self) -> bool:
        if self.zero_model not in _ZERO_MODELS:
            raise ValueError(f"zero_model is one of {', '.join(_ZERO_MODELS)}; got {self.zero_model!r}.")
        return self.zero_model == "published"


@dataclass(kw_only=True, eq=False, repr=False)
class ZIPLDA(_ZeroInflated, PLDA):
    """Zero-inflated Poisson linear discriminant analysis (Zhou et al. 2018).

    It also takes the parameters of :class:`PLDA`.

    Parameters
    ----------
    zero_model
        `"mixture"` weighs each zero by its probability of being real. `"published"` is the paper's logistic regression.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class ZINBLDA(_ZeroInflated, NBLDA):
    """Zero-inflated negative binomial linear discriminant analysis (Zhu et al. 2021).

    It also takes the parameters of :class:`NBLDA`.

    Parameters
    ----------
    zero_model
        `"mixture"` weighs each zero by its probability of being real. `"published"` is the paper's logistic regression.
    """
