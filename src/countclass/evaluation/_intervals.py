"""Confidence intervals whose sample size is the number of independent units: groups, or else samples.

Each bound is a quantile of a Bayesian bootstrap over the units plus one imagined unit at the worst (or best) possible
value, taken from the beta distribution with the same mean and variance. For independent successes and failures that is
the Clopper-Pearson interval, so it keeps its width at an accuracy of 1.
"""

import numpy as np
from scipy.special import betaincinv

from countclass.evaluation._metrics import Estimate
from countclass.evaluation._results import Validation

# Each fold's model is trained on the other folds' test samples, which correlates their errors. No unbiased estimate of
# that exists (Bengio and Grandvalet 2004); benchmarks/honesty.py measures the coverage that this allowance gives.
_SHARED_TRAINING = 1.5


class Intervals:
    """Intervals for the figures of one validation: of a model fitted on all samples, or `at_fold_size`."""

    def __init__(self, result: Validation, level: float, *, at_fold_size: bool = False) -> None:
        if not 0 < level < 1:
            raise ValueError(f"level lies between 0 and 1, such as 0.95; got {level!r}.")
        self.tail, self.units = (1 - level) / 2, result.units[result.rows]
        self.growth = 1.0 if at_fold_size else len(result.labels) / result.n_train
        n_repeats = result.repeats.max() + 1
        visits, self.visit = np.unique(self.units * n_repeats + result.repeats, return_inverse=True)
        self.times_tested = np.bincount(visits // n_repeats)[visits // n_repeats]

    def __call__(self, figure: Estimate) -> tuple[float, float]:
        """Return the lower and the upper bound."""
        if np.isnan(figure.value):
            return np.nan, np.nan
        least, span = figure.bounds[0], figure.bounds[1] - figure.bounds[0]
        mean = (figure.value - least) / span
        # As if a unit's repeats were perfectly correlated, so that repeating never narrows an interval.
        variance = _SHARED_TRAINING * self.times_tested @ np.bincount(self.visit, figure.terms / span) ** 2
        weights = np.bincount(self.units, figure.weights)
        # The final model has more samples to learn from than the folds had, so the better side gets more room.
        below, above = (variance * (self.growth**2 if figure.trend == side else 1) for side in (-1, 1))
        low, high = self._lower(mean, below, weights), 1 - self._lower(1 - mean, above, weights)
        return min(least + span * low, figure.value), max(least + span * high, figure.value)

    def columns(self, name: str, figure: Estimate) -> dict[str, float]:
        """Return a figure and its bounds under the names that tables give them."""
        return dict(zip((name, f"{name}_low", f"{name}_high"), (figure.value, *self(figure)), strict=True))

    def _lower(self, mean: float, variance: float, weights: np.ndarray) -> float:
        imagined, squares = weights.max(), weights @ weights
        # A stray error or so in the folds does not rule out that the model fitted on all samples makes none.
        if mean <= min(imagined, 0.5) + 1e-12:
            return 0.0
        centre, total = mean / (1 + imagined), (1 + imagined) ** 2
        spread = (variance + squares * (mean - centre) ** 2 + (imagined * centre) ** 2) / (
            total + squares + imagined**2
        )
        size = centre * (1 - centre) / spread - 1
        return float(betaincinv(size * centre, size * (1 - centre), self.tail)) if size > 0 else 0.0
