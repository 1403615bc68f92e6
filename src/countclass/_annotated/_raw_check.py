"""Telling raw counts, whole or estimated, from values that were normalised."""

import numpy as np

from countclass._data import CountSource

_ROWS_PER_LOOK = 8
_LARGEST_LOGARITHM = 25
_COARSEST_DECIMAL = 1.5e-4
_ROUNDED = "rounded CPM or TPM values (each sample sums to about a million)"
_CENTRED = "scaled or log-transformed values (many are negative)"
BEYOND_RECOVERY = (_ROUNDED, _CENTRED)


def what_else(source: CountSource) -> str | None:
    """Say what the values look like, if not counts, from samples at the start, the middle and the end."""
    n_rows = source.shape[0]
    for first in np.unique(np.linspace(0, max(n_rows - _ROWS_PER_LOOK, 0), 3).astype(int)):
        values = source.subset(np.arange(first, min(first + _ROWS_PER_LOOK, n_rows))).peek(_ROWS_PER_LOOK)
        values[~np.isfinite(values)] = 0  # these get an error of their own, with their position
        if (is_filled := (values != 0).any(axis=1)).any() and (kind := _kind(values[is_filled])):
            return kind
    return None


def _is_whole(values: np.ndarray, tolerance: float = 1e-6) -> np.ndarray:
    return np.abs(values - np.round(values)) <= tolerance


def _kind(values: np.ndarray) -> str | None:
    totals = values.sum(axis=1)
    if (values == np.rint(values)).all() or _is_whole(values).all():
        # Rarefied counts have equal totals; rounding leaves CPM's nearly equal.
        rounded = len(totals) > 3 and np.ptp(totals) > 0 and np.allclose(totals, 1e6, rtol=2e-3)
        return _ROUNDED if rounded else None
    nonzero = values[values != 0]
    if (nonzero < 0).sum() > max(1, 0.02 * len(nonzero)):
        return _CENTRED
    logarithms = nonzero.max() <= _LARGEST_LOGARITHM
    if logarithms and np.allclose(totals, 1, rtol=1e-3):
        return "proportions (each sample sums to 1)"
    if logarithms and (_is_whole(nonzero).mean() < 0.5 or _is_whole(np.exp2(nonzero), 0.05).all()):
        return f"log-normalised values (they have fractions, and the largest is only {nonzero.max():.3g})"
    if np.allclose(totals, 1e6, rtol=1e-4 if len(totals) < 3 else 1e-2):
        return "CPM or TPM values (each sample sums to a million)"
    if len(totals) > 2 and np.allclose(totals, totals[0], rtol=1e-4):
        return f"counts normalised to a fixed total, like CPM (each sample sums to {totals[0]:.6g})"
    if np.mean([_is_rescaled(row) for row in values]) > 0.5:
        return "counts divided by a size factor, like CPM (a sample's values are multiples of one fraction)"
    return None


def _is_rescaled(row: np.ndarray) -> bool:
    smallest = np.unique(row[row > 0])[:30]
    # Estimated counts are whole wherever no read was ambiguous, and multiples of their last printed decimal.
    if len(smallest) < 6 or _is_whole(smallest * 1000, 0.02).all() or _is_whole(smallest).mean() > 0.5:
        return False
    step = np.diff(smallest, prepend=0).min()
    steps = smallest / step
    return bool(step > _COARSEST_DECIMAL and steps[-1] < 1e4 and _is_whole(steps, 0.02).all())
