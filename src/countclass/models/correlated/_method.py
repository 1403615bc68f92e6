"""The member of a blend that models correlation between genes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from countclass._data import Batch, Cohort, Population, add_up
from countclass._stats.factors import Imputer
from countclass._stats.features import FeatureMatrix
from countclass._stats.moments import log_moments
from countclass._stats.ridge import ridge_path
from countclass._stats.screening import best_genes, screen_sizes, screened_genes
from countclass._training import FoldScores, LearnedRule, Method, Rule, Setting, Tuning
from countclass.models.correlated._features import StableFeatures
from countclass.models.correlated._radial_basis import RadialBasis, nested_regressions
from countclass.transforms._transform import check_dense_size

_RIDGES = (1.25, 0.25, 0.05)
# From this many samples on, log counts rank the genes as well as the features do, and all folds share their sums.
_SAMPLES_FOR_LOG_SCREEN = 200
_FEWEST_GENES, _MOST_GENES = 5, 3645
# Screens stop growing where samples x genes x the smaller of the two passes this.
_MOST_OPERATIONS = 4e9
# Beyond this many genes, a genes x genes matrix per block of samples costs more than the extra samples give.
_MOST_GENES_FOR_ALL_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class RidgeRule(Rule, tag="radial_rule"):
    """A sum of radial ridge regressions, each on the first so many features."""

    n_columns: int
    features: StableFeatures
    bases: list[RadialBasis]
    #: For each basis, terms x classes.
    coefficients: list[np.ndarray]
    imputer: Imputer | None = None

    @cached_property
    def importance(self) -> np.ndarray:  # type: ignore[override]
        """The variance that each gene's linear term adds to the scores."""
        linear, variance = np.zeros((len(self.features.genes), self.coefficients[0].shape[1])), self.bases[-1].variance
        for basis, coefficients in zip(self.bases, self.coefficients, strict=True):
            linear[: len(basis.mean)] += np.sqrt(2 * basis.gamma) * coefficients[: len(basis.mean)]
        importance = np.zeros(self.n_columns)
        importance[self.features.genes] = np.maximum(linear.var(axis=1) * variance, 1e-300)
        return importance

    def _values(self, batch: Batch) -> tuple[FeatureMatrix, np.ndarray]:
        """Return the features, and which of them were measured."""
        features, present = self.features(batch), batch.present[self.features.genes]
        return (features, present) if self.imputer is None else (self.imputer(features, present), np.ones_like(present))

    def scores(self, batch: Batch) -> np.ndarray:
        """Return the regressions' summed outputs, samples x classes."""
        scores = np.zeros((batch.n_samples, self.coefficients[0].shape[1]))
        # Only covariates make the features dense.
        for rows, part in batch.in_parts(len(self.features.genes) if len(self.features.effects) else 1):
            features, present = self._values(part)
            for basis, coefficients in zip(self.bases[::-1], self.coefficients[::-1], strict=True):
                features = features.first(width := len(basis.mean))
                scores[rows] += basis.evaluate(features, coefficients, present[:width])
        return scores

    def contributions(self, batch: Batch) -> np.ndarray:
        """Return each gene's linear term, plus its half of each product that it is in: samples x genes x classes."""
        values, present = self._values(batch)
        features = values.toarray()
        parts = np.zeros((batch.n_samples, self.n_columns, self.coefficients[0].shape[1]))
        for basis, coefficients in zip(self.bases, self.coefficients, strict=True):
            own = slice(len(basis.mean))
            parts[:, self.features.genes[own]] += basis.contributions(features[:, own], coefficients, present[own])
        return parts


