"""The loops behind `ClassLikelihood`. Empty `odds` (of an excess zero) mean that there are no excess zeros."""

import numpy as np

from countclass._data import kernel, scalar
from countclass._stats.fastmath import exp, log, log1p

VECTOR_STEP = 32
#: Stands in for a dispersion of 0: log1p(φμ) / φ is then exactly μ, the Poisson limit.
POISSON_DISPERSION = 1e-100


@kernel
def write_excess(mean: np.ndarray, dispersion: np.ndarray, zero_inflation: np.ndarray, out: np.ndarray) -> None:
    """Write the probability that a zero is an excess one, for rows of means."""
    for row in range(len(mean)):
        own, excess = mean[row], out[row]
        for j in range(len(own)):
            spread = max(dispersion[j], POISSON_DISPERSION)
            real = (1 - zero_inflation[j]) * exp(-log1p(spread * own[j]) / spread)
            excess[j] = zero_inflation[j] / max(zero_inflation[j] + real, 1e-300)


@scalar
def _sum_log_zero(surprise: np.ndarray, odds: np.ndarray, n: int) -> float:
    """Return Σ log(odds + exp(−surprise)) over the first `n`. Overwrites `surprise`, which needs 3 spare places."""
    for j in range(n):
        surprise[j] = odds[j] + exp(-surprise[j])
    # One logarithm serves four factors.
    surprise[n] = surprise[n + 1] = surprise[n + 2] = 1.0
    step, total = np.uint64((n + 3) // 4), 0.0
    for i in range(step):
        total += log(surprise[i] * surprise[i + step] * surprise[i + step + step] * surprise[i + step + step + step])
    return total


@kernel
def sum_zero_terms(
    size: np.ndarray, mean: np.ndarray, dispersion: np.ndarray, odds: np.ndarray, surprise: np.ndarray, out: np.ndarray
) -> None:
    """Score all-zero samples of these sizes. `surprise` is work space."""
    for row in range(len(size)):
        for k in range(len(mean)):
            class_mean, s, total = mean[k], size[row], 0.0
            for g in range(len(dispersion)):
                surprise[g] = log1p(dispersion[g] * s * class_mean[g]) / dispersion[g]
                total -= surprise[g]
            out[row, k] = _sum_log_zero(surprise, odds, len(odds)) if len(odds) else total


@kernel
def add_count_terms(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    size: np.ndarray,
    gene_of: np.ndarray,
    pairs: np.ndarray,
    dispersion: np.ndarray,
    odds: np.ndarray,
    genes: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Swap the zero's term for the count's at each non-zero of a used gene. `genes` and `scratch` are work space.

    Looking a gene up costs more than its logarithm, so each look brings a pair of numbers: with excess zeros a class's
    mean and its log, and otherwise the inverse means of two classes.
    """
    x, spread, shape, own_odds, first, second = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4], scratch[5]
    for row in range(len(size)):
        # Packing a row's used genes gives long loops that vectorise.
        n, s = 0, size[row]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            gene = gene_of[np.uint32(columns[entry])]
            genes[np.uint64(n)], x[np.uint64(n)] = gene, values[entry]
            n += gene >= 0
        for j in range(n):
            spread[j] = dispersion[genes[j]] * s
        for j in range(n if len(odds) else 0):
            shape[j], own_odds[j] = s / spread[j], odds[genes[j]]
        while n % VECTOR_STEP:  # terms worth 0, which spare every loop below its scalar tail
            genes[n], x[n], spread[n], shape[n], own_odds[n] = genes[0], 0.0, 0.0, 0.0, 0.0
            n += 1
        for k in range(len(pairs)):
            pair, total, other = pairs[k], 0.0, 0.0
            for j in range(n):
                first[j], second[j] = pair[genes[j], 0], pair[genes[j], 1]
            if len(odds):
                for j in range(n):
                    damping = log1p(spread[j] * first[j])
                    first[j] = damping * shape[j]
                    total += x[j] * (second[j] - damping) - first[j]
                out[row, k] += total - _sum_log_zero(first, own_odds, n)
            else:
                for j in range(n):
                    total -= x[j] * log(first[j] + spread[j])
                    other -= x[j] * log(second[j] + spread[j])
                out[row, 2 * k] += total
                if 2 * k + 1 < out.shape[1]:
                    out[row, 2 * k + 1] += other
