"""Weighing settings by their held-out scores: picking one, or blending members."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from countclass._data import Record
from countclass._training.calibration import Calibration, OutOfFold, fit_slope, fit_weights
from countclass._training.search import Setting

# Weights are posterior probabilities, flattened beyond this many samples to keep near-equals in.
_MOST_SAMPLES = 40
_SMALLEST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Tuning(Record, tag="tuning"):
    """The settings tried, sparsest first, and what became of them."""

    settings: list[Setting]
    #: Out-of-fold figures per setting, after calibration; NaN where nothing had to be tuned.
    log_loss: np.ndarray
    error: np.ndarray
    n_selected: np.ndarray
    #: Each setting's inverse temperature.
    slopes: np.ndarray
    #: Each setting's share in the final model. Most methods give one setting everything.
    weights: np.ndarray

    @classmethod
    def untried(cls, setting: Setting) -> Self:
        """Record a setting that needed neither tuning nor calibration."""
        unknown = np.full(1, np.nan)
        return cls([setting], unknown, unknown, unknown, np.ones(1), np.ones(1))

    @classmethod
    def of(cls, settings: list[Setting], held_out: OutOfFold) -> Self:
        """Calibrate each setting on its own, and give all weight to the first with the lowest log loss."""
        slopes = np.array([fit_slope(held_out, scores) for scores in held_out.scores])
        evidence = slopes[:, None, None] * held_out.scores
        loss = np.array([held_out.loss(own, smoothed=False) for own in evidence])
        # A setting without genes would give every sample the same call.
        eligible = np.where(held_out.n_selected > 0, loss, loss + 1e3)
        weights = np.zeros(len(settings))
        weights[np.argmax(eligible <= eligible.min() + 1e-9)] = 1
        return cls(settings, loss, np.array(list(map(held_out.error, evidence))), held_out.n_selected, slopes, weights)

    @property
    def best(self) -> Setting:
        """The setting with the most weight, or failing that the lowest log loss."""
        return self.settings[np.lexsort((self.log_loss, -self.weights))[0]]

    def among(self, chosen: np.ndarray) -> Self:
        """Return some of the settings, by a mask."""
        names = ("log_loss", "error", "n_selected", "slopes", "weights")
        return replace(
            self, settings=list(compress(self.settings, chosen)), **{n: getattr(self, n)[chosen] for n in names}
        )


@dataclass(frozen=True, eq=False)
class Weighing:
    """The outcome of tuning."""

    tuning: Tuning
    calibration: Calibration
    #: What each setting's scores are multiplied by in the final rule's.
    factors: np.ndarray

    def evidence(self, held_out: OutOfFold) -> np.ndarray:
        """Return what the final model would have made of the held-out samples."""
        return self.calibration.scale(np.tensordot(self.factors, held_out.scores, 1))


@dataclass(frozen=True, eq=False)
class HeldOutEvidence(Record, tag="held_out_evidence"):
    """What held-out samples of each class looked like to the model, for comparison with those of another site."""

    #: True classes x classes: the mean and variance of the evidence, centred over classes. NaN if none was held out.
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, weighing: Weighing, held_out: OutOfFold) -> Self:
        """Summarise the calibrated scores."""
        evidence = weighing.evidence(held_out)
        by_class = pd.DataFrame(evidence - evidence.mean(axis=1, keepdims=True)).groupby(held_out.labels)
        return cls(
            *(part.reindex(range(evidence.shape[1])).to_numpy() for part in (by_class.mean(), by_class.var(ddof=0)))
        )


def pick_one(settings: list[Setting], held_out: OutOfFold) -> Weighing:
    """Choose the best setting, and calibrate it."""
    # Offsets will move the boundary, so settings are compared with it halfway between the classes.
    classes = np.unique(held_out.labels)
    middle = np.mean([held_out.scores[:, held_out.labels == label].mean(axis=1) for label in classes], axis=0)
    tuning = Tuning.of(settings, replace(held_out, scores=held_out.scores - middle[:, None]))
    scores = held_out.scores[tuning.weights.argmax()]
    slope = fit_slope(held_out, scores)
    factor, offsets = fit_weights(held_out, slope * scores[None], np.ones(1))
    return Weighing(tuning, Calibration(float(1 / (factor[0] * slope)), offsets), tuning.weights)


def within_member(tuning: Tuning, own: np.ndarray, n_samples: int) -> np.ndarray:
    """Return weights for the settings that are one member's `own`, by their log loss."""
    return _without_the_small(softmax(np.where(own, -min(n_samples, _MOST_SAMPLES) * tuning.log_loss, -np.inf)))


def blend(
    tuning: Tuning, held_out: OutOfFold, members: np.ndarray, prior: np.ndarray, *, with_offsets: bool = True
) -> Weighing:
    """Weigh members, each given as weights over the settings, starting from their `prior` and their log loss."""
    expected = softmax(np.log(prior) - min(held_out.n_independent, _MOST_SAMPLES) * members @ tuning.log_loss)
    evidence = np.tensordot(members * tuning.slopes, held_out.scores, 1)
    factors, offsets = fit_weights(held_out, evidence, expected, with_offsets=with_offsets)
    weights = _without_the_small(factors / factors.sum()) @ members
    calibration = Calibration(float(1 / factors.sum()), offsets)
    return Weighing(replace(tuning, weights=weights), calibration, weights * tuning.slopes)


def _without_the_small(weights: np.ndarray) -> np.ndarray:
    """Drop what would cost time and hardly count."""
    weights = weights * (weights >= np.minimum(_SMALLEST_WEIGHT, weights.max(axis=-1, keepdims=True) / 2))
    return weights / weights.sum(axis=-1, keepdims=True)
