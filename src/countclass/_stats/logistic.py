"""Multinomial logistic regression with a ridge penalty."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from countclass._data import row_slices


def fit_logistic(
    values: np.ndarray,
    labels: np.ndarray,
    ridge: float,
    *,
    weights: np.ndarray | None = None,
    start: tuple[np.ndarray, np.ndarray] | None = None,
    steps: int = 100,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the summed log loss plus ridge · ‖β‖² / 2; return features x classes, and the intercepts.

    scikit-learn's solver warns when it is stopped early, as it is here on purpose, and a warning cannot be silenced in
    one thread alone.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    # An intercept's feature is 1, far larger than most, which would slow the solver down.
    unit = min(1.0, float(np.sqrt(np.mean(values[:: -(-len(values) // 200)] ** 2) * 10))) or 1.0
    if start is not None or 1.5 * len(values) > values.shape[1]:
        return _minimise(values, labels, ridge, weights, start, steps, unit)
    # The coefficients lie in the span of the samples, so coordinates in that span give the same steps for less.
    gram = (values @ values.T).astype(float)
    gram.flat[:: len(gram) + 1] += 1e-5 * gram.trace() / len(gram) + 1e-30
    root = cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    along, intercept = _minimise(root.astype(values.dtype, order="C"), labels, ridge, weights, None, steps, unit)
    duals = solve_triangular(root, along, lower=True, trans="T", check_finite=False)
    return (duals.T.astype(values.dtype) @ values).T.astype(float), intercept


def _minimise(
    values: np.ndarray,
    labels: np.ndarray,
    ridge: float,
    weights: np.ndarray,
    start: tuple[np.ndarray, np.ndarray] | None,
    steps: int,
    unit: float,
) -> tuple[np.ndarray, np.ndarray]:
    n_classes, parts = labels.max() + 1, row_slices(*values.shape)
    if start is None:
        start = np.zeros((values.shape[1], n_classes)), np.log(np.bincount(labels, weights))

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, intercept = flat.reshape(-1, n_classes)[:-1], flat[-n_classes:] * unit
        loss, gradient = ridge / 2 * np.vdot(coefficients, coefficients), ridge * flat.reshape(-1, n_classes)
        gradient[-1] = 0
        # Classes lead, so that sums over them run along long rows.
        by_class, intercept = coefficients.T.astype(values.dtype), intercept[:, None].astype(values.dtype)
        for part in parts:  # small enough to be in the cache still for the second product
            own, weight = (labels[part], np.arange(len(labels[part]))), weights[part]
            logits = by_class @ values[part].T + intercept
            logits -= logits.max(axis=0)
            residuals = np.exp(logits)
            totals = residuals.sum(axis=0)
            residuals *= (weight / totals).astype(values.dtype)
            residuals[own] -= weight
            loss += weight @ (np.log(totals) - logits[own])
            gradient[:-1] += (residuals @ values[part]).T
            gradient[-1] += residuals.sum(axis=1) * unit
        return loss, gradient.ravel()

    flat = np.vstack([start[0], start[1] / unit]).ravel()
    best = minimize(objective, flat, jac=True, method="L-BFGS-B", options={"maxiter": steps, "ftol": 1e-6, "maxcor": 6})
    return best.x.reshape(-1, n_classes)[:-1], best.x[-n_classes:] * unit
