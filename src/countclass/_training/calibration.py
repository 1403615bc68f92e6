"""From scores to probabilities, by what held-out samples showed."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import brentq, minimize

from countclass._data import Record, kernel
from countclass._stats.fastmath import exp, log, log1p

# In units of the scores' spread. The floor keeps the ranking of classes when nothing was learned.
_SLOPE_RANGE = (1e-3, 1e4)
_ROUNDING = 1e-9
# Likelihoods are damped beyond this share of the median lead of the best class over the next.
_KNEE = 0.3
# The standard deviation of the normal prior on each class's offset.
_OFFSET_SCALE = 1.0
# Among fewer samples one odd one would set the offsets, so their prior narrows.
_SAMPLES_FOR_OFFSETS = 30
# From this many samples on, the members' proportions are theirs to set.
_SAMPLES_FOR_STACKING = 800


def damped(scores: np.ndarray, knee: float | np.ndarray) -> np.ndarray:
    """Return each class's distance behind the best, negative, and growing only logarithmically beyond `knee`.

    A high count under a low mean costs in proportion to the count, and a zero under a high mean only its logarithm.
    Undamped, the first kind of sample would set a temperature that erases the evidence of the second.
    """
    return knee * np.arcsinh((scores - scores.max(axis=-1, keepdims=True)) / knee)


def choose_knees(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a knee for each setting, from its held-out scores of the class whose calls are the narrowest."""
    leads = np.ptp(np.partition(scores, -2, axis=2)[:, :, -2:], axis=2)
    return (
        _KNEE * np.min([np.median(leads[:, labels == label], axis=1) for label in np.unique(labels)], axis=0)
        + _ROUNDING
    )


