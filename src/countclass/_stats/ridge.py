"""Ridge regression along a path of penalties."""

import numpy as np
from scipy.linalg import get_lapack_funcs


def solve_gram(gram: np.ndarray, right: np.ndarray, ridge: float) -> np.ndarray:
    """Solve (gram + ridge · I) x = right, in the precision of `gram`."""
    shifted = gram.copy()
    shifted.flat[:: len(gram) + 1] += ridge
    _, solution, failure = get_lapack_funcs("posv", (shifted,))(shifted.T, right, lower=True, overwrite_a=True)
    # The rounding in a single-precision Gram matrix of very many samples can outweigh a small ridge.
    return solve_gram(gram, right, 10 * ridge) if failure and ridge < np.trace(gram) else solution


def ridge_path(gram: np.ndarray, right: np.ndarray, ridges: list[float]) -> np.ndarray:
    """Return the solutions for several ridges, side by side."""
    return np.hstack([solve_gram(gram, right, ridge) for ridge in ridges])
