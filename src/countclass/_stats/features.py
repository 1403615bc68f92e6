"""Samples x features that stay sparse after centring, adjusting and filling in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from countclass._data import Block, Survey, Table, take_columns


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """The matrix `own` + `factors` @ `loadings`, of which the first part may be sparse and the second has low rank."""

    own: Block | np.ndarray
    factors: np.ndarray
    loadings: np.ndarray

    @classmethod
    def of(cls, own: Block | np.ndarray) -> Self:
        """Return a matrix as it is."""
        return cls(own, np.zeros((own.shape[0], 0)), np.zeros((0, own.shape[1])))

    def plus(self, factors: np.ndarray, loadings: np.ndarray) -> Self:
        """Add `factors` @ `loadings`."""
        return replace(self, factors=np.hstack([self.factors, factors]), loadings=np.vstack([self.loadings, loadings]))

    def shifted(self, offsets: np.ndarray) -> Self:
        """Add a number to each feature."""
        return self.plus(np.ones((len(self.factors), 1)), offsets[None])

    def only(self, present: np.ndarray) -> Self:
        """Set the features that are not `present` to 0. A sparse part has none of them."""
        own = self.own * present if isinstance(self.own, np.ndarray) else self.own
        return replace(self, own=own, loadings=self.loadings * present)

    def first(self, width: int) -> Self:
        """Return the first so many features."""
        if width == self.own.shape[1]:
            return self
        own = self.own[:, :width] if isinstance(self.own, np.ndarray) else take_columns(self.own, np.arange(width))
        return replace(self, own=own, loadings=self.loadings[:, :width])

    def toarray(self) -> np.ndarray:
        """Return the whole matrix."""
        return (self.own if isinstance(self.own, np.ndarray) else self.own.toarray()) + self.factors @ self.loadings

    def along(self, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the product with features x axes, and each sample's sum of squares."""
        both, n_axes = np.hstack([axes, self.loadings.T]), axes.shape[1]
        if isinstance(self.own, np.ndarray):
            products, squares = self.own @ both.astype(self.own.dtype), np.vecdot(self.own, self.own)
        else:
            products, squares = Table(both).times(self.own), Survey.of(self.own).squares
        shared = self.factors @ (self.loadings @ both)
        squares = squares + np.vecdot(self.factors, 2 * products[:, n_axes:] + shared[:, n_axes:])
        return products[:, :n_axes] + shared[:, :n_axes], np.maximum(squares, 0)
