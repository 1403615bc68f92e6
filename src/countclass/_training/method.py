"""What a method is: the one protocol between a classifier and the fit that all share."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from countclass._data import Batch, Cohort, Counts, Population, Record
from countclass._stats.normalization.size_factors import Normalizer
from countclass._stats.zero_inflation.lost_depth import LostDepth
from countclass._training.calibration import OutOfFold
from countclass._training.search import FoldScores, Setting
from countclass._training.weighing import Tuning, Weighing, pick_one


class Rule(Record):
    """A method's fitted classifier, over the columns of the cohort that it was fitted on.

    Subclasses are frozen dataclasses. They leave out the terms of genes that a batch does not have.
    """

    #: Per gene, how much the rule relies on it: 0 for a gene that it does not use.
    importance: np.ndarray

    @property
    def holds_samples(self) -> bool:
        """Whether the rule keeps the profile of any training sample."""
        return False

    def scores(self, batch: Batch) -> np.ndarray:
        """Return log-likelihoods or the like, without the prior and up to a constant per sample: samples x classes."""
        raise NotImplementedError

    def contributions(self, batch: Batch) -> np.ndarray:
        """Return each gene's part in the scores of a few samples: samples x genes x classes."""
        raise NotImplementedError


class LearnedRule(NamedTuple):
    """A method's rule, and what else it learned about the cohort's genes (see `GeneSummary`)."""

    rule: Rule
    mean: np.ndarray | None = None
    log_fold_change: np.ndarray | None = None
    dispersion: np.ndarray | None = None
    zero_inflation: np.ndarray | None = None
    covariate_effect: np.ndarray | None = None


class Method:
    """A way to learn a rule, on its own or as a member of a blend. Subclasses are frozen dataclasses of options.

    A method writes `settings`, `score_fold` and `fit`. The other steps have defaults.
    """

    def settings(self, cohort: Cohort) -> list[Setting]:
        """Return the settings to try, sparsest first."""
        raise NotImplementedError

    def score_fold(self, train: Cohort, test: Batch, settings: list[Setting]) -> FoldScores:
        """Learn everything from `train`, screening included, and score `test` under each setting."""
        raise NotImplementedError

    def fit(self, cohort: Cohort, tuning: Tuning, population: Population) -> LearnedRule:
        """Fit the final rule, usually at `tuning.best`."""
        raise NotImplementedError

    def describe(self, cohort: Cohort, learned: LearnedRule) -> LearnedRule:
        """Add what users are shown about the genes, and no call depends on."""
        return learned

    @property
    def scores_are(self) -> str:
        """`"likelihoods"` of counts, which hold at any depth; `"log odds"`; or `"margins"`, which have no scale."""
        return "likelihoods"

    def weigh(self, cohort: Cohort, settings: list[Setting], held_out: OutOfFold) -> Weighing:
        """Weigh the settings, and calibrate the scores that the final rule will give."""
        return pick_one(settings, held_out)

    def for_other_platforms(self, settings: list[Setting]) -> tuple["Method", np.ndarray] | None:
        """Return a method for samples that were measured in another way, and which of the settings are its own."""
        return None

    def candidates(self, cohort: Cohort, settings: list[Setting]) -> np.ndarray:
        """Return the genes that a rule learned from the cohort may read."""
        return np.arange(cohort.n_genes)

    def most_samples(self, n_classes: int) -> int | None:
        """Return the most samples that the final fit learns from, or None for all."""
        return None

    def inner_repeats(self, cohort: Cohort) -> int:
        """Return how often inner cross-validation is repeated."""
        return 1

    def choose_power(self, counts: Counts) -> float:
        """Return the power that counts are raised to before anything else."""
        return 1.0

    def lost_depth(self, cohort: Cohort) -> LostDepth | None:
        """Return a model of excess zeros, learned without labels, by which to correct total counts."""
        return None

    def corrected_for_zeros(self, normalizer: Normalizer, cohort: Cohort) -> tuple[Normalizer, Cohort]:
        """Apply `lost_depth`. Only totals need it: the other factors hardly look at zeros."""
        unlabelled = replace(cohort, labels=np.zeros_like(cohort.labels), n_classes=1)
        if normalizer.method != "total" or (lost_depth := self.lost_depth(unlabelled)) is None:
            return normalizer, cohort
        normalizer = replace(normalizer, lost_depth=lost_depth)
        return normalizer, replace(cohort, size=normalizer(cohort.stored))
