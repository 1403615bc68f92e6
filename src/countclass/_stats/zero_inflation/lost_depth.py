"""What excess zeros take from a sample, as a function of its depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from countclass._data import Counts, Dense, Record, Table, weighted_totals
from countclass._stats.likelihood.terms import excess_probability

_N_KNOTS = 8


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

    @cached_property
    def _tables(self) -> dict[bytes, tuple[np.ndarray, Table]]:
        """By the genes' weights, so that a query's blocks share them."""
        return {}

    def _lost_share(self, counts: Counts, weight: np.ndarray) -> np.ndarray:
        """Return the share of the genes' `weight` that sits on each sample's excess zeros, samples x knots."""
        share = weight / weight.sum()
        if isinstance(counts, Dense):
            seen = weighted_totals(counts, self._excess.T * share, exponent=0)
            return np.clip(share @ self._excess - seen, 0, 1)
        if (known := self._tables.get(key := weight.tobytes())) is None:
            self._tables.clear()
            known = self._tables[key] = share @ self._excess, Table(self._excess * share[:, None])
        return np.clip(known[0] - known[1].times(counts, exponent=0), 0, 1)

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
