"""What excess zeros take from a sample, as a function of its depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from countclass._data import Counts, Dense, Record, column_at, kernel, layout
from countclass._stats.likelihood.terms import excess_probability

#: `_add_table_rows` is written for this many.
_N_KNOTS = 8


@kernel
def _add_table_rows(
    values: np.ndarray, columns: Any, firsts: np.ndarray, lasts: np.ndarray, table: np.ndarray, sums: np.ndarray
) -> None:
    """Sum the rows of a genes x knots table over each sample's non-zero genes."""
    for row in range(len(sums)):
        x = values[firsts[row] : lasts[row]]
        a = b = c = d = e = f = g = h = 0.0  # named, so that they stay in registers
        for j in range(len(x)):
            i, seen = column_at(columns, firsts[row], j), 1.0 * (x[j] > 0)
            a, b, c, d = a + seen * table[i, 0], b + seen * table[i, 1], c + seen * table[i, 2], d + seen * table[i, 3]
            e, f, g, h = e + seen * table[i, 4], f + seen * table[i, 5], g + seen * table[i, 6], h + seen * table[i, 7]
        for position, total in enumerate((a, b, c, d, e, f, g, h)):
            sums[row, position] = total


@dataclass(frozen=True, eq=False)
class LostDepth(Record, tag="lost_depth"):
    """A zero-inflated model without classes, per gene."""

    mean: np.ndarray
    dispersion: np.ndarray
    zero_inflation: np.ndarray
    #: The range of log size factors over which probabilities are tabulated; they are constant beyond.
    knots: Sequence[float] = (-3.5, 2.1)
    #: How often the correction and the depth that it depends on are updated in turn.
    rounds: int = 5

    @cached_property
    def _log_sizes(self) -> np.ndarray:
        return np.linspace(self.knots[0], self.knots[1], _N_KNOTS)

    @cached_property
    def _excess(self) -> np.ndarray:
        """The probability that a zero is an excess one, genes x knots."""
        return excess_probability(np.outer(np.exp(self._log_sizes), self.mean), self.dispersion, self.zero_inflation).T

    def _lost_share(self, counts: Counts, weight: np.ndarray) -> np.ndarray:
        """Return the share of the genes' `weight` that sits on each sample's excess zeros, samples x knots."""
        share = weight / weight.sum()
        seen = np.empty((counts.shape[0], _N_KNOTS))
        # Dense rows run along the genes, and sparse ones want a gene's knots side by side.
        table = np.multiply(self._excess, share[:, None], order="F" if isinstance(counts, Dense) else "C")
        _add_table_rows(*layout(counts), table, seen)
        return np.clip(share @ self._excess - seen, 0, 1)

    def excess_share(self, counts: Counts, size: np.ndarray) -> np.ndarray:
        """Return each sample's mean probability, over genes, of being an excess zero."""
        return self._interpolate(self._lost_share(counts, np.ones(len(self.mean))), size)

    def correct(self, size: np.ndarray, counts: Counts, weight: np.ndarray) -> np.ndarray:
        """Raise size factors taken from weighted totals by what each sample's excess zeros hid."""
        lost = self._lost_share(counts, weight * self.mean)
        corrected = size
        for _ in range(self.rounds):
            corrected = size / np.maximum(1 - self._interpolate(lost, corrected), 0.05)
        return corrected

    def _interpolate(self, table: np.ndarray, size: np.ndarray) -> np.ndarray:
        position = np.interp(np.log(np.maximum(size, 1e-300)), self._log_sizes, np.arange(_N_KNOTS))
        left = np.minimum(position.astype(int), _N_KNOTS - 2)
        rows = np.arange(len(size))
        return table[rows, left] + (position - left) * (table[rows, left + 1] - table[rows, left])