@dataclass(frozen=True)
class Correlated(Method):
    """Regression of class indicators on stabilised counts, over nested screens and a few ridges."""

    n_genes: int | str | None
    screening: str

    def settings(self, cohort: Cohort) -> list[Setting]:
        """Return the screens and ridges to try."""
        n = cohort.n_samples
        affordable = int(max(_MOST_OPERATIONS / n**2, np.sqrt(_MOST_OPERATIONS / n)))
        sizes = screen_sizes(self.n_genes, cohort.n_genes, smallest=_FEWEST_GENES, largest=min(_MOST_GENES, affordable))
        check_dense_size(n, sizes[-1], 'Use n_genes="auto" or a smaller number.')
        return [{"n_genes": size, "ridge": ridge} for size in sizes for ridge in _RIDGES]

    def _features(self, cohort: Cohort, number: int) -> tuple[StableFeatures, np.ndarray]:
        """Return the best genes' features, and the cohort's values of them."""
        if self.screening != "between_within":
            return StableFeatures.of(cohort, screened_genes(cohort, self.screening, number))
        if round(cohort.n_samples / cohort.fraction) < _SAMPLES_FOR_LOG_SCREEN:
            return StableFeatures.of_best(cohort, number)
        return StableFeatures.of(cohort, best_genes(cohort, log_moments(cohort).statistic, number))

    def allowed(self, cohort: Cohort) -> np.ndarray:
        """Return the genes that any member may use, so that a blend keeps to a given number of genes."""
        if isinstance(self.n_genes, str | None):
            return np.arange(cohort.n_genes)
        return self._features(cohort, self.n_genes)[0].genes

    def score_fold(self, train: Cohort, test: Batch, settings: list[Setting]) -> FoldScores:
        """Score held-out samples under each setting."""
        features, known = self._features(train, settings[-1]["n_genes"])
        new = features.to_learn_from(test)
        scores: list[np.ndarray] = []
        selected = np.zeros((len(settings), train.n_genes), bool)
        fits = nested_regressions(known, _targets(train.labels, train.class_sizes), ridges := _ridges(settings))
        for size, (basis, path) in zip(ridges, fits, strict=True):
            selected[len(scores) :, features.genes[:size]] = True
            outputs = basis.evaluate(FeatureMatrix.of(new[:, :size]), path)
            scores += list(outputs.reshape(len(new), -1, train.n_classes).swapaxes(0, 1))
        return FoldScores(np.array(scores), selected)

    def fit(self, cohort: Cohort, tuning: Tuning, population: Population) -> LearnedRule:
        """Return the weighted sum of the settings' regressions, each at its own temperature."""
        tuning = tuning.among(tuning.weights > 0)
        settings, factors = tuning.settings, tuning.weights * tuning.slopes
        features, known = self._features(cohort, settings[-1]["n_genes"])
        ridges = _ridges(settings)
        if len(population.labels) > cohort.n_samples and max(ridges) <= _MOST_GENES_FOR_ALL_SAMPLES:
            bases = [RadialBasis.fit(known[:, :size]) for size in ridges]
            sums = _normal_equations(population, cohort.class_sizes, features, bases)
            paths = list(map(ridge_path, sums[::2], sums[1::2], ridges.values()))
        else:
            fits = nested_regressions(known, _targets(cohort.labels, cohort.class_sizes), ridges)
            bases, paths = map(list, zip(*fits, strict=True))
        sizes = np.array([setting["n_genes"] for setting in settings])
        coefficients = [
            factors[sizes == size] @ path.reshape(len(path), -1, cohort.n_classes)
            for size, path in zip(ridges, paths, strict=True)
        ]
        return LearnedRule(RidgeRule(cohort.n_genes, features, bases, coefficients, Imputer.fit(known, cohort.labels)))


def _ridges(settings: list[Setting]) -> dict[int, list[float]]:
    """Return the ridges for each number of genes."""
    ridges: dict[int, list[float]] = {}
    for setting in settings:
        ridges.setdefault(setting["n_genes"], []).append(setting["ridge"])
    return ridges


def _targets(labels: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    return np.eye(len(class_sizes))[labels] - class_sizes / class_sizes.sum()


def _normal_equations(
    population: Population, class_sizes: np.ndarray, features: StableFeatures, bases: list[RadialBasis]
) -> tuple[np.ndarray, ...]:
    """Sum each basis's Gram matrix and right-hand side over all samples.

    Classes keep the cohort's proportions, at which the scores were calibrated.
    """
    root_weight = np.sqrt(class_sizes / class_sizes.sum() * len(population.labels) / np.bincount(population.labels))

    def of_step(batch: Batch, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        values, weight = features.to_learn_from(batch), root_weight[labels, None].astype(np.float32)
        targets, sums = weight * _targets(labels, class_sizes).astype(np.float32), []
        for basis in bases:
            terms = basis.expand(values[:, : len(basis.mean)])
            terms *= weight
            sums += [(terms.T @ terms).astype(float), (terms.T @ targets).astype(float)]
        return tuple(sums)

    def of_block(batch: Batch, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        return add_up(of_step(part, labels[rows]) for rows, part in batch.in_parts(len(features.genes)))

    return population.sum(of_block)
