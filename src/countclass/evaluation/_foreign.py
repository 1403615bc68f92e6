"""A user's scikit-learn classifier, behind a transform and a gene screen that are fitted with it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, clone

from countclass._data import Block, Cohort, CountSource, as_block, load_subsample, row_slices
from countclass._stats.screening import screened_genes
from countclass._training import assign_folds
from countclass.models._base import require_count
from countclass.transforms import VST, LogCPM
from countclass.transforms._transform import MAX_DENSE_VALUES, check_dense_size

_TRANSFORMS = {"vst": VST, "log_cpm": LogCPM}


@dataclass(kw_only=True, eq=False, repr=False)
class ForeignClassifier(BaseEstimator):
    """Runs `classifier` on transformed counts: of all genes, or of the best `n_genes`."""

    classifier: Any
    transform: str = "vst"
    normalization: str = "auto"
    n_genes: int | None = None
    screening: str = "between_within"
    random_state: int | None = None

    @property
    def takes_counts(self) -> bool:
        """Whether the classifier holds one of this package's steps, which need the counts as they are."""
        parts = self.classifier.get_params().values()
        return any(type(part).__module__.startswith("countclass.") for part in parts)

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.classifier, "predict_proba")

    def _check_parameters(self) -> None:
        if self.transform not in _TRANSFORMS:
            raise ValueError(f"transform is one of {', '.join(_TRANSFORMS)}; got {self.transform!r}.")
        if self.n_genes is not None:
            require_count("n_genes", self.n_genes, 1, "None or ")

    def fit(
        self, source: CountSource, labels: np.ndarray, classes: np.ndarray, groups: np.ndarray | None, order: np.ndarray
    ) -> Self:
        """Fit the screen, the transform and the classifier.

        That gets the samples in this `order`, and the classes' own names, which a `class_weight` may refer to.
        """
        rng = np.random.default_rng(self.random_state)
        n_genes = min(self.n_genes or source.shape[1], source.shape[1])
        check_dense_size(len(labels), n_genes, "A scikit-learn classifier needs them all in memory: set n_genes.")
        self.genes_, self.transformer_ = np.arange(n_genes), None
        if not self.takes_counts:
            rows, stored = load_subsample(source, labels, rng, 1, MAX_DENSE_VALUES // source.shape[1])
            counts = as_block(stored)
            transformer = _TRANSFORMS[self.transform](normalization=self.normalization, n_jobs=1)
            self.transformer_ = transformer.fit(counts, labels[rows])
            if n_genes < source.shape[1]:
                cohort = Cohort.of(counts, transformer.normalizer_(counts), labels[rows])
                self.genes_ = np.sort(screened_genes(cohort, self.screening, n_genes))
        self.classifier_, self.classes_ = clone(self.classifier), pd.Index(classes)
        shapes = [name for name in self.classifier_.get_params() if name.endswith("decision_function_shape")]
        self.classifier_.set_params(**dict.fromkeys(shapes, "ovr"))  # a score per class, not per pair
        if groups is not None:
            _keep_groups_whole(self.classifier_, labels[order], groups[order], rng)
        self.classifier_.fit(self._features(source)[order], classes[labels[order]])
        return self

    def classify(self, source: CountSource) -> tuple[np.ndarray, np.ndarray]:
        """Return class codes, and per class a probability or else a score between 0 and 1 that is good for ranking."""
        features, classifier = self._features(source), self.classifier_
        calls, known = (
            self.classes_.get_indexer(names) for names in (classifier.predict(features), classifier.classes_)
        )
        scores = np.zeros((len(calls), len(self.classes_)))
        if self.gives_probabilities:
            scores[:, known] = classifier.predict_proba(features)
        elif hasattr(classifier, "decision_function"):
            # Unlike the logistic function alone, this does not round large margins to ties.
            ranks = expit(np.arcsinh(classifier.decision_function(features)))
            scores[:, known] = np.column_stack([1 - ranks, ranks]) if ranks.ndim == 1 else ranks
        else:
            scores[np.arange(len(calls)), calls] = 1
        return calls, scores

    def _features(self, source: CountSource) -> np.ndarray:
        transformer, genes = self.transformer_, self.genes_
        if transformer is None:
            return source.load().toarray()

        def of_block(block: Block, _: slice) -> np.ndarray:
            pieces = (block[rows] for rows in row_slices(*block.shape))
            return np.concatenate([np.asarray(transformer.transform(piece))[:, genes] for piece in pieces])

        return np.concatenate(list(source.map(of_block)))


def _keep_groups_whole(classifier: Any, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> None:
    """Give the classifier's own cross-validation, such as a grid search's, folds that split no group."""
    inner = {name: cv for name, cv in classifier.get_params().items() if name.split("__")[-1] == "cv"}
    for name, cv in inner.items():
        if any(name != other and name.startswith(other.removesuffix("cv")) for other in inner):
            continue  # inside another search, where positions mean other samples
        n_folds = cv if isinstance(cv, Integral) else getattr(cv, "n_splits", 5)
        fold_of = assign_folds(labels, groups, int(n_folds), rng)
        folds = [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in np.unique(fold_of)]
        classifier.set_params(**{name: folds})