@dataclass(frozen=True, eq=False)
class Calibration(Record, tag="calibration"):
    """Evidence is (damped(score) + design · `covariate_shift`) / `temperature` + `offsets`, without the prior."""

    temperature: float = 1.0
    offsets: np.ndarray | None = None
    knee: float | None = None
    #: Design columns x classes.
    covariate_shift: np.ndarray | None = None

    def damp(self, scores: np.ndarray) -> np.ndarray:
        """Return the scores, damped if there is a knee."""
        return scores if self.knee is None else damped(scores, self.knee)

    def scale(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores that are already damped and adjusted into evidence."""
        return scores / self.temperature + (0 if self.offsets is None else self.offsets)

    def __call__(self, scores: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Return the evidence for each class, samples x classes."""
        return self.scale(self.damp(scores) + (0 if self.covariate_shift is None else design @ self.covariate_shift))

    def shares(self, parts: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Scale each gene's part in the scores, samples x genes x classes, to its part in the evidence."""
        if self.knee is not None:
            behind = scores - scores.max(axis=1, keepdims=True)
            stretch = np.divide(self.damp(scores), behind, out=np.ones_like(behind), where=behind != 0)
            parts = (parts - np.take_along_axis(parts, scores.argmax(axis=1)[:, None, None], 2)) * stretch[:, None]
        return parts / self.temperature


@kernel
def _smoothed_loss(
    factor: float,
    evidence: np.ndarray,
    log_prior: np.ndarray,
    labels: np.ndarray,
    doubt: np.ndarray,
    weights: np.ndarray,
    work: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Sum −(1 − doubt) log p − doubt log(1 − p) of each sample's own class, and write its derivatives by the logits.

    These are `factor` · `evidence` + `log_prior`. Arrays are classes x samples, so that the loops vectorise.
    """
    own, top, rivals, pull, total = work[0], work[1], work[2], work[3], 0.0
    for i in range(len(labels)):
        own[i], top[i], rivals[i] = factor * evidence[labels[i], i] + log_prior[labels[i], i], -1e300, 0.0
    for k in range(len(evidence)):
        for i in range(len(labels)):
            gradient[k, i] = -1e300 if labels[i] == k else factor * evidence[k, i] + log_prior[k, i]
            top[i] = max(top[i], gradient[k, i])
    for k in range(len(evidence)):
        for i in range(len(labels)):
            gradient[k, i] = exp(max(gradient[k, i] - top[i], -300.0))
            rivals[i] += gradient[k, i]
    for i in range(len(labels)):
        against = top[i] + log(rivals[i]) - own[i]
        surprise = max(against, 0.0) + log1p(exp(max(-abs(against), -100.0)))
        total += weights[i] * (surprise - doubt[i] * against)
        pull[i] = weights[i] * (exp(max(against - surprise, -300.0)) - doubt[i])
    for k in range(len(evidence)):
        for i in range(len(labels)):
            gradient[k, i] = -pull[i] if labels[i] == k else gradient[k, i] * pull[i] / rivals[i]
    return total


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Scores of samples that were held out, for every setting."""

    #: Settings x held-out samples x classes.
    scores: np.ndarray
    labels: np.ndarray
    #: Samples per class in the cohort, and the proportions at which to calibrate.
    class_sizes: np.ndarray
    shares: np.ndarray
    #: What is known without the counts: log `shares`, or per sample the log probabilities given its covariates.
    log_prior: np.ndarray
    #: How many genes each setting used, on average.
    n_selected: np.ndarray
    #: The classes whose scores are too good to set an offset by, since their only group was also trained on.
    flattered: np.ndarray | None = None

    @cached_property
    def weights(self) -> np.ndarray:
        """Sample weights that sum to 1 and give each class its share."""
        weights = self.shares / np.maximum(np.bincount(self.labels, minlength=len(self.shares)), 1)
        return weights[self.labels] / weights[self.labels].sum()

    @cached_property
    def doubt(self) -> np.ndarray:
        """Each sample's smoothed chance of being of some other class, so that few samples claim no certainty.

        This is Platt's (1999) smoothing under Jeffreys' prior. It does not say which other class: spread evenly over
        classes that are plainly wrong, it would flatten every probability.
        """
        return (0.5 / (self.class_sizes + 1))[self.labels]

    @property
    def n_independent(self) -> int:
        """How many samples the scores are of: repeats hold out the same ones again."""
        return min(int(self.class_sizes.sum()), len(self.labels))

    @cached_property
    def _prior_by_class(self) -> np.ndarray:
        return np.broadcast_to(self.log_prior, (len(self.labels), len(self.shares))).T.copy()

    def loss_by_class(
        self, evidence: np.ndarray, factor: float = 1.0, *, smoothed: bool = True
    ) -> tuple[float, np.ndarray]:
        """Return the mean log loss of `factor` · evidence, classes x samples, and its gradient by that product."""
        gradient, work = np.empty(evidence.shape), np.empty((4, len(self.labels)))
        samples = self._prior_by_class, self.labels, self.doubt if smoothed else 0 * self.doubt, self.weights
        return _smoothed_loss(factor, evidence, *samples, work, gradient), gradient

    def loss(self, evidence: np.ndarray, *, smoothed: bool = True) -> float:
        """Return the mean log loss of evidence, samples x classes."""
        return self.loss_by_class(evidence.T.copy(), smoothed=smoothed)[0]

    def error(self, evidence: np.ndarray) -> float:
        """Return the error rate of evidence."""
        return float(((evidence + self.log_prior).argmax(axis=1) != self.labels) @ self.weights)


def fit_slope(held_out: OutOfFold, scores: np.ndarray) -> float:
    """Return the factor on one setting's scores that minimises the smoothed loss."""
    scores = scores.T.copy()
    scores -= scores.sum(axis=0) / len(scores)
    spread = math.sqrt((scores**2 @ held_out.weights).sum() / len(scores))
    spread = spread if spread > _ROUNDING else 1.0

    @cache
    def gradient(log_slope: float) -> float:
        return float(np.vdot(held_out.loss_by_class(scores, math.exp(log_slope) / spread)[1], scores))

    low, high = np.log(_SLOPE_RANGE)
    # Most slopes are within a factor of e of 1, so the search starts there.
    for edges in ((-1.0, 1.5), (low, high)):
        if gradient(edges[0]) < 0 < gradient(edges[1]):
            return float(np.exp(brentq(gradient, *edges, xtol=1e-7)) / spread)
    return float(np.exp(low if gradient(low) >= 0 else high) / spread)


def fit_weights(
    held_out: OutOfFold, evidence: np.ndarray, expected: np.ndarray, *, with_offsets: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return a factor for each of some members' evidence, and an offset for each class, by the smoothed loss.

    The factors' sum has a standard normal prior around 1, and few samples keep their proportions near those `expected`.
    A rare class's mean is noisy, which lowers its score for every new sample, and the offsets undo that.
    """
    n_members, _, n_classes = evidence.shape
    n, flat = (
        held_out.n_independent,
        (evidence - evidence.mean(axis=2, keepdims=True)).swapaxes(1, 2).reshape(n_members, -1),
    )
    scale = with_offsets * _OFFSET_SCALE * min(1, n / _SAMPLES_FOR_OFFSETS) ** 2
    departure = (np.eye(n_members) - expected[:, None]) / min(1, n / _SAMPLES_FOR_STACKING)
    precision = block_diag(departure.T @ departure + 1, np.eye(n_classes))
    start = np.append(expected, np.zeros(n_classes))

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        combined = (parameters[:n_members] @ flat).reshape(n_classes, -1) + scale * parameters[n_members:, None]
        (loss, gradient), pull = held_out.loss_by_class(combined), precision @ (parameters - start)
        slopes = np.append(flat @ gradient.ravel(), scale * gradient.sum(axis=1))
        return n * loss + (parameters - start) @ pull / 2, n * slopes + pull

    bounds = [(share / 1000, None) for share in expected] + [(None, None)] * n_classes
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-14, "gtol": 1e-8})
    offsets = scale * best.x[n_members:]
    if held_out.flattered is not None and not held_out.flattered.all():
        offsets[held_out.flattered] = offsets[~held_out.flattered].mean()
    return best.x[:n_members], offsets
