"""Temperature scaling: probabilities are softmax(slope * score + log prior), where slope is 1 / T."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# In units of the scores' spread. The floor keeps the ranking of classes when nothing was learned.
_SLOPE_RANGE = (1e-3, 1e4)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Normalise logits along the last axis."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Scores of samples that were held out, for every setting."""

    #: Settings x held-out samples x classes.
    scores: np.ndarray
    labels: np.ndarray
    #: Training samples per class.
    class_sizes: np.ndarray
    log_prior: np.ndarray
    #: The share of folds in which each setting used each gene, settings x genes.
    selection: np.ndarray

    @cached_property
    def weights(self) -> np.ndarray:
        """Sample weights that sum to 1 and give each class its prior."""
        weights = np.exp(self.log_prior) / np.maximum(np.bincount(self.labels, minlength=len(self.log_prior)), 1)
        return weights[self.labels] / weights[self.labels].sum()

    def targets(self, scores: np.ndarray) -> np.ndarray:
        """Return labels smoothed as by Platt (1999), under Jeffreys' prior, so that few samples claim no certainty.

        The doubt goes to the best-scoring other class. Spread over classes that are plainly wrong, it would flatten
        every probability.
        """
        doubt, classes = (0.5 / (self.class_sizes + 1))[self.labels, None], np.arange(len(self.class_sizes))
        is_own = self.labels[:, None] == classes
        rival = np.where(is_own, -np.inf, scores).argmax(axis=-1)
        return is_own * (1 - doubt) + (rival[..., None] == classes) * doubt

    def log_probabilities(self, slopes: np.ndarray) -> np.ndarray:
        """Return calibrated log probabilities, shaped like the scores."""
        return log_softmax(slopes[:, None, None] * self.scores + self.log_prior)

    def log_loss(self, log_probabilities: np.ndarray) -> np.ndarray:
        """Return each setting's log loss."""
        return -log_probabilities[..., np.arange(len(self.labels)), self.labels] @ self.weights

    def error(self, log_probabilities: np.ndarray) -> np.ndarray:
        """Return each setting's error rate."""
        return (log_probabilities.argmax(axis=-1) != self.labels) @ self.weights


def fit_slopes(held_out: OutOfFold) -> np.ndarray:
    """Return, for each setting, the slope that minimises cross-entropy against the smoothed targets."""
    # Classes lead, so that sums over them run along long rows.
    scores = np.ascontiguousarray(held_out.scores.transpose(2, 0, 1))
    scores = scores - scores.mean(axis=0)
    spread = np.sqrt((scores**2).mean(axis=0) @ held_out.weights)
    spread[spread < 1e-100] = 1
    scores /= spread[:, None]
    wanted = (scores * held_out.targets(held_out.scores).transpose(2, 0, 1)).sum(axis=0) @ held_out.weights
    low, high = (np.full(len(spread), bound) for bound in _SLOPE_RANGE)
    slopes, active = np.ones(len(spread)), np.arange(len(spread))
    # The loss is convex in the slope: Newton steps, with bisection where one leaves the bracket.
    for _ in range(60):
        own, slope = scores[:, active], slopes[active]
        logits = slope[:, None] * own + held_out.log_prior[:, None, None]
        probabilities = np.exp(logits - logits.max(axis=0))
        probabilities *= own / probabilities.sum(axis=0)
        mean = probabilities.sum(axis=0)
        gradient = mean @ held_out.weights - wanted[active]
        curvature = ((probabilities * own).sum(axis=0) - mean**2) @ held_out.weights
        high[active[gradient >= 0]], low[active[gradient < 0]] = slope[gradient >= 0], slope[gradient < 0]
        step = np.maximum(slope - gradient / np.maximum(curvature, 1e-12), _SLOPE_RANGE[0])
        inside = (step >= low[active]) & (step <= high[active])
        slopes[active] = np.where(inside, step, np.sqrt(low[active] * high[active]))
        active = active[np.abs(slopes[active] / slope - 1) > 1e-7]
        if len(active) == 0:
            break
    return slopes / spread
