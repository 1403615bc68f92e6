"""Ridge regression along a path of penalties."""

import numpy as np
from scipy.linalg import LinAlgError
from scipy.linalg.lapack import dposv


def solve_gram(gram: np.ndarray, right: np.ndarray, ridge: float) -> np.ndarray:
    """Solve (gram + ridge · I) x = right."""
    shifted = gram.astype(float)
    shifted.flat[:: len(gram) + 1] += ridge
    _, solution, failure = dposv(shifted.T, right, lower=True, overwrite_a=True)
    if failure:
        raise LinAlgError("The ridge is too small for this Gram matrix.")
    return solution


def ridge_path(gram: np.ndarray, right: np.ndarray, ridges: list[float]) -> np.ndarray:
    """Return the solutions for several ridges, side by side."""
    return np.hstack([solve_gram(gram, right, ridge) for ridge in ridges])
