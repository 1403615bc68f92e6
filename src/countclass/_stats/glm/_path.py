"""Solutions along decreasing class penalties."""

import numpy as np

from countclass._stats.glm._observations import Observations
from countclass._stats.glm._solver import TOLERANCE, Solver


class PenaltyPath:
    """The fits at one covariate penalty and any class penalty. Each starts from the one before."""

    def __init__(
        self, observations: Observations, dispersion: np.ndarray, covariate_penalty: float, tolerance: float = TOLERANCE
    ) -> None:
        self._solver = Solver.of(observations, dispersion)
        self._covariate_penalty, self._tolerance = covariate_penalty, tolerance
        self._solver.restart(self._solver.solve(np.inf, covariate_penalty, tolerance=tolerance))
        n_classes, derivatives = observations.n_classes, self._solver.derivatives
        #: Per gene, the class penalty below which it is selected.
        self.entry = np.ptp(derivatives[:n_classes, 0], axis=0) / 2
        #: The standard deviation of the gradient for a covariate without effect, design columns x genes.
        self.covariate_noise = np.sqrt(np.abs(np.diagonal(derivatives[n_classes:, 2:]).T))

    def penalty_for(self, n_selected: int | None) -> float:
        """Return the smallest class penalty that selects at most so many genes."""
        if n_selected is None or n_selected >= len(self.entry):
            return 0.0
        return float(-np.partition(-self.entry, n_selected)[n_selected])

    def penalties(self, n_steps: int, max_selected: int | None = None) -> np.ndarray:
        """Return the class penalty that selects no gene, and `n_steps` more that fall to where it hardly matters."""
        largest = max(self.entry.max(initial=0), 1e-6)
        return np.geomspace(largest, max(self.penalty_for(max_selected), min(largest / 100, 1.0)), n_steps + 1)

    def __call__(self, class_penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the genes that enter above a class penalty, and their coefficients."""
        genes = np.flatnonzero(self.entry > class_penalty)
        return genes, self._solver.solve(class_penalty, self._covariate_penalty, genes, self._tolerance)
