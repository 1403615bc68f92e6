"""One likelihood of independent genes, of which each discriminant switches parts on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from countclass._data import Batch, Block, Cohort, Counts, Population, as_block, grouped_sums, with_values
from countclass._stats.likelihood.count_model import CountModel, fit_count_model, fit_lost_depth
from countclass._stats.normalization.power import choose_power
from countclass._stats.screening import rank_genes, screen_sizes, screened_genes, screening_statistic
from countclass._stats.wild_counts import CountCaps, allowing_contamination, without_wild_counts
from countclass._stats.zero_inflation.lost_depth import LostDepth
from countclass._stats.zero_inflation.published import PublishedZeros
from countclass._training import FoldScores, LearnedRule, Method, Setting, Tuning
from countclass.models.discriminant._rule import CountRule

_N_SHRINKAGES = 30
_WELL_COUNTED, _EXCESS_ZEROS = 10, 0.05
_PASSES_WORTH_ALL_GENES = 8


class _Path:
    """The rules that one cohort gives at any number of genes and any shrinkage."""

    def __init__(
        self, model: CountModel, ranked: np.ndarray, published_zeros: PublishedZeros | None, is_textbook: bool
    ) -> None:
        self.model, self.published_zeros, self.is_textbook = model, published_zeros, is_textbook
        self.rank = np.argsort(ranked)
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
        means = means if self.is_textbook else allowing_contamination(means)
        return CountRule.of(
            self.model, genes, means.reshape(len(settings) * len(difference), len(genes)), self.published_zeros
        )


def _column(settings: list[Setting], name: str) -> np.ndarray:
    return np.array([[setting[name]] for setting in settings])


def _evidence(ratio: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return, per gene, the shrinkage at which its last difference between classes vanishes."""
    return (np.abs(ratio - 1) * np.sqrt(expected)).max(axis=0)


def _has_excess_zeros(counts: Block) -> bool:
    """Tell whether genes that are counted well are often zero. A power chosen to explain that would erase the rest."""
    everyone = np.zeros(counts.shape[0], int)
    seen = grouped_sums(counts, everyone, 1, exponent=0)[0]
    logs = grouped_sums(with_values(counts, np.log(counts.data)), everyone, 1)[0]
    well_counted = (logs >= np.log(_WELL_COUNTED) * seen) & (seen > 1)
    return bool(well_counted.any() and np.median(seen[well_counted]) < (1 - _EXCESS_ZEROS) * counts.shape[0])


