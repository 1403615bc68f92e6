"""The power transform that brings overdispersed counts closer to Poisson (Witten 2011)."""

from bisect import bisect_left
from functools import cache
from numbers import Real

import numpy as np

from countclass._data import Block, Counts, as_block, grouped_sums, row_sums, with_values

_POWERS = np.linspace(0.01, 1, 50)
_FITTING_ROUNDS = 3
_MANY_VALUES, _STEP = 500_000, 10


def check_power(power: object) -> None:
    """Raise unless `power` is a valid argument."""
    if power != "auto" and not (isinstance(power, Real) and 0 < float(power) <= 1):
        raise ValueError(f'power is "auto" or a number above 0 and at most 1; got {power!r}.')


def raise_to(counts: Counts, power: float) -> Counts:
    """Return the counts raised to a power."""
    if power == 1:
        return counts
    counts = as_block(counts)
    values = np.log(counts.data)
    values *= power
    return with_values(counts, np.exp(values, out=values))


def choose_power(counts: Block, *, ignore_zeros: bool = False) -> float:
    """Return the power at which Pearson's χ² against independent rows and columns is nearest its degrees of freedom.

    A zero-inflated model explains zeros itself, so with `ignore_zeros` the table has only its non-zero cells.
    """
    logs, everyone = np.log(counts.data), np.zeros(counts.shape[0], int)
    values, pattern = np.empty(counts.nnz), with_values(counts, np.ones(counts.nnz)) if ignore_zeros else counts
    # Genes and samples without counts add nothing to χ², so they add no degrees of freedom.
    n_rows, n_columns = np.count_nonzero(np.diff(counts.indptr)), np.count_nonzero(grouped_sums(counts, everyone, 1))
    freedom = (counts.nnz if ignore_zeros else n_rows * n_columns) - n_rows - n_columns + 1

    @cache
    def surplus(index: int) -> float:
        np.exp(np.multiply(logs, _POWERS[index], out=values), out=values)
        rows, columns = (
            row_sums(counts, values) + 1e-300,
            grouped_sums(with_values(counts, values), everyone, 1)[0] + 1e-300,
        )
        total = rows.sum()
        row_effect, column_effect = rows, columns / total
        for _ in range(_FITTING_ROUNDS * ignore_zeros):  # iterative proportional fitting
            row_effect = rows / (pattern @ column_effect + 1e-150)
            column_effect = columns / (row_effect @ pattern + 1e-150)
        # χ² = Σ x² / expected − total, which needs only the non-zeros.
        squares = grouped_sums(with_values(counts, values), everyone, 1, 1 / row_effect, exponent=2)[0]
        return (squares / np.maximum(column_effect, 1e-300)).sum() - total - freedom

    # χ² grows with the power. Bisection finds the crossing, or for many samples a few of them say where to look.
    last = len(_POWERS) - 1
    if counts.nnz < _MANY_VALUES or n_rows < 10 * _STEP:
        above = bisect_left(range(last), True, key=lambda index: surplus(index) >= 0)
    else:
        few = counts[np.flatnonzero(np.diff(counts.indptr))[::_STEP]]
        above = int(np.searchsorted(_POWERS, choose_power(few, ignore_zeros=ignore_zeros)))
        while above < last and surplus(above) < 0:
            above += 1
        while above > 0 and surplus(above - 1) >= 0:
            above -= 1
    return float(_POWERS[min(above, max(above - 1, 0), key=lambda index: abs(surplus(index)))])
