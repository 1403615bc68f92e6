"""The power transform that brings overdispersed counts closer to Poisson (Witten 2011)."""

from bisect import bisect_left
from functools import cache
from numbers import Real

import numpy as np

from countclass._matrix import Block, grouped_sums, row_sums, with_values

_POWERS = np.linspace(0.01, 1, 50)


def check_power(power: object) -> None:
    """Raise unless `power` is a valid argument."""
    if power != "auto" and not (isinstance(power, Real) and 0 < float(power) <= 1):
        raise ValueError(f'power is "auto" or a number above 0 and at most 1; got {power!r}.')


def raise_to(counts: Block, power: float) -> Block:
    """Return the counts raised to a power."""
    return counts if power == 1 else with_values(counts, np.exp(power * np.log(counts.data)))


def choose_power(counts: Block) -> float:
    """Return the power at which Pearson's χ² against independent rows and columns is nearest its degrees of freedom."""
    logs, everyone = np.log(counts.data), np.zeros(counts.shape[0], int)

    @cache
    def surplus(index: int) -> float:
        values = np.exp(_POWERS[index] * logs)
        rows, columns = row_sums(counts, values), grouped_sums(counts, everyone, 1, values)[0]
        # χ² = N (Σ x² / (row total · column total) − 1), which needs only the non-zeros.
        squares = grouped_sums(counts, everyone, 1, np.square(values, out=values), 1 / np.maximum(rows, 1e-300))[0]
        chi_squared = rows.sum() * ((squares[columns > 0] / columns[columns > 0]).sum() - 1)
        # Genes and samples without counts add nothing to χ², so they add no degrees of freedom.
        return chi_squared - ((rows > 0).sum() - 1) * ((columns > 0).sum() - 1)

    # χ² grows with the power, so bisection finds the crossing.
    above = min(bisect_left(range(len(_POWERS)), True, key=lambda index: surplus(index) >= 0), len(_POWERS) - 1)
    return float(_POWERS[min(above, max(above - 1, 0), key=lambda index: abs(surplus(index)))])
