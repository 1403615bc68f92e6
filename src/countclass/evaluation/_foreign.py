"""A user's scikit-learn classifier, behind a transform and a gene screen that are fitted with it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone

from countclass._matrix import CountSource
from countclass._stats.cohort import Cohort
from countclass._stats.screening import rank_genes, screening_statistic
from countclass._stats.size_factors import fit_normalizer
from countclass._tuning import assign_folds
from countclass.models._base import require_count
from countclass.models._population import load_cohort_rows, survey

_TRANSFORMS = {"log_cpm": "LogCPM", "vst": "VST"}
_MAX_FEATURE_VALUES = 200_000_000
_SCREENING_SAMPLES = 3000


@dataclass(kw_only=True, eq=False, repr=False)
class ForeignClassifier(BaseEstimator):
    """Runs `classifier` on transformed counts: of all genes, or of the best `n_genes`."""

    classifier: Any
    transform: str = "vst"
    normalization: str = "auto"
    n_genes: int | str | None = None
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

    def fit(self, source: CountSource, labels: np.ndarray, *, groups: np.ndarray | None) -> Self:
        """Fit the screen, the transform and the classifier."""
        rng = np.random.default_rng(self.random_state)
        self.genes_ = np.arange(source.shape[1]) if self.n_genes is None else self._screen(source, labels, rng)
        if len(labels) * len(self.genes_) > _MAX_FEATURE_VALUES:
            raise ValueError(
                f"A scikit-learn classifier gets its input in memory, and {len(labels):,} samples x "
                f"{len(self.genes_):,} genes is over the limit of {_MAX_FEATURE_VALUES:,} values. Set n_genes."
            )
        self.transformer_ = None
        if not self.takes_counts:
            from countclass import transforms

            kind = getattr(transforms, _TRANSFORMS[self.transform])
            self.transformer_ = kind(normalization=self.normalization).fit(source)
        self.classifier_ = clone(self.classifier)
        if groups is not None:
            _keep_groups_whole(self.classifier_, labels, groups, rng)
        self.classifier_.fit(self._features(source), labels)
        return self

    def classify(self, source: CountSource) -> tuple[np.ndarray, np.ndarray]:
        """Return the calls, and per class a probability or else a score between 0 and 1 that is good for ranking."""
        features, classifier = self._features(source), self.classifier_
        calls = np.asarray(classifier.predict(features))
        if self.gives_probabilities:
            return calls, classifier.predict_proba(features)
        if not hasattr(classifier, "decision_function"):
            return calls, (calls[:, None] == classifier.classes_).astype(float)
        # Unlike the logistic function alone, this does not round large margins to ties.
        scores = expit(np.arcsinh(classifier.decision_function(features)))
        return calls, np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores

    def _screen(self, source: CountSource, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows, counts = load_cohort_rows(source, labels, survey(source, None), _SCREENING_SAMPLES, rng, None)
        cohort = Cohort.of(counts, fit_normalizer(counts, self.normalization)[1], labels[rows])
        return np.sort(rank_genes(screening_statistic(cohort, self.screening))[: self.n_genes])  # type: ignore[misc]

    def _features(self, source: CountSource) -> np.ndarray:
        transformer, genes = self.transformer_, self.genes_
        if transformer is None:
            return source.load().toarray()
        return np.concatenate(list(source.map(lambda block, _: np.asarray(transformer.transform(block))[:, genes])))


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