def with_all_samples(
    model: CountModel, cohort: Cohort, population: Population, caps: CountCaps | None = None
) -> CountModel:
    """Take a model's class totals from every training sample, keeping the cohort's share of excess zeros."""
    if len(population.labels) == cohort.n_samples:
        return model
    n_classes = cohort.n_classes

    def class_sums(batch: Batch, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        batch = batch if caps is None else caps(batch, labels)
        return grouped_sums(batch.counts, labels, n_classes), np.bincount(labels, batch.size, n_classes)

    totals, exposure = population.sum(class_sums)
    return replace(model, totals=totals, exposure=model.exposure * (exposure / cohort.class_exposure)[:, None])


@dataclass(frozen=True, eq=False)
class Discriminant(Method):
    """Class means that are screened and soft-thresholded (Witten 2011), under a count likelihood."""

    n_genes: int | str | None
    screening: str
    shrinkage: float | str
    power: float | str = 1.0
    #: An estimator's name, a value per input gene, or None for Poisson counts.
    dispersion: str | np.ndarray | None = None
    #: `"mixture"`, `"published"`, or None for no excess zeros.
    zero_model: str | None = None
    n_jobs: int | None = 1

    def choose_power(self, counts: Counts) -> float:
        if self.power == "auto":
            counts = as_block(counts)
            return choose_power(counts, ignore_zeros=self.zero_model is not None or _has_excess_zeros(counts))
        return float(self.power)

    @property
    def _is_textbook(self) -> bool:
        """Whether nothing is left to tune, so that the method is the published one to the letter."""
        return self.shrinkage != "auto" and self.n_genes != "auto"

    def _tamed(self, cohort: Cohort) -> Cohort:
        return cohort if self._is_textbook else without_wild_counts(cohort)

    def _model(self, cohort: Cohort) -> CountModel:
        dispersion = self.dispersion[cohort.gene_ids] if isinstance(self.dispersion, np.ndarray) else self.dispersion
        model = fit_count_model(cohort, dispersion, inflated=self.zero_model is not None, n_jobs=self.n_jobs)
        if self.zero_model == "published":  # there excess zeros count toward the means
            return replace(fit_count_model(cohort, None, inflated=False), dispersion=model.dispersion)
        return model

    def _path(self, cohort: Cohort, model: CountModel) -> _Path:
        zeros = (
            PublishedZeros.fit(cohort, model.mean * model.fold_changes()[0]) if self.zero_model == "published" else None
        )
        return _Path(model, rank_genes(cohort, screening_statistic(cohort, self.screening)), zeros, self._is_textbook)

    def lost_depth(self, cohort: Cohort) -> LostDepth | None:
        if self.zero_model != "mixture":
            return None
        return fit_lost_depth(cohort, dispersed=self.dispersion is not None)

    def settings(self, cohort: Cohort) -> list[Setting]:
        sizes = screen_sizes(self.n_genes, cohort.n_genes)
        if self.shrinkage != "auto":
            return [{"n_genes": size, "shrinkage": float(self.shrinkage)} for size in sizes]
        screened: Any = slice(None)
        cohort = self._tamed(cohort)
        if sizes[-1] < cohort.n_genes:
            screened = screened_genes(cohort, self.screening, sizes[-1])
        largest = 2 / 3 * _evidence(*fit_count_model(cohort, None, inflated=False).fold_changes())[screened].max()
        # Both knobs make the model sparser, so each is turned with the other one open.
        shrunk = [{"n_genes": sizes[-1], "shrinkage": float(value)} for value in np.linspace(largest, 0, _N_SHRINKAGES)]
        return [{"n_genes": size, "shrinkage": 0.0} for size in sizes[:-1]] + shrunk

    def score_fold(self, train: Cohort, test: Batch, settings: list[Setting]) -> FoldScores:
        train = self._tamed(train)
        path = self._path(train, self._model(train))
        selected = path.selected(settings)
        # Settings with about as many genes are scored together, which saves passes over the counts.
        scale = np.log2(1 + _PASSES_WORTH_ALL_GENES * selected.mean(axis=1)).astype(int)
        runs = np.split(np.arange(len(settings)), np.flatnonzero(np.diff(scale)) + 1)
        scores = np.hstack([path.rule([settings[index] for index in run]).scores(test) for run in runs])
        return FoldScores(scores.reshape(test.n_samples, len(settings), -1).swapaxes(0, 1), selected)

    def fit(self, cohort: Cohort, tuning: Tuning, population: Population) -> LearnedRule:
        cohort = self._tamed(cohort)
        model = with_all_samples(
            self._model(cohort), cohort, population, None if self._is_textbook else CountCaps.of(cohort)
        )
        path = self._path(cohort, model)
        setting = dict(tuning.best)
        if self.shrinkage == "auto":  # the same threshold on the fold changes, were there more samples
            setting["shrinkage"] *= np.sqrt(len(population.labels) / cohort.n_samples)
        fit = LearnedRule(path.rule([setting]), dispersion=model.dispersion, zero_inflation=model.zero_inflation)
        if path.published_zeros is not None:
            size = np.quantile(cohort.size, np.linspace(0.05, 0.95, 10))[:, None]
            dispersion = np.zeros(1) if model.dispersion is None else model.dispersion
            zeros = path.published_zeros.zero_inflation(size, size * model.mean, dispersion)
            fit = fit._replace(zero_inflation=zeros.mean(axis=0))
        return fit._replace(mean=model.mean, log_fold_change=np.log2(model.fold_changes()[0]).T)
