"""What excess zeros take from a sample, as a function of its depth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from countclass._matrix import Block, with_values
from countclass._stats.likelihood import excess_probability
from countclass._stats.record import Record

# Log size factors at which the probabilities are tabulated. They are linear in between, and constant beyond.
_KNOTS = np.linspace(-3.5, 2.1, 8)
_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class ZeroLoss(Record):
    """A zero-inflated model without classes, per gene."""

    mean: np.ndarray
    dispersion: np.ndarray
    zero_inflation: np.ndarray

    @cached_property
    def _excess(self) -> np.ndarray:
        """The probability that a zero is an excess one, genes x knots."""
        mean = self.mean[:, None] * np.exp(_KNOTS)
        return excess_probability(mean, self.dispersion[:, None], self.zero_inflation[:, None])

    def _lost_share(self, counts: Block, weight: np.ndarray) -> np.ndarray:
        """Return the share of the genes' `weight` that sits on each sample's excess zeros, samples x knots."""
        table = self._excess * (weight / weight.sum())[:, None]
        return np.clip(table.sum(axis=0) - with_values(counts, np.ones(counts.nnz)) @ table, 0, 1)

    def excess_share(self, counts: Block, size: np.ndarray) -> np.ndarray:
        """Return each sample's mean probability, over genes, of being an excess zero."""
        return _interpolate(self._lost_share(counts, np.ones(len(self.mean))), size)

    def correct(self, size: np.ndarray, counts: Block, weight: np.ndarray) -> np.ndarray:
        """Raise size factors taken from weighted totals by what each sample's excess zeros hid."""
        lost = self._lost_share(counts, weight * self.mean)
        corrected = size
        for _ in range(_ROUNDS):
            corrected = size / np.maximum(1 - _interpolate(lost, corrected), 0.05)
        return corrected


def _interpolate(table: np.ndarray, size: np.ndarray) -> np.ndarray:
    position = np.interp(np.log(np.maximum(size, 1e-300)), _KNOTS, np.arange(len(_KNOTS)))
    left = np.minimum(position.astype(int), len(_KNOTS) - 2)
    rows = np.arange(len(size))
    return table[rows, left] + (position - left) * (table[rows, left + 1] - table[rows, left])
