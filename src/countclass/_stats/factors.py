"""The few directions along which samples differ most, and what they say about genes that were not measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import get_lapack_funcs

from countclass._data import Record, class_averages
from countclass._stats.features import FeatureMatrix

_SHARED_FACTORS = 8
_MOST_SAMPLES = 1000
_ROUNDS = 2


def leading_directions(centred: np.ndarray, most: int) -> np.ndarray:
    """Approximate the first principal axes by subspace iteration from the first features: features x axes.

    Few samples get few axes, since many would start to retrace single samples.
    """
    components = centred[:, : _n_axes(centred, most)]
    for _ in range(_ROUNDS):
        directions = orthonormal((components.T @ centred).T)
        components = centred @ directions
    return orthonormal((components.T @ centred).T)


def leading_weights(centred: np.ndarray, gram: np.ndarray, most: int) -> np.ndarray:
    """Return the samples' weights that add up to `leading_directions`, given their inner products: samples x axes."""
    weights = centred[:, : _n_axes(centred, most)]
    for _ in range(_ROUNDS):
        weights = orthonormal(gram @ weights)
    squares, axes = np.linalg.eigh(weights.T @ gram @ weights)
    # An axis along which the samples do not differ has no direction.
    return weights @ axes / np.sqrt(np.where(squares > 1e-5 * squares[-1], squares, np.inf))


def _n_axes(centred: np.ndarray, most: int) -> int:
    return max(1, min(most, centred.shape[1], len(centred) // 3))


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """Return the Q of a QR decomposition. For few columns, NumPy's checks take longer than LAPACK does."""
    factor, assemble = get_lapack_funcs(("geqrf", "orgqr"), (columns,))
    return assemble(*factor(columns)[:2], overwrite_a=True)[0]


@dataclass(frozen=True, eq=False)
class Imputer(Record, tag="imputer"):
    """Fills in missing features with what the measured ones predict, through the classes and a few shared factors.

    The overall mean would not do: it is the mean of the common classes, and speaks against every rare one.
    """

    mean: np.ndarray
    #: Features x factors, and each feature's variance beyond them.
    loadings: np.ndarray
    noise: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, labels: np.ndarray) -> Self:
        """Learn from samples x features."""
        means = class_averages(values, labels).astype(float)
        rows = slice(None, None, -(-len(values) // _MOST_SAMPLES))
        residuals = values[rows] - means.astype(values.dtype)[labels[rows]]
        variance = np.einsum("ij,ij->j", residuals, residuals).astype(float) / len(residuals)
        shared = orthonormal(residuals @ leading_directions(residuals, _SHARED_FACTORS)).T @ residuals
        shared /= np.sqrt(len(residuals))
        loadings = np.vstack([(means - means.mean(axis=0)) / np.sqrt(len(means)), shared]).T
        # Few features or samples are explained almost fully by their own factors, which new samples will not be.
        noise = np.maximum(variance - (shared**2).sum(axis=0), (variance + variance.mean()) / 10) + 1e-9
        return cls(means.mean(axis=0), loadings.astype(np.float32), noise)

    def __call__(self, features: FeatureMatrix, present: np.ndarray) -> FeatureMatrix:
        """Return the features with those that are not `present` filled in."""
        if present.all():
            return features
        loadings = self.loadings.astype(float)
        weighted = loadings * (present / self.noise)[:, None]
        precision = loadings.T @ weighted + np.eye(loadings.shape[1])
        factors = np.linalg.solve(precision, (features.along(weighted)[0] - self.mean @ weighted).T)
        return features.only(present).shifted(self.mean * ~present).plus(factors.T, loadings.T * ~present)
