"""The sparse negative binomial regression classifier."""

from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from countclass._stats.cohort import Batch, Cohort
from countclass._stats.count_model import CountModel
from countclass._stats.glm import (
    MAX_LOG_MEAN,
    TOLERANCE,
    Observations,
    PenaltyPath,
    dispersion_given_design,
    likelihood_ratio,
    solve_in_chunks,
)
from countclass._stats.screening import rank_genes, screen_sizes, screening_statistic
from countclass._tuning import Setting, Trial, Tuning
from countclass.models._base import CountEstimator, require_count
from countclass.models._discriminant import given_dispersion
from countclass.models._fitted import Fit
from countclass.models._glm_population import refit_on_population
from countclass.models._glm_rule import CoefficientPath, GLMRule
from countclass.models._population import Population

_MOST_SCREENED_GENES = 2000
_TUNING_TOLERANCE = 0.03
_GENES_ON_STORED_PATH = 50
_STEPS_ON_STORED_PATH = 30
# In standard deviations of a gradient that is only noise. Larger ones would leave covariates' effects to the classes,
# which cross-validation rewards whenever the two are confounded.
_COVARIATE_PENALTY_RANGE = (2.0, 0.125)


class _Screened(NamedTuple):
    """The genes that may be selected, best first; their data, and the dispersion of every gene."""

    genes: np.ndarray
    observations: Observations
    dispersion: np.ndarray

    def path(self, n_genes: int, covariate_penalty: float, tolerance: float = TOLERANCE) -> PenaltyPath:
        best = np.arange(min(n_genes, len(self.genes)))
        observations = self.observations if len(best) == len(self.genes) else self.observations.take_genes(best)
        return PenaltyPath(observations, self.dispersion[self.genes[best]], covariate_penalty, tolerance)

    def stored_path(self, path: PenaltyPath, penalties: tuple[float, float]) -> CoefficientPath:
        first = rank_genes(path.entry)[:_GENES_ON_STORED_PATH]
        leading = PenaltyPath(self.observations.take_genes(first), self.dispersion[self.genes[first]], penalties[1])
        steps = np.union1d(path.penalties(_STEPS_ON_STORED_PATH), penalties[:1])[::-1].copy()
        deviations = np.zeros((len(steps), self.observations.n_classes, len(first)))
        for own, class_penalty in zip(deviations, steps, strict=True):
            entered, coefficients = leading(class_penalty)
            own[:, entered] = coefficients[1 : 1 + len(own)]
        return CoefficientPath(steps, (path.entry > steps[:, None]).sum(axis=1), self.genes[first], deviations)


