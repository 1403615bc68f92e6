"""The regression's objective, written from its formula with SciPy alone."""

import numpy as np
from scipy import optimize, stats

RIDGE = 1e-4


def log_pmf(x, mean, dispersion):
    return stats.nbinom.logpmf(x, 1 / dispersion, 1 / (1 + dispersion * mean))


class GeneProblem:
    """One gene. Coefficients are the intercept, the class deviations and the covariate effects."""

    def __init__(self, x, size, labels, design, dispersion, class_penalty, covariate_penalty, weight=1.0):
        self.x, self.size, self.dispersion, self.weight = x, size, dispersion, weight
        self.n_classes = labels.max() + 1
        self.matrix = np.column_stack([np.ones(len(x)), np.eye(self.n_classes)[labels], design])
        self.penalty = np.repeat([0, class_penalty, covariate_penalty], [1, self.n_classes, design.shape[1]])
        self.ridge = RIDGE * (np.arange(len(self.penalty)) > 0)

    def smooth(self, b):
        mean = self.size * np.exp(self.matrix @ b)
        return -(self.weight * log_pmf(self.x, mean, self.dispersion)).sum() + self.ridge @ b**2 / 2

    def gradient(self, b):
        mean = self.size * np.exp(self.matrix @ b)
        return self.matrix.T @ (self.weight * (mean - self.x) / (1 + self.dispersion * mean)) + self.ridge * b

    def objective(self, b):
        return self.smooth(b) + self.penalty @ np.abs(b)

    def violation(self, b):
        """How far 0 is from the subdifferential, with any multiplier for the deviations' sum."""
        gradient, classes = self.gradient(b), slice(1, 1 + self.n_classes)
        low = gradient + self.penalty * np.where(b > 0, 1, -1)
        high = gradient + self.penalty * np.where(b < 0, -1, 1)
        others = np.delete(np.maximum(low, -high), classes)
        return max(others.max(), (low[classes].max() - high[classes].min()) / 2, abs(b[classes].sum()))

    def minimum(self):
        """Solve by sequential quadratic programming, with each coefficient as a difference of two positive parts."""
        n = len(self.penalty)
        split = np.hstack([np.eye(n), -np.eye(n)])
        penalty, start = np.tile(self.penalty, 2), np.zeros(2 * n)
        start[0], start[n] = 10 + np.log(self.x.sum() / self.size.sum()), 10
        result = optimize.minimize(
            lambda v: (self.smooth(split @ v) + penalty @ v) / len(self.x),
            start,
            jac=lambda v: (self.gradient(split @ v) @ split + penalty) / len(self.x),
            method="SLSQP",
            bounds=[(0, 30)] * (2 * n),
            constraints=optimize.LinearConstraint(split[1 : 1 + self.n_classes].sum(axis=0), 0, 0),
            options={"ftol": 1e-15, "maxiter": 1000},
        )
        return self.objective(split @ result.x)
