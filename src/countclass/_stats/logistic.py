"""Multinomial logistic regression with a ridge penalty."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.optimize import minimize

from countclass._data import kernel, row_slices, scalar
from countclass._stats.fastmath import exp

# Up to this many classes, BLAS spends more on repacking the samples than on the products.
_FEW_CLASSES = 20


@kernel
def _add_loss_of_few(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    coefficients: np.ndarray,
    intercept: np.ndarray,
    gradient: np.ndarray,
    pull: np.ndarray,
) -> float:
    """Return the summed log loss, and add up its derivatives by the coefficients, classes x features, and intercepts.

    Four samples at a time stay in the cache for both products.
    """
    loss, last, zero, work = 0.0, len(labels) - 1, values.dtype.type(0), np.empty((4, len(intercept)))
    for row in range(0, len(labels), 4):
        a, b, c, d = values[row], values[min(row + 1, last)], values[min(row + 2, last)], values[min(row + 3, last)]
        for k in range(len(intercept)):
            own, of_a, of_b, of_c, of_d = coefficients[k], zero, zero, zero, zero
            for j in range(len(own)):
                of_a, of_b, of_c, of_d = (
                    of_a + own[j] * a[j],
                    of_b + own[j] * b[j],
                    of_c + own[j] * c[j],
                    of_d + own[j] * d[j],
                )
            work[0, k], work[1, k], work[2, k], work[3, k] = of_a, of_b, of_c, of_d
        for i in range(4):
            weight = weights[row + i] if row + i <= last else 0.0
            loss += _to_residuals(work[i], intercept, labels[min(row + i, last)], weight)
        for k in range(len(intercept)):
            own, kind = gradient[k], values.dtype.type
            of_a, of_b, of_c, of_d = kind(work[0, k]), kind(work[1, k]), kind(work[2, k]), kind(work[3, k])
            pull[k] += work[0, k] + work[1, k] + work[2, k] + work[3, k]
            for j in range(len(own)):
                own[j] += of_a * a[j] + of_b * b[j] + of_c * c[j] + of_d * d[j]
    return loss


def _add_loss_of_many(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    coefficients: np.ndarray,
    intercept: np.ndarray,
    gradient: np.ndarray,
    pull: np.ndarray,
) -> float:
    residuals = (values @ coefficients.T).astype(float)
    loss = _all_to_residuals(residuals, intercept, labels, weights)
    gradient += residuals.T.astype(values.dtype) @ values
    pull += residuals.sum(axis=0)
    return loss


@kernel
def _all_to_residuals(scores: np.ndarray, intercept: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    loss = 0.0
    for row in range(len(labels)):
        loss += _to_residuals(scores[row], intercept, labels[row], weights[row])
    return loss


@scalar
def _to_residuals(scores: np.ndarray, intercept: np.ndarray, label: int, weight: float) -> float:
    """Replace a sample's scores by the derivatives of its weighted log loss, and return that loss."""
    top, total = -np.inf, 0.0
    for k in range(len(scores)):
        scores[k] += intercept[k]
        top = max(top, scores[k])
    behind = top - scores[label]
    for k in range(len(scores)):
        scores[k] = exp(max(scores[k] - top, -30.0))  # smaller ones would turn subnormal, and slow
        total += scores[k]
    for k in range(len(scores)):
        scores[k] = weight * (scores[k] / total - (k == label))
    return weight * (np.log(total) + behind)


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
    # Pivoting finds the samples that span it; the others differ from their sums by little more than rounding.
    factor, order, rank, _ = dpstrf(gram.T, 1e-4 * gram.diagonal().max(), lower=True, overwrite_a=True)
    root, spanning = np.tril(factor[:, :rank]), order[:rank] - 1
    coordinates = root[np.argsort(order)].astype(values.dtype)
    along, intercept = _minimise(coordinates, labels, ridge, weights, None, steps, unit)
    duals = np.zeros((along.shape[1], len(values)), values.dtype)
    duals[:, spanning] = solve_triangular(root[:rank], along, lower=True, trans="T", check_finite=False).T
    return (duals @ values).T.astype(float), intercept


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
    values, labels = np.ascontiguousarray(values), labels.astype(np.int64)
    add_loss = _add_loss_of_few if n_classes <= _FEW_CLASSES else _add_loss_of_many

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, intercept = flat[:-n_classes].reshape(n_classes, -1), flat[-n_classes:] * unit
        loss, gradient = ridge / 2 * np.vdot(coefficients, coefficients), ridge * coefficients
        coefficients, pull = coefficients.astype(values.dtype), np.zeros(n_classes)
        for part in parts:  # each is summed in the values' precision, and the parts in double
            own = np.zeros_like(coefficients)
            loss += add_loss(values[part], labels[part], weights[part], coefficients, intercept, own, pull)
            gradient += own
        return loss, np.append(gradient, pull * unit)

    flat = np.append(start[0].T, start[1] / unit)
    best = minimize(objective, flat, jac=True, method="L-BFGS-B", options={"maxiter": steps, "ftol": 1e-6, "maxcor": 6})
    return best.x[:-n_classes].reshape(n_classes, -1).T, best.x[-n_classes:] * unit