@dataclass(kw_only=True, eq=False, repr=False)
class SparseNBGLM(CountEstimator):
    """Negative binomial regression of each gene on class and covariates, with lasso penalties (Rahman et al. 2019).

    It also takes the parameters of :class:`CountEstimator`. Here `screening` is `"nb_test"` by default, and
    `n_genes="auto"` keeps 2,000 genes for the class penalty to select from; a tuned penalty also competes with shorter
    lists that are hardly penalised.

    Parameters
    ----------
    class_penalty
        λ₁, on each class's deviation from the gene's mean coefficient, or `"auto"` to tune it.
    covariate_penalty
        λ₂, on the covariates' coefficients, or `"auto"` to tune it. 0 adjusts every gene for every covariate.
    n_class_penalties, n_covariate_penalties
        How many values `"auto"` tries.
    max_selected
        The class penalty is raised, where needed, until at most this many genes are selected. With
        `class_penalty=0` it is exactly this many, if so many differ between classes.
    dispersion
        `"empirical_bayes"`, given classes and covariates; or one number, or a number per gene.

    Attributes
    ----------
    intercept_
        Per gene, the mean over classes of the log mean count, at size factor 1 and average covariates.
    coef_
        Each class's deviation from the intercept, classes x genes; all 0 for a gene that is not selected.
    covariate_coef_, covariate_names_
        Design columns x genes, and those columns' names. A number's effect is per training standard deviation, and a
        level's is against the first level.
    class_penalty_, covariate_penalty_
        The penalties of the final fit.
    path_
        The deviations of the first 50 genes to be selected, along the class penalty.

    Examples
    --------
    >>> import countclass as cc
    >>> adata = cc.datasets.simulate("glm_covariates", n_genes=200)
    >>> model = cc.models.SparseNBGLM(class_penalty=0, max_selected=15)
    >>> model = model.fit(adata.X, adata.obs["label"], covariates=adata.obs[["sex", "age"]])
    >>> int(model.coef_.any(axis=0).sum()), model.covariate_names_
    (15, ['sex', 'age'])
    """

    screening: str = "nb_test"
    class_penalty: float | str = "auto"
    covariate_penalty: float | str = "auto"
    n_class_penalties: int = 30
    n_covariate_penalties: int = 5
    max_selected: int | None = None
    dispersion: Any = "empirical_bayes"

    adjusts_for_covariates: ClassVar[bool] = True

    @property
    def _rule(self) -> GLMRule:
        check_is_fitted(self, "model_")
        assert isinstance(self.model_.rule, GLMRule)
        return self.model_.rule

    @property
    def intercept_(self) -> np.ndarray:
        intercept = np.full(self.n_features_in_, np.nan)
        intercept[self.model_.preparation.columns] = self._rule.intercept
        return intercept

    @property
    def coef_(self) -> np.ndarray:
        rule = self._rule.baseline
        log_means, deviations = np.log(rule.means), np.zeros((len(rule.means), self.n_features_in_))
        deviations[:, self.model_.preparation.columns[rule.genes]] = log_means - log_means.mean(axis=0)
        deviations[np.abs(deviations) < 1e-13] = 0  # undo the rounding of exp and log
        return deviations

    @property
    def covariate_coef_(self) -> np.ndarray:
        effect = self.model_.genes.covariate_effect
        return np.zeros((0, self.n_features_in_)) if effect is None else effect.T.copy()

    @property
    def covariate_names_(self) -> list[str]:
        return self.model_.coder.columns

    @property
    def class_penalty_(self) -> float:
        return self._rule.class_penalty

    @property
    def covariate_penalty_(self) -> float:
        return self._rule.covariate_penalty

    @property
    def path_(self) -> CoefficientPath:
        assert self._rule.path is not None
        return self._rule.path

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("class_penalty", "covariate_penalty"):
            value = getattr(self, name)
            if not (0 <= float(value) < np.inf if isinstance(value, Real) else str(value) == "auto"):
                raise ValueError(f'{name} is "auto" or a number of at least 0; got {value!r}.')
        require_count("n_class_penalties", self.n_class_penalties, 2)
        require_count("n_covariate_penalties", self.n_covariate_penalties, 2)
        if self.max_selected is not None:
            require_count("max_selected", self.max_selected, 1, "None or ")
        if isinstance(self.dispersion, str) and self.dispersion != "empirical_bayes":
            raise ValueError(f'Here dispersion is "empirical_bayes" or numbers; got {self.dispersion!r}.')

    def _dispersion(self, cohort: Cohort) -> np.ndarray:
        if isinstance(self.dispersion, str):
            return dispersion_given_design(cohort)
        return given_dispersion(self.dispersion, self.n_features_in_)[cohort.gene_ids]

    def _candidates(self, cohort: Cohort) -> np.ndarray:
        return np.flatnonzero(cohort.class_totals.sum(axis=0))

    def _screen(self, cohort: Cohort) -> _Screened:
        dispersion, genes = self._dispersion(cohort), self._candidates(cohort)
        is_test = self.screening == "nb_test"
        statistic = likelihood_ratio(cohort, dispersion) if is_test else screening_statistic(cohort, self.screening)
        genes = genes[rank_genes(statistic[genes])[: self._screen_sizes(cohort)[-1]]]
        return _Screened(genes, Observations.of_cohort(cohort, genes), dispersion)

    def _screen_sizes(self, cohort: Cohort) -> list[int]:
        return screen_sizes(self.n_genes, cohort.n_genes, largest=_MOST_SCREENED_GENES)

    def _settings(self, cohort: Cohort) -> list[Setting]:
        *fewer, most = self._screen_sizes(cohort)
        adjusted = cohort.design.shape[1] > 0
        tune_covariates = adjusted and self.covariate_penalty == "auto"
        selections: list[tuple[int, Any]] = [(most, self.class_penalty)]
        covariate_penalties: Any = [self.covariate_penalty if adjusted else 0]
        if self.class_penalty == "auto" or tune_covariates:
            path = self._screen(cohort).path(most, 0.0, _TUNING_TOLERANCE)
            if self.class_penalty == "auto":
                # Both knobs make the model sparser, so each is turned with the other one open.
                selections = [(most, value) for value in path.penalties(self.n_class_penalties, self.max_selected)[1:]]
                selections += [(size, path.penalties(1)[-1]) for size in fewer if size <= (self.max_selected or most)]
            if tune_covariates:
                noise = np.median(path.covariate_noise.max(axis=0)) if len(path.entry) else 0.0
                covariate_penalties = noise * np.geomspace(*_COVARIATE_PENALTY_RANGE, self.n_covariate_penalties)
        return [
            {"n_genes": size, "class_penalty": float(first)}
            | ({"covariate_penalty": float(second)} if adjusted else {})
            for second in covariate_penalties
            for size, first in selections
        ]

    def _try_settings(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        screened = self._screen(train)
        test, dispersion = test.take_genes(screened.genes), screened.dispersion[screened.genes]
        # The log-likelihood is a sum over samples, of which a fold has fewer.
        share = train.n_samples / (train.n_samples + test.n_samples)
        scores = np.empty((len(settings), test.n_samples, train.n_classes))
        selected = np.zeros((len(settings), train.n_genes), bool)
        for (n_genes, covariate_penalty), run in groupby(enumerate(settings), lambda pair: _path_of(pair[1])):
            path = screened.path(n_genes, share * covariate_penalty, _TUNING_TOLERANCE)
            smallest = path.penalty_for(self.max_selected)
            for index, setting in run:
                penalties = max(share * setting["class_penalty"], smallest), share * covariate_penalty
                rule = GLMRule.of(*path(penalties[0]), dispersion, train.n_classes, penalties)
                scores[index], selected[index, screened.genes[rule.baseline.genes]] = rule.scores(test), True
        return Trial(scores, selected)

    def _fit_rule(self, cohort: Cohort, tuning: Tuning, population: Population) -> Fit:
        screened, n_classes = self._screen(cohort), cohort.n_classes
        n_genes, covariate_penalty = _path_of(tuning.best)
        dispersion, candidates = screened.dispersion, screened.genes[:n_genes]
        path = screened.path(n_genes, covariate_penalty)
        penalties = max(tuning.best["class_penalty"], path.penalty_for(self.max_selected)), covariate_penalty

        coefficients = np.zeros((1 + n_classes + cohort.design.shape[1], cohort.n_genes))
        coefficients[0], seen = -np.inf, np.flatnonzero(cohort.class_totals.sum(axis=0))
        observations = Observations.of_cohort(cohort, seen)
        coefficients[:, seen] = solve_in_chunks(observations, dispersion[seen], np.inf, covariate_penalty)
        entered, solution = path(penalties[0])
        genes = candidates[entered]
        coefficients[:, genes] = solution
        if len(population.labels) > cohort.n_samples:
            genes = candidates if self.max_selected is None else genes
            start = coefficients[:, genes]
            coefficients[:, genes] = refit_on_population(population, cohort, genes, start, dispersion[genes], penalties)

        rule = GLMRule.of(genes, coefficients[:, genes], dispersion, n_classes, penalties)
        rule = replace(rule, intercept=coefficients[0], path=screened.stored_path(path, penalties))
        if cohort.design.shape[1] == 0:
            return Fit(rule, dispersion=dispersion)
        effect = coefficients[1 + n_classes :]
        return Fit(rule, None, _adjusted_fold_changes(cohort, effect), dispersion, covariate_effect=effect.T)


def _path_of(setting: Setting) -> tuple[int, float]:
    """Return what the settings along one path have in common."""
    return setting["n_genes"], setting.get("covariate_penalty", 0.0)


def _adjusted_fold_changes(cohort: Cohort, effect: np.ndarray) -> np.ndarray:
    """Return log₂ fold changes, genes x classes, of counts over what depth and covariates alone would give."""
    exposure = np.zeros_like(cohort.class_totals)
    for label, size, covariates in zip(cohort.labels, cohort.size, cohort.design, strict=True):
        exposure[label] += size * np.exp(np.clip(covariates @ effect, -MAX_LOG_MEAN, MAX_LOG_MEAN))
    return np.log2(CountModel(cohort.class_totals, cohort.class_sizes[:, None], exposure).fold_changes()[0]).T
