"""Ridge regression with a radial kernel, written out in explicit terms so that no training sample is kept.

The kernel exp(−γ‖x − x′‖²) equals e(x) e(x′) exp(2γ x·x′), with e(x) = exp(−γ‖x‖²). The last factor is expanded to
first order in all features, and to second order along the few directions in which they vary most.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from countclass._data import Record
from countclass._stats.factors import leading_directions, leading_weights
from countclass._stats.features import FeatureMatrix
from countclass._stats.ridge import ridge_path

_MAX_DIRECTIONS = 8
_WIDTH = 0.5
_LOWER = [np.tril_indices(number) for number in range(_MAX_DIRECTIONS + 1)]


@dataclass(frozen=True, eq=False)
class RadialBasis(Record, tag="radial_basis"):
    """The terms 1, x and the products of x's leading components, all times e(x)."""

    mean: np.ndarray
    #: Each feature's variance, which stands in for a missing feature's share of ‖x‖².
    variance: np.ndarray
    #: Features x directions, orthonormal.
    directions: np.ndarray
    #: γ times the mean squared distance between samples.
    width: float

    @classmethod
    def fit(cls, features: np.ndarray) -> Self:
        """Learn the basis from samples x features."""
        mean, centred, variance = _moments(features)
        return cls(mean, variance, leading_directions(centred, _MAX_DIRECTIONS), _WIDTH)

    @cached_property
    def gamma(self) -> float:
        return self.width / (2 * self.variance.sum() + 1e-12)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first, second = _LOWER[self.directions.shape[1]]
        return first, second, self.gamma * np.where(first == second, np.sqrt(2), 2)

    def _parts(self, features: np.ndarray, present: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return x, its leading components, and e(x)."""
        centred, unseen = features - self.mean.astype(features.dtype), 0.0
        if present is not None and not present.all():
            centred[:, ~present], unseen = 0, self.variance[~present].sum()
        fading = np.exp(-self.gamma * (np.vecdot(centred, centred) + unseen))
        return centred, centred @ self.directions.astype(features.dtype), fading[:, None]

    def _other_terms(self, components: np.ndarray, fading: np.ndarray) -> np.ndarray:
        first, second, factor = self._pairs
        return np.hstack([fading, fading * factor * components[:, first] * components[:, second]])

    def expand(self, features: np.ndarray) -> np.ndarray:
        """Return samples x terms, in the features' precision."""
        centred, components, fading = self._parts(features, None)
        centred *= (fading * np.sqrt(2 * self.gamma)).astype(features.dtype)
        return np.hstack([centred, self._other_terms(components, fading)], dtype=features.dtype)

    def evaluate(
        self, features: FeatureMatrix, coefficients: np.ndarray, present: np.ndarray | None = None
    ) -> np.ndarray:
        """Return `expand(features) @ coefficients`, without the features that are not `present`."""
        unseen, n = 0.0, len(self.mean)
        if present is not None and not present.all():
            features, unseen = features.only(present).shifted(self.mean * ~present), self.variance[~present].sum()
        # One product, centred afterwards, instead of a centred copy of the features.
        axes = np.column_stack([self.mean, self.directions, coefficients[:n]])
        (along, squares), n_outputs = features.along(axes), coefficients.shape[1]
        along = along - self.mean @ axes
        fading = np.exp(-self.gamma * (np.maximum(squares - 2 * along[:, 0] - self.mean @ self.mean, 0) + unseen))[
            :, None
        ]
        linear = fading * np.sqrt(2 * self.gamma) * along[:, -n_outputs:]
        return linear + self._other_terms(along[:, 1:-n_outputs], fading) @ coefficients[n:]

    def contributions(self, features: np.ndarray, coefficients: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Split `evaluate`, all but its constant term, among the features: samples x features x outputs."""
        centred, components, fading = self._parts(features, present)
        first, second, factor = self._pairs
        form = np.zeros((components.shape[1], components.shape[1], coefficients.shape[1]))
        form[first, second] = factor[:, None] * coefficients[len(self.mean) + 1 :] / 2
        pull = np.einsum(
            "ga,nak->ngk", self.directions, np.einsum("abk,nb->nak", form + form.swapaxes(0, 1), components)
        )
        return (fading * centred)[:, :, None] * (np.sqrt(2 * self.gamma) * coefficients[: len(self.mean)] + pull)


def _moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features' means, the centred features, and their variances."""
    mean = features.mean(axis=0)
    centred = features - mean
    return mean.astype(float), centred, np.einsum("ij,ij->j", centred, centred).astype(float) / len(features)


def nested_regressions(
    features: np.ndarray, targets: np.ndarray, ridges: dict[int, list[float]]
) -> Iterator[tuple[RadialBasis, np.ndarray]]:
    """Yield a basis on the first so many features, ascending, and terms x outputs for its ridges side by side.

    Where features outnumber samples, all is worked out from the samples' inner products, which nested sets share.
    """
    (mean, centred, variance), gram, done = _moments(features), np.zeros(1), 0
    for size, own in ridges.items():
        x = centred[:, :size]
        if size < len(x):
            basis = RadialBasis(mean[:size], variance[:size], leading_directions(x, _MAX_DIRECTIONS), _WIDTH)
            terms = basis.expand(features[:, :size])
            yield basis, ridge_path(terms.T @ terms, terms.T @ targets.astype(terms.dtype), own)
            continue
        gram, done = (x[:, done:] @ x[:, done:].T).astype(float) + gram, size
        weights = leading_weights(x, gram, _MAX_DIRECTIONS)
        basis = RadialBasis(mean[:size], variance[:size], (weights.T.astype(x.dtype) @ x).T, _WIDTH)
        fading = np.exp(-basis.gamma * gram.diagonal())[:, None]
        linear, others = fading * np.sqrt(2 * basis.gamma), basis._other_terms(gram @ weights, fading)
        duals = ridge_path((linear * gram * linear.T + others @ others.T).astype(x.dtype), targets, own)
        yield basis, np.vstack([((linear * duals).T.astype(x.dtype) @ x).T, others.T @ duals])
