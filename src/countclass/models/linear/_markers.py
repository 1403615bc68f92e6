"""Linear discriminant analysis on the markers of each pair of classes, free of a sample's scale.

A platform multiplies each gene by an unknown factor, which swamps small fold changes however significant they are. So
markers are chosen by the size of their difference, and genes are not scaled by their standard deviation.
"""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from countclass._data import Batch, Cohort, Population, class_averages
from countclass._stats.factors import Imputer
from countclass._stats.moments import log_moments
from countclass._stats.ridge import ridge_path
from countclass._stats.screening import best_genes
from countclass._training import FoldScores, LearnedRule, Method, Setting, Tuning
from countclass.models.linear._rule import LinearRule, LogFeatures, growth, unit_length

_MARKERS_PER_PAIR = (15, 50, 150)
#: Shares of the features' total variance.
_RIDGES = (0.3, 0.03, 0.01, 0.001)
_MOST_GENES, _CANDIDATES, _RIVALS = 1000, 3000, 12


def _ranked_markers(cohort: Cohort, more: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Return genes from the best, and each one's best rank among the markers of a class against one of its rivals.

    With `more`, every list is that many times as long.
    """
    means = log_moments(cohort).means
    genes = best_genes(cohort, np.ptp(means, axis=0), _CANDIDATES)
    means, most = means[:, genes], min(int(more * _MARKERS_PER_PAIR[-1]), len(genes))
    rank, products = np.full(len(genes), most), means @ means.T
    for label, own in enumerate(means):
        rivals = np.argsort(products.diagonal() - 2 * products[label], kind="stable")[: 1 + _RIVALS]
        for ahead in (own - means[rivals[rivals != label]]).astype(np.float32):
            best = np.flatnonzero((ahead > 0) & (ahead >= np.partition(ahead, -most)[-most]))
            best = best[np.argsort(-ahead[best], kind="stable")[:most]]
            rank[best] = np.minimum(rank[best], np.arange(len(best)))
    order = np.argsort(rank, kind="stable")[: int(more * _MOST_GENES)]
    return genes[order], np.where(rank[order] < most, rank[order] / more, np.inf)


class _Discriminant(NamedTuple):
    centre: np.ndarray
    #: Ridges x features x classes, and ridges x classes.
    coefficients: np.ndarray
    intercepts: np.ndarray
    variance: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, labels: np.ndarray, ridges: list[float]) -> "_Discriminant":
        # The ridge stands for the noise that a platform's factor adds, which is small for a gene that is mostly 0.
        exposed = np.expm1(-np.maximum(class_averages(values, labels).max(axis=0), 0)) ** 2 + 1e-9
        scale = np.sqrt((1 + exposed / exposed.mean()) / 2)
        residuals, n = unit_length(values), len(labels)
        means = class_averages(residuals, labels)
        variance = np.maximum(
            np.einsum("ij,ij->j", residuals, residuals) / n - (np.bincount(labels) @ means / n) ** 2, 0
        )
        residuals -= means[labels]
        residuals *= (1 / scale).astype(residuals.dtype)
        centre = means.mean(axis=0, dtype=float)
        deviations = ((means - centre) / scale).T
        penalties = n * (np.array(ridges) * variance.sum() + 1e-7)
        is_wide = n < values.shape[1]
        gram = residuals @ residuals.T if is_wide else residuals.T @ residuals
        right = residuals @ deviations.astype(residuals.dtype) if is_wide else deviations
        path = ridge_path(gram, right, list(penalties)).T
        path = path.astype(residuals.dtype) @ residuals if is_wide else path
        solved = path.reshape(len(ridges), len(means), -1).swapaxes(1, 2)
        solved = n * ((deviations - solved) / penalties[:, None, None] if is_wide else solved)
        return cls(centre, solved / scale[:, None], -np.einsum("rgk,gk->rk", solved, deviations) / 2, variance)


@dataclass(frozen=True)
class Markers(Method):
    """The discriminant, over nested marker lists and a few ridges."""

    def candidates(self, cohort: Cohort, settings: list[Setting]) -> np.ndarray:
        return _fold_fits(cohort, settings)[0].genes

    def settings(self, cohort: Cohort) -> list[Setting]:
        # With enough samples to learn how the genes covary, the shortest list and the heaviest ridge only lose.
        first = int(cohort.n_samples >= _MOST_GENES)
        return [
            {"markers": number, "ridge": ridge} for number in _MARKERS_PER_PAIR[first:] for ridge in _RIDGES[first:]
        ]

    def score_fold(self, train: Cohort, test: Batch, settings: list[Setting]) -> FoldScores:
        features, fits = _fold_fits(train, settings)
        new, selected = features.to_learn_from(test), np.zeros((len(settings), train.n_genes), bool)
        scores: list[np.ndarray] = []
        for fit in fits:
            selected[len(scores) :, features.genes[: len(fit.centre)]] = True
            values = unit_length(new[:, : len(fit.centre)]) - fit.centre
            scores += list(values @ fit.coefficients + fit.intercepts[:, None])
        return FoldScores(np.array(scores), selected)

    def fit(self, cohort: Cohort, tuning: Tuning, population: Population) -> LearnedRule:
        """Return the weighted sum of the settings' discriminants, each at its own temperature."""
        tuning, (genes, rank) = tuning.among(tuning.weights > 0), _ranked_markers(cohort, growth(cohort, population))
        widths = np.array([_width(rank, setting["markers"]) for setting in tuning.settings])
        ridges, factors = np.array([setting["ridge"] for setting in tuning.settings]), tuning.weights * tuning.slopes
        features = LogFeatures.of(cohort, genes[: widths.max()])
        values, labels = features.of_all(cohort, population)
        ridges = ridges * np.sqrt(cohort.n_samples / len(labels))
        coefficients, centres, intercept, weight = [], [], np.zeros(cohort.n_classes), np.zeros(widths.max())
        for width in np.unique(widths):
            own = widths == width
            fit = _Discriminant.fit(values[:, :width], labels, list(ridges[own]))
            coefficients.append(np.tensordot(factors[own], fit.coefficients, 1))
            centres.append(fit.centre)
            intercept += factors[own] @ fit.intercepts
            weight[:width] += np.sqrt(coefficients[-1].var(axis=1) * fit.variance)
        imputer = Imputer.fit(values, labels)
        return LearnedRule(
            LinearRule(cohort.n_genes, features, True, coefficients, centres, intercept, weight**2, imputer)
        )


def _fold_fits(train: Cohort, settings: list[Setting]) -> tuple[LogFeatures, list[_Discriminant]]:
    """Return the features, and a fit for each marker list. A fold is scored twice: at home and as if elsewhere."""
    if "markers" not in train.shared:
        genes, rank = _ranked_markers(train)
        features = LogFeatures.of(train, genes[: _width(rank, settings[-1]["markers"])])
        known, fits = features.to_learn_from(train), list[_Discriminant]()
        for number, run in groupby(settings, itemgetter("markers")):
            width, ridges = _width(rank, number), [setting["ridge"] for setting in run]
            is_same = fits and width == len(fits[-1].centre)
            fits.append(fits[-1] if is_same else _Discriminant.fit(known[:, :width], train.labels, ridges))
        train.shared["markers"] = features, fits
    return train.shared["markers"]


def _width(rank: np.ndarray, markers_per_pair: int) -> int:
    """Return how many of the ranked genes a list has. One sample's scale needs a few."""
    return min(max(int((rank < markers_per_pair).sum()), 3), len(rank))
