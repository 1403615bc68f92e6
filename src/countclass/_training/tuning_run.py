"""Scoring every setting on held-out samples, and weighing them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from countclass._data import Batch, Cohort, as_block, take_columns
from countclass._stats.thinning import thin
from countclass._training.adjustment import Centring, class_imbalance, is_confounded, log_prior_given_design
from countclass._training.calibration import Calibration, OutOfFold, choose_knees, damped
from countclass._training.folds import in_one_group
from countclass._training.method import Method, Rule
from countclass._training.panel import Panel
from countclass._training.search import FoldScores, InnerSplit, Setting, inner_splits, over_all_classes, run_folds
from countclass._training.weighing import Weighing

# Another platform multiplies each gene by a factor whose natural log has about this standard deviation. Reads can only
# be taken away, so the typical gene keeps the share at which few would need more.
_PLATFORM_SPREAD = 0.6


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Held-out scores, and what was done to each setting's that the final rule's will need too."""

    out_of_fold: OutOfFold
    #: Where likelihoods were damped.
    knees: np.ndarray | None
    #: For a confounded cohort, how far apart the classes are, held out and in training: settings x 2.
    separation: np.ndarray | None

    def calibration(self, rule: Rule, weighing: Weighing, cohort: Cohort) -> Calibration:
        """Complete the calibration of a final rule that was fitted on the cohort."""
        calibration = weighing.calibration
        if self.knees is not None:
            calibration = replace(calibration, knee=float(weighing.factors @ self.knees))
        if self.separation is None:
            return calibration
        held_out, in_training = weighing.factors @ self.separation
        imbalance = class_imbalance(cohort)
        centring = Centring.of(calibration.damp(rule.scores(cohort)), cohort.labels, cohort.design @ imbalance)
        moved = held_out / max(in_training, 1e-12) * centring.separation - centring.slopes
        return replace(calibration, covariate_shift=imbalance @ moved)


class _Fold(NamedTuple):
    """What came of one split: settings x samples x all of the cohort's classes."""

    held_out: np.ndarray
    #: For a confounded cohort, the training samples' own.
    own: np.ndarray
    n_selected: np.ndarray


@dataclass(frozen=True, eq=False)
class TuningRun:
    """Inner cross-validation of a method's settings on one cohort."""

    method: Method
    settings: list[Setting]
    cohort: Cohort
    fold_of: np.ndarray
    groups: np.ndarray | None
    #: The classes' proportions among all training samples.
    shares: np.ndarray
    panel: Panel | None
    #: The part of the method that is also scored on held-out samples as another platform would measure them,
    #: and which of the settings are its own.
    travelling: tuple[Method, np.ndarray] | None
    #: Seeds for that, per gene and overall.
    keys: np.ndarray
    seed: int

    @cached_property
    def splits(self) -> list[InnerSplit]:
        return inner_splits(self.cohort.labels, self.fold_of, self.groups)

    @cached_property
    def _is_confounded(self) -> bool:
        return is_confounded(self.cohort)

    def run(self, n_jobs: int | None) -> list[HeldOut]:
        """Return the scores of held-out samples as they are and, if asked for, as on another platform."""
        if not self.splits:
            raise ValueError(
                "No sample can be held out to tune and calibrate on: each class has one sample, or sits in one group. "
                "A class needs samples from at least two groups."
            )
        home, *away = zip(*run_folds(self._fold, self.cohort, self.splits, n_jobs), strict=True)
        # Another laboratory's class mix is unknown, so there every class counts the same.
        even = np.full(len(self.shares), 1 / len(self.shares))
        return [self._held_out(home, self.shares), *(self._held_out(folds, even) for folds in away)]

    def _held_out(self, folds: Sequence[_Fold], shares: np.ndarray) -> HeldOut:
        cohort, rows = self.cohort, np.concatenate([split.test for split in self.splits])
        scores, labels = np.concatenate([fold.held_out for fold in folds], axis=1), cohort.labels[rows]
        knees, separation, log_prior = None, None, np.log(shares)
        if self.method.scores_are == "likelihoods":
            knees = choose_knees(scores, labels)
            scores = damped(scores, knees[:, None, None])
        if self._is_confounded:
            own = [fold.own if knees is None else damped(fold.own, knees[:, None, None]) for fold in folds]
            scores, separation = self._adjusted(scores, labels, own)
            log_prior = log_prior_given_design(cohort, shares)[rows]
        n_selected = np.mean([fold.n_selected for fold in folds], axis=0)
        flattered = None if self.groups is None else in_one_group(cohort.labels, self.groups)
        return HeldOut(
            OutOfFold(scores, labels, cohort.class_sizes, shares, log_prior, n_selected, flattered), knees, separation
        )

    def _adjusted(self, scores: np.ndarray, labels: np.ndarray, own: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Take the covariates out of held-out scores, given each fold's scores of its own training samples."""
        cohort, parts = self.cohort, []
        for split, training in zip(self.splits, own, strict=True):
            imbalance = (cohort.design - cohort.design[split.train].mean(axis=0)) @ class_imbalance(cohort, split.train)
            parts.append(
                (imbalance[split.test], Centring.of(training, cohort.labels[split.train], imbalance[split.train]))
            )
        scores = scores - np.concatenate([imbalance @ centring.slopes for imbalance, centring in parts], axis=1)
        held_out = Centring.of(scores, labels, np.concatenate([imbalance for imbalance, _ in parts])).size
        in_training = np.maximum(np.mean([centring.size for _, centring in parts], axis=0), 1e-12)
        lost = np.concatenate([imbalance @ centring.separation for imbalance, centring in parts], axis=1)
        return scores + (held_out / in_training)[:, None, None] * lost, np.column_stack([held_out, in_training])

    def _fold(self, train: Cohort, split: InnerSplit) -> list[_Fold]:
        samples, n_test = self.cohort.unlabelled(), len(split.test)
        trial = self._score(train, samples.take(np.concatenate([split.test, *[split.train] * self._is_confounded])))
        scores = over_all_classes(trial.scores, split.known, self.cohort.n_classes)
        home = _Fold(scores[:, :n_test], scores[:, n_test:], np.array(list(map(np.count_nonzero, trial.selected))))
        if self.travelling is None:
            return [home]
        method, own = self.travelling
        settings = list(compress(self.settings, own))
        moved = self._on_another_platform(samples.take(split.test), method.candidates(train, settings), split.test[0])
        scores = over_all_classes(method.score_fold(train, moved, settings).scores, split.known, self.cohort.n_classes)
        return [home, _Fold(scores, home.own[own], home.n_selected[own])]

    def _score(self, train: Cohort, test: Batch) -> FoldScores:
        if self.panel is None:
            return self.method.score_fold(train, test, self.settings)
        columns, normalizer, on_panel = self.panel.fit(train)
        trial = self.method.score_fold(on_panel, self.panel.measured(test, columns, normalizer), self.settings)
        return FoldScores(trial.scores, trial.selected | (normalizer.reference > 0))

    def _on_another_platform(self, samples: Batch, genes: np.ndarray, seed: int) -> Batch:
        """Return samples with a random factor on each of some genes, and no other gene."""
        rng, kept = np.random.default_rng([self.seed, seed]), np.full(samples.n_samples, np.exp(-_PLATFORM_SPREAD))
        own = as_block(thin(take_columns(samples.stored, genes), self.keys[genes], kept, rng, _PLATFORM_SPREAD))
        counts = sparse.csr_array((own.data, genes.astype(np.int32)[own.indices], own.indptr), samples.stored.shape)
        return replace(samples, stored=counts, size=kept * samples.size)
