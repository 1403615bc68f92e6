"""How unlike the training samples a sample is, against what held-out ones of its depth reached."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from countclass._data import Block, Cohort, Record, Survey, grouped_sums, take_rows, weighted_totals
from countclass._stats.count_scales import transformed
from countclass._stats.misfit import ClassProfiles, Subspace
from countclass._stats.normalization.size_factors import Normalizer
from countclass._stats.screening import best_genes
from countclass._stats.thinning import thin
from countclass._training.search import InnerSplit

#: The share of samples like the training ones that is not flagged.
_COVERAGE = 0.97
_SAMPLES_FOR_A_TAIL, _ENOUGH_VALUES = 100, 1_500_000
# Genes in the subspace: few where they are counted well, and more to make up for counting noise.
_FEW_GENES, _MANY_GENES, _WELL_COUNTED = 100, 300, 10
#: The share of its reads that a thinned copy keeps.
_FEWEST_READS, _MOST_READS = 0.08, 0.7
_SAMPLES_PER_KNOT, _MOST_KNOTS = 100, 6


@dataclass(frozen=True, eq=False)
class DepthTrend(Record, tag="depth_trend"):
    """The centre and spread of some measures at each depth, as straight lines between knots."""

    log_sizes: np.ndarray
    #: Knots x measures.
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, measures: np.ndarray, size: np.ndarray) -> Self:
        """Learn from samples x measures."""
        n_knots = int(np.clip(len(size) // _SAMPLES_PER_KNOT, 2, _MOST_KNOTS))
        knots = np.quantile(np.log(size), np.linspace(0.02, 0.98, n_knots)) + 1e-9 * np.arange(n_knots)
        basis = _hats(size, knots)
        centre = np.linalg.lstsq(basis, measures)[0]
        deviations = np.abs(measures - basis @ centre) * np.sqrt(np.pi / 2)
        # A few samples' worth of the overall spread steadies each knot's.
        spread = (basis.T @ deviations + 10 * deviations.mean(axis=0)) / (basis.sum(axis=0) + 10)[:, None]
        return cls(knots, centre, spread + 1e-6)

    def __call__(self, measures: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Return the measures in standard deviations from what is usual at each sample's depth."""
        basis = _hats(size, self.log_sizes)
        return (measures - basis @ self.centre) / (basis @ self.spread)


def _hats(size: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(np.log(size), knots, own) for own in np.eye(len(knots))])


