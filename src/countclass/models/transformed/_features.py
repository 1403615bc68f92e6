"""Screened, transformed and scaled genes: what the classifiers that are not count models see."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from countclass._data import Batch, Cohort, Record, dense_columns
from countclass._stats.factors import Imputer
from countclass._stats.features import FeatureMatrix
from countclass._training import Rule
from countclass.transforms._transform import Transform

_TREND_GENES = 1000


@dataclass(frozen=True, eq=False)
class Features(Record, tag="transformed_features"):
    """A frozen map from a batch to one centred, scaled column per gene."""

    #: How many columns the cohort had, and which of them are used, best first.
    n_columns: int
    genes: np.ndarray
    transform: Transform
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, cohort: Cohort, genes: np.ndarray, kind: type[Transform]) -> tuple[Self, np.ndarray]:
        """Learn the map; return it and the cohort's values."""
        transform = kind.fit(cohort, genes, _TREND_GENES)
        values = transform(dense_columns(cohort.counts, genes), cohort.size)
        centre, spread = values.mean(axis=0), values.std(axis=0)
        # The offset keeps a gene that hardly varies from being blown up to the size of the others.
        scale = spread + max(np.median(spread) / 2, 1e-6)
        values -= centre
        values /= scale
        return cls(cohort.n_genes, genes, transform, centre, scale), values

    def __call__(self, batch: Batch) -> np.ndarray:
        """Return samples x used genes. A missing gene is at its training mean, 0."""
        values = self.transform(dense_columns(batch.counts, self.genes), batch.size)
        return (values - self.centre) * (batch.present[self.genes] / self.scale)

    def take(self, positions: np.ndarray) -> Self:
        """Return the map to some of the used genes."""
        parts = {name: getattr(self, name)[positions] for name in ("genes", "centre", "scale")}
        return replace(self, transform=self.transform.take(positions), **parts)


class Examples(NamedTuple):
    """Training samples as a learner gets them."""

    values: np.ndarray
    labels: np.ndarray
    size: np.ndarray
    features: Features

    def first(self, n_genes: int) -> "Examples":
        """Keep the best genes."""
        kept = np.arange(min(n_genes, self.values.shape[1]))
        return self._replace(values=self.values[:, : len(kept)], features=self.features.take(kept))


class FeatureClassifier(Record):
    """A classifier of feature values, as plain arrays. Subclasses are frozen dataclasses."""

    #: Per feature; 0 for one that is never read.
    importance: np.ndarray
    holds_samples = False

    def scores(self, values: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Return samples x classes, without the prior. `present` marks the features that were measured."""
        raise NotImplementedError

    def contributions(self, values: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Return samples x features x classes."""
        raise NotImplementedError

    def take(self, positions: np.ndarray) -> Self:
        """Return the same classifier on some ascending features, which include all that it reads."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class TransformedRule(Rule, tag="transformed_rule"):
    """Features, then a classifier."""

    features: Features
    classifier: FeatureClassifier
    imputer: Imputer | None = None

    @classmethod
    def of(cls, examples: Examples, classifier: FeatureClassifier) -> Self:
        """Make the rule, without the genes that the classifier never reads."""
        features, values, used = examples.features, examples.values, np.flatnonzero(classifier.importance)
        if len(used) not in (0, len(features.genes)):
            features, values, classifier = features.take(used), values[:, used], classifier.take(used)
        return cls(features, classifier, Imputer.fit(values, examples.labels))

    def _values(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the features, and which of them the classifier may read."""
        values, present = self.features(batch), batch.present[self.features.genes]
        if self.imputer is None or present.all():
            return values, present
        return self.imputer(FeatureMatrix.of(values), present).toarray(), np.ones_like(present)

    @property
    def importance(self) -> np.ndarray:  # type: ignore[override]
        """The classifier's importance, over the cohort's columns."""
        importance = np.zeros(self.features.n_columns)
        importance[self.features.genes] = self.classifier.importance
        return importance

    @property
    def holds_samples(self) -> bool:
        """Whether the classifier keeps support vectors."""
        return self.classifier.holds_samples

    def scores(self, batch: Batch) -> np.ndarray:
        """Return the classifier's scores, samples x classes."""
        parts = batch.in_parts(len(self.features.genes))
        return np.concatenate([self.classifier.scores(*self._values(part)) for _, part in parts])

    def contributions(self, batch: Batch) -> np.ndarray:
        """Return each gene's part in the scores: samples x genes x classes."""
        own = self.classifier.contributions(*self._values(batch))
        parts = np.zeros((batch.n_samples, self.features.n_columns, own.shape[2]))
        parts[:, self.features.genes] = own
        return parts
