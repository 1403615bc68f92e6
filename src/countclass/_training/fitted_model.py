"""What fitting produces, and how it classifies."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from countclass._data import Batch, Block, CountSource, Record, Survey, take_rows
from countclass._stats.covariates import CovariateCoder
from countclass._stats.normalization.size_factors import Normalizer
from countclass._stats.thinning import DepthLimit
from countclass._training.calibration import Calibration
from countclass._training.class_deviance import ClassDeviance
from countclass._training.elsewhere import Elsewhere
from countclass._training.method import Rule
from countclass._training.novelty import Novelty
from countclass._training.operating_point import OperatingPoint
from countclass._training.preparation import Preparation
from countclass._training.sample_summary import GeneSummary
from countclass._training.weighing import HeldOutEvidence, Tuning

#: In order of precedence after `ok`.
FLAGS = ("ok", "empty", "low_depth", "unlike_training", "unknown_covariate")


class Calls(NamedTuple):
    """The outcome for some samples."""

    #: The rule's raw scores, samples x classes.
    scores: np.ndarray
    log_probabilities: np.ndarray
    #: Class codes: the most probable class, or what an operating point says.
    labels: np.ndarray
    #: Positions in `FLAGS`.
    flags: np.ndarray
    #: Above 1 for a sample that is unlike the training ones; NaN where it was not looked for.
    novelty: np.ndarray


class _Views(NamedTuple):
    """Samples as the rules see them: a row each, or several thinned copies in a run."""

    raw: Block
    batch: Batch
    #: Each row's size factor on the scale of the raw counts.
    raw_size: np.ndarray
    n_copies: int = 1
    #: How many times as deep as its copies each sample is.
    depth_ratio: np.ndarray | float = 1.0

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average values per row into values per sample."""
        if self.n_copies == 1:
            return values
        return values.reshape(len(values) // self.n_copies, self.n_copies, *values.shape[1:]).mean(axis=1)


@dataclass(frozen=True, eq=False)
class FittedModel(Record, tag="model"):
    """Everything that an estimator learned."""

    preparation: Preparation
    coder: CovariateCoder
    rule: Rule
    calibration: Calibration
    log_prior: np.ndarray
    #: Which of the preparation's columns are read: all, or the part of a panel that ended up in use.
    needed: np.ndarray
    #: The smallest total over those genes in any training sample.
    shallowest: float
    novelty: Novelty | ClassDeviance | None
    class_sizes: np.ndarray
    genes: GeneSummary
    tuning: Tuning
    #: The share of `shallowest` under which depth is low, and the share of the rule's importance that may be missing.
    low_depth_share: float = 0.1
    most_missing: float = 0.5
    elsewhere: Elsewhere | None = None
    depth_limit: DepthLimit | None = None
    #: Whether the rule's scores hold at any depth, so that only novelty is judged on thinned copies.
    holds_at_any_depth: bool = True
    #: The code of the class that a two-class test looks for, and its threshold.
    positive: int | None = None
    operating_point: OperatingPoint | None = None
    held_out: HeldOutEvidence | None = None
    #: What recalibration at another site adds to each class's evidence.
    site_offsets: np.ndarray | None = None

    @cached_property
    def importance(self) -> np.ndarray:
        """How much the calls rely on each input gene: 0 for a gene that they do not use."""
        importance = self.rule.importance
        if self.elsewhere is not None:
            other = self.elsewhere.rule.importance
            importance = importance + other * (importance.sum() / max(other.sum(), 1e-300))
        return self.per_input_gene(importance)

    @property
    def temperature(self) -> float:
        return self.calibration.temperature

    @property
    def prevalence(self) -> np.ndarray:
        """The prior probability of each class."""
        return np.exp(self.log_prior)

    @property
    def needed_genes(self) -> np.ndarray:
        """Which input genes are read."""
        return self.per_input_gene(self.needed)

    @property
    def reference_genes(self) -> np.ndarray:
        """Which input genes give the size factors."""
        return self.per_input_gene(self.normalizer.reference > 0)

    @property
    def columns(self) -> np.ndarray:
        """The input genes that the rule's columns stand for."""
        return self.preparation.columns

    @property
    def normalizer(self) -> Normalizer:
        return self.preparation.normalizer

    @property
    def power(self) -> float:
        return self.preparation.power

    @property
    def covariates(self) -> list[str]:
        """The names of the covariates that the model adjusts for."""
        return list(self.coder.levels)

    @property
    def holds_samples(self) -> bool:
        """Whether the model keeps the profile of any training sample."""
        return self.rule.holds_samples

    def fingerprint(self, method: str) -> int:
        """Return a checksum that ties predictions to the model that made them."""
        parts = [self.genes.mean, self.log_prior, np.array([self.temperature]), self.rule.importance]
        parts += [offsets for offsets in (self.calibration.offsets, self.site_offsets) if offsets is not None]
        return zlib.crc32(np.concatenate(parts).astype("<f4").tobytes() + method.encode())

    def per_input_gene(self, values: np.ndarray) -> np.ndarray:
        """Spread values over the rule's columns to all input genes, with zeros elsewhere."""
        spread = np.zeros((len(self.genes.mean), *values.shape[1:]), values.dtype)
        spread[self.preparation.columns] = values
        return spread

    def missing_share(self, present: np.ndarray) -> float:
        """Return the share of the rule's importance that lies on input genes that are not `present`."""
        importance = self.importance
        return float(importance[~present].sum() / max(importance.sum(), 1e-300))

    def check_overlap(self, present: np.ndarray) -> None:
        """Raise if too little of the model is left on the input genes that are `present`."""
        if (share := self.missing_share(present)) > self.most_missing:
            raise ValueError(
                f"Too much of the model is gone: the missing genes carry {share:.0%} of its weight, and the limit is "
                f"{self.most_missing:.0%}."
            )
        self.preparation.normalizer.check_overlap(present[self.preparation.columns])

    def _read(self, source: CountSource) -> tuple[CountSource, np.ndarray]:
        self.check_overlap(source.present)
        source = source.subset(columns=np.where(self.needed, self.preparation.columns, -1))
        return source, source.present | ~self.needed

    def _views(self, counts: Block, design: np.ndarray, present: np.ndarray) -> _Views:
        batch = self.preparation.batch(counts, design, present)
        return _Views(counts, batch, self.preparation.raw_size(counts, batch))

    def _thinned(self, views: _Views) -> Iterator[tuple[np.ndarray, _Views]]:
        """Yield the samples that are deeper than training, if any are, and their thinned copies."""
        if (limit := self.depth_limit) is not None and len(deep := np.flatnonzero(limit.is_deep(views.raw_size))):
            copies, design = limit.copies(take_rows(views.raw, deep), views.raw_size[deep]), views.batch.design[deep]
            thinned = self._views(copies, design.repeat(limit.n_copies, axis=0), views.batch.present)
            yield (
                deep,
                thinned._replace(n_copies=limit.n_copies, depth_ratio=views.raw_size[deep] / limit.depths.mean()),
            )

    def _shift(self, views: _Views) -> np.ndarray:
        """Return each sample's `Novelty.shift`."""
        assert isinstance(self.novelty, Novelty)
        return views.mean(self.novelty.shift(views.raw, views.raw_size, views.batch.present & self.needed))

    def _judge(self, views: _Views, *, flag: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rule's raw scores, log probabilities up to a constant per sample, and with `flag` the novelty."""
        per_row, design = self.rule.scores(views.batch), views.batch.design[:: views.n_copies]
        scores, shift = views.mean(per_row), None
        evidence = self._gain(views, per_row) * self.calibration(scores, design)
        prior = np.tile(self.log_prior, (len(scores), 1))
        if (other := self.elsewhere) is not None and (share := other.share(shift := self._shift(views))).any():
            moved = np.flatnonzero(share)
            own = views.mean(other.rule.scores(views.batch.take(np.flatnonzero(share.repeat(views.n_copies)))))
            evidence[moved] += share[moved, None] * (other.calibration(own, design[moved]) - evidence[moved])
            prior *= 1 - other.drops_prior * share[:, None]
        evidence += 0 if self.site_offsets is None else self.site_offsets
        logits = evidence + prior
        # A low prior must not make a class's samples look strange.
        best = (evidence if isinstance(self.novelty, Novelty) else logits).argmax(axis=1)
        novelty = self._novelty(views, best, shift) if flag else np.full(len(scores), np.nan)
        return scores, logits, novelty

    def _gain(self, views: _Views, scores: np.ndarray) -> np.ndarray | float:
        """Return, as a column, how many times as much evidence each sample holds as one of its copies does.

        That is its depth over theirs if a score's variance is all counting noise, which the copies show, and 1 if none
        is; and no more than the variance falls by. Without this gain, the prior would outvote the sum of many cells
        wherever it outvotes one cell.
        """
        if views.n_copies == 1 or self.held_out is None:
            return 1.0
        copies = (scores - scores.mean(axis=1, keepdims=True)).reshape(-1, views.n_copies, scores.shape[1])
        noise = copies.var(axis=1).mean(axis=1) / self.temperature**2 / (np.nanmean(self.held_out.variance) + 1e-300)
        return np.minimum(views.depth_ratio ** np.minimum(noise, 1), 1 / np.maximum(1 - noise, 1e-9))[:, None]

    def decide(self, log_probabilities: np.ndarray) -> np.ndarray:
        """Return the class code to call each sample by."""
        if self.operating_point is None or self.positive is None:
            return log_probabilities.argmax(axis=1)
        log_odds = log_probabilities[:, self.positive] - log_probabilities[:, 1 - self.positive]
        return np.where(log_odds >= self.operating_point.log_odds, self.positive, 1 - self.positive)

    def classify(self, source: CountSource, design: np.ndarray, n_jobs: int | None, *, flag: bool = True) -> Calls:
        """Classify samples whose columns are the input genes. Without `flag`, novelty is not looked for.

        NaN in the `design` stands for the training average.
        """
        source, present = self._read(source)
        is_unknown, design = np.isnan(design).any(axis=1), np.nan_to_num(design)
        profile = self.genes.mean[self.preparation.columns] * self.needed
        low_depth = self.low_depth_share * self.shallowest * profile[present].sum() / max(profile.sum(), 1e-300)

        def classify_block(counts: Block, rows: slice) -> Calls:
            views, totals = self._views(counts, design[rows], present), Survey.of(counts).totals
            scores, logits, novelty = self._judge(views, flag=flag)
            for deep, copies in self._thinned(views) if flag or not self.holds_at_any_depth else ():
                thinned_scores, thinned_logits, novelty[deep] = self._judge(copies, flag=flag)
                if not self.holds_at_any_depth:
                    scores[deep], logits[deep] = thinned_scores, thinned_logits
            scores[totals == 0], logits[totals == 0], novelty[totals == 0] = 0, self.log_prior, np.nan
            log_probabilities = log_softmax(logits, axis=1)
            flags = np.select([totals == 0, totals < low_depth, novelty > 1, is_unknown[rows]], [1, 2, 3, 4])
            return Calls(scores, log_probabilities, self.decide(log_probabilities), flags, novelty)

        parts = list(source.map(classify_block, n_jobs, "Classifying"))
        return Calls(*map(np.concatenate, zip(*parts, strict=True)))

    def _novelty(self, views: _Views, best: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        present = views.batch.present & self.needed
        if not isinstance(self.novelty, Novelty):
            return np.full(len(best), np.nan) if self.novelty is None else self.novelty(views.raw, present, best)
        best, shift = (
            best.repeat(views.n_copies),
            (self._shift(views) if shift is None else shift).repeat(views.n_copies),
        )
        return views.mean(self.novelty(views.raw, views.raw_size, present, best, shift))

    def _contributions(self, views: _Views) -> np.ndarray:
        def of(rule: Rule, calibration: Calibration, scores: np.ndarray) -> np.ndarray:
            parts = views.mean(rule.contributions(views.batch)) * views.batch.present[:, None]
            return calibration.shares(parts, views.mean(scores))

        scores = self.rule.scores(views.batch)
        parts = of(self.rule, self.calibration, scores) * np.reshape(self._gain(views, scores), (-1, 1, 1))
        if (other := self.elsewhere) is not None:
            moved = of(other.rule, other.calibration, other.rule.scores(views.batch))
            parts += other.share(self._shift(views))[:, None, None] * (moved - parts)
        return parts - parts.mean(axis=2, keepdims=True)

    def contributions(self, source: CountSource, design: np.ndarray) -> np.ndarray:
        """Return each gene's part in the calibrated log odds of a few samples: samples x rule's columns x classes."""
        source, present = self._read(source)
        parts = self._contributions(views := self._views(source.load(), np.nan_to_num(design), present))
        for deep, copies in () if self.holds_at_any_depth else self._thinned(views):
            parts[deep] = self._contributions(copies)
        return parts