@dataclass(frozen=True, eq=False)
class Novelty(Record, tag="novelty"):
    """The larger of a sample's misfit to its class and its distance from the subspace, over a limit."""

    profiles: ClassProfiles
    subspace: Subspace
    misfit_trend: DepthTrend
    distance_trend: DepthTrend
    #: The spread of the two misfits' sum.
    misfit_spread: float
    #: For each class, in standard deviations.
    limits: np.ndarray

    @classmethod
    def fit(
        cls,
        cohort: Cohort,
        splits: list[InnerSplit],
        normalizer: Normalizer,
        keys: np.ndarray,
        shares: np.ndarray,
        rng: np.random.Generator,
    ) -> Self | None:
        """Learn from raw counts, with limits from held-out samples and thinned copies of them; None if they are few."""
        splits = _few_enough(splits, cohort)
        if (n_held_out := sum(len(split.test) for split in splits)) < 3:
            return None
        genes = best_genes(cohort, cohort.class_totals.sum(axis=0) * cohort.detected, _MANY_GENES)
        if cohort.class_totals[:, genes[:_FEW_GENES][-1]].sum() >= _WELL_COUNTED * cohort.n_samples:
            genes = genes[:_FEW_GENES]
        logs = transformed(cohort.take_genes(genes, dense=True))

        def measure(split: InnerSplit) -> tuple[np.ndarray, ...]:
            others = np.delete(np.arange(cohort.n_samples), split.train)
            left_out = take_rows(cohort.stored, others)
            totals = np.maximum(
                cohort.class_totals - grouped_sums(left_out, cohort.labels[others], cohort.n_classes), 0
            )
            exposure = np.bincount(cohort.labels[split.train], cohort.size[split.train], cohort.n_classes)
            profiles, subspace = ClassProfiles.of(totals, exposure), Subspace.fit(logs[split.train], genes)
            whole = left_out if len(others) == len(split.test) else take_rows(cohort.stored, split.test)
            log_shares = profiles.log_shares(split.known)
            kept = _FEWEST_READS * (_MOST_READS / _FEWEST_READS) ** rng.random(len(split.test))
            weights, parts = (shares / cohort.class_sizes)[cohort.labels[split.test]], []
            thinned = thin(whole, keys, kept, rng)
            for counts, size in ((whole, cohort.size[split.test]), (thinned, normalizer(thinned))):
                # New samples are measured against the class that they are called, not the one they belong to.
                best = split.known[weighted_totals(counts, log_shares).argmax(axis=1)]
                distance = subspace.distance(counts, size, cohort.present)[:, None]
                figures = profiles.misfit(counts, cohort.present, best), distance, size, best, weights
                is_filled = Survey.of(counts).totals > 0
                parts.append([part[is_filled] for part in figures])
            return tuple(map(np.concatenate, zip(*parts, strict=True)))

        misfit, distance, size, best, weights = map(np.concatenate, zip(*map(measure, splits), strict=True))
        misfit_trend, distance_trend = DepthTrend.fit(misfit, size), DepthTrend.fit(distance, size)
        summed = misfit_trend(misfit, size).sum(axis=1)
        spread = float(np.abs(summed).mean() * np.sqrt(np.pi / 2) + 1e-6)
        larger = np.maximum(summed / spread, distance_trend(distance, size)[:, 0])
        limits = _limits(larger, weights, best, cohort.n_classes, n_held_out)
        profiles = ClassProfiles.of(cohort.class_totals, cohort.class_exposure)
        return cls(profiles, Subspace.fit(logs, genes), misfit_trend, distance_trend, spread, limits)

    def shift(self, counts: Block, size: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Return each sample's distance from the subspace, in standard deviations; NaN if its genes are missing."""
        if not self.subspace.covers(present):
            return np.full(len(size), np.nan)
        distance = self.subspace.distance(counts, size, present)
        return self.distance_trend(distance[:, None], size)[:, 0]

    def __call__(
        self, counts: Block, size: np.ndarray, present: np.ndarray, best: np.ndarray, shift: np.ndarray
    ) -> np.ndarray:
        """Return a number that is near 0 for a typical sample of the class that was `best`, and 1 at the limit."""
        misfit = self.misfit_trend(self.profiles.misfit(counts, present, best), size).sum(axis=1) / self.misfit_spread
        return np.fmax(misfit, shift) / self.limits[best]


def _few_enough(splits: list[InnerSplit], cohort: Cohort) -> list[InnerSplit]:
    """Stop once the held-out samples can show a tail, if each takes long to measure."""
    held_out = np.cumsum([len(split.test) for split in splits])
    enough = max(_SAMPLES_FOR_A_TAIL, _ENOUGH_VALUES * cohort.n_samples / cohort.detected.sum())
    return splits[: np.searchsorted(held_out, enough) + 1]


def _limits(measure: np.ndarray, weights: np.ndarray, labels: np.ndarray, n_classes: int, n: int) -> np.ndarray:
    """Return each class's limit, from the measures of `n` samples and their copies."""
    spread = measure.std(ddof=1)
    limit = np.quantile(measure, min((n + 1) * _COVERAGE / n, 1), weights=weights, method="inverted_cdf")
    if n < _SAMPLES_FOR_A_TAIL:  # few samples cannot show a tail, so the normal prediction bound backs it up
        limit = max(limit, measure.mean() + stdtrit(n - 1, _COVERAGE) * spread * np.sqrt(1 + 1 / n))
    # A class whose own samples fit it badly, a rare or a mixed one, gets room for most of them.
    by_class = pd.Series(measure).groupby(labels)
    own = (by_class.mean() + by_class.std(ddof=0)).reindex(range(n_classes)).to_numpy()
    return np.fmax(max(limit, 1), own)
