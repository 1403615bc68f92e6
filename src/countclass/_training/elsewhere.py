"""The classifier for samples from another platform or laboratory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from countclass._data import Cohort, Population, Record
from countclass._training.calibration import Calibration, OutOfFold
from countclass._training.method import Method, Rule
from countclass._training.tuning_run import HeldOut
from countclass._training.weighing import Tuning, blend, within_member

# The share of the best setting's gain over the prior from which trust starts, and at which it is whole.
_TRUST = (0.5, 0.9)


@dataclass(frozen=True, eq=False)
class Elsewhere(Record, tag="elsewhere"):
    """A second classifier, which takes over as a sample shows signs of having been measured in another way."""

    rule: Rule
    calibration: Calibration
    tuning: Tuning
    #: Whether the prior is only the cohort's class mix, which says nothing about another laboratory's.
    drops_prior: bool
    #: The most that it takes over.
    trust: float
    #: The `Novelty.shift` at which it starts to take over, and at which it has.
    ramp: Sequence[float] = (1.0, 2.5)

    @classmethod
    def fit(
        cls,
        method: Method,
        home: Tuning,
        held_out: list[HeldOut],
        cohort: Cohort,
        population: Population,
        *,
        drops_prior: bool,
    ) -> Self | None:
        """Weigh and calibrate the settings that travel, on held-out samples made to look like another platform's."""
        travelling = method.for_other_platforms(home.settings)
        if travelling is None or not (trust := _trust(travelling[1], home, held_out[0].out_of_fold)):
            return None
        (method, own), away = travelling, held_out[1]
        tuning = Tuning.of(list(compress(home.settings, own)), away.out_of_fold)
        weights = within_member(tuning, own[own], away.out_of_fold.n_independent)
        # Offsets would fit the made-up platform, not a real one.
        weighing = blend(tuning, away.out_of_fold, weights[None], np.ones(1), with_offsets=False)
        # A platform's factors outweigh the noise that more samples would remove.
        rule = method.fit(cohort, weighing.tuning, population.take(np.zeros(0, int))).rule
        return cls(rule, away.calibration(rule, weighing, cohort), weighing.tuning, drops_prior, trust)

    def share(self, shift: np.ndarray) -> np.ndarray:
        """Return its share in each sample's call. Without the genes that show a shift, one is assumed."""
        return self.trust * np.nan_to_num(np.interp(shift, self.ramp, (0, 1)), nan=1)


def _trust(own: np.ndarray, tuning: Tuning, held_out: OutOfFold) -> float:
    """Return how far some settings may take over, by how well they do at home.

    Where they cannot tell the classes apart at home, they will not do so elsewhere.
    """
    gain = held_out.loss(0 * held_out.scores[0], smoothed=False) - tuning.log_loss
    return float(np.interp(gain[own].max() / max(gain.max(), 1e-12), _TRUST, (0, 1)))
