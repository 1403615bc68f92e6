"""What fitting produces, and how it classifies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from countclass._matrix import Block, CountSource, row_sums
from countclass._stats.cohort import Batch
from countclass._stats.covariates import CovariateCoder
from countclass._stats.novelty import Novelty
from countclass._stats.power import raise_to
from countclass._stats.record import Record
from countclass._stats.size_factors import Normalizer
from countclass._tuning import Tuning, log_softmax

#: In order of precedence after `ok`.
FLAGS = ("ok", "empty", "low_depth", "unlike_training")

_LOW_DEPTH_SHARE = 0.1
_MAX_MISSING_SHARE = 0.5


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


class Fit(NamedTuple):
    """A method's rule, and what else it learned about the cohort's genes (see `GeneSummary`)."""

    rule: Rule
    mean: np.ndarray | None = None
    log_fold_change: np.ndarray | None = None
    dispersion: np.ndarray | None = None
    zero_inflation: np.ndarray | None = None
    covariate_effect: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Preparation(Record):
    """The steps between raw counts and a rule."""

    #: The input genes that the rule's columns stand for: all, or a panel.
    columns: np.ndarray
    power: float
    normalizer: Normalizer

    def batch(self, counts: Block, design: np.ndarray, present: np.ndarray | None = None) -> Batch:
        """Prepare counts that are already cut down to `columns`."""
        counts = raise_to(counts, self.power)
        present = np.ones(len(self.columns), bool) if present is None else present
        size = self.normalizer(counts, present)
        return Batch(counts=counts, size=size, design=design, present=present, gene_ids=self.columns)


@dataclass(frozen=True, eq=False)
class GeneSummary(Record):
    """What the training samples say about each input gene. A panel's model leaves NaN outside the panel."""

    #: Mean count at size factor 1.
    mean: np.ndarray
    #: log₂ of each class's mean over the overall mean, genes x classes.
    log_fold_change: np.ndarray
    #: The share of inner folds that used the gene.
    selection_frequency: np.ndarray
    dispersion: np.ndarray | None = None
    zero_inflation: np.ndarray | None = None
    #: Natural-log effect of each design column, genes x columns.
    covariate_effect: np.ndarray | None = None


class Calls(NamedTuple):
    """The outcome for some samples."""

    #: The rule's raw scores, samples x classes.
    scores: np.ndarray
    log_probabilities: np.ndarray
    #: Positions in `FLAGS`.
    flags: np.ndarray


@dataclass(frozen=True, eq=False)
class FittedModel(Record):
    """Everything that an estimator learned."""

    preparation: Preparation
    coder: CovariateCoder
    rule: Rule
    log_prior: np.ndarray
    temperature: float
    #: Which of the preparation's columns are read: all, or the part of a panel that ended up in use.
    needed: np.ndarray
    #: The smallest total over those genes in any training sample.
    shallowest: float
    novelty: Novelty
    class_sizes: np.ndarray
    genes: GeneSummary
    tuning: Tuning

    def per_input_gene(self, values: np.ndarray) -> np.ndarray:
        """Spread values over the rule's columns to all input genes, with zeros elsewhere."""
        spread = np.zeros((len(self.genes.mean), *values.shape[1:]), values.dtype)
        spread[self.preparation.columns] = values
        return spread

    def missing_share(self, present: np.ndarray) -> float:
        """Return the share of the rule's importance that lies on input genes that are not `present`."""
        importance = self.per_input_gene(self.rule.importance)
        return float(importance[~present].sum() / max(importance.sum(), 1e-300))

    def check_overlap(self, present: np.ndarray) -> None:
        """Raise if too little of the model is left on the input genes that are `present`."""
        if (share := self.missing_share(present)) > _MAX_MISSING_SHARE:
            raise ValueError(
                f"Too much of the model is gone: the missing genes carry {share:.0%} of its weight, and the limit is "
                f"{_MAX_MISSING_SHARE:.0%}."
            )
        self.preparation.normalizer.check_overlap(present[self.preparation.columns])

    def _read(self, source: CountSource) -> tuple[CountSource, np.ndarray]:
        self.check_overlap(source.present)
        source = source.subset(columns=np.where(self.needed, self.preparation.columns, -1))
        return source, source.present | ~self.needed

    def classify(self, source: CountSource, design: np.ndarray, n_jobs: int | None, *, flag: bool = True) -> Calls:
        """Classify samples whose columns are the input genes. Without `flag`, novelty is not looked for."""
        source, present = self._read(source)
        profile = self.genes.mean[self.preparation.columns] * self.needed
        low_depth = _LOW_DEPTH_SHARE * self.shallowest * profile[present].sum() / max(profile.sum(), 1e-300)

        def classify_block(counts: Block, rows: slice) -> Calls:
            batch = self.preparation.batch(counts, design[rows], present)
            totals = row_sums(counts)
            scores = self.rule.scores(batch) * (totals > 0)[:, None]
            log_probabilities = log_softmax(scores / self.temperature + self.log_prior)
            unlike = np.zeros(len(totals), bool)
            if flag:
                unlike = self.novelty.is_unlike(counts, present & self.needed, log_probabilities.argmax(axis=1))
            return Calls(scores, log_probabilities, np.select([totals == 0, totals < low_depth, unlike], [1, 2, 3]))

        parts = list(source.map(classify_block, n_jobs, "Classifying"))
        return Calls(*map(np.concatenate, zip(*parts, strict=True)))

    def contributions(self, source: CountSource, design: np.ndarray) -> np.ndarray:
        """Return each gene's part in the calibrated log odds of a few samples: samples x rule's columns x classes."""
        source, present = self._read(source)
        parts = self.rule.contributions(self.preparation.batch(source.load(), design, present)) / self.temperature
        return parts - parts.mean(axis=2, keepdims=True)
