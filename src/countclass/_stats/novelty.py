"""How unlike every training class a sample is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from countclass._stats.cohort import Batch, Cohort
from countclass._stats.record import Record


@dataclass(frozen=True, eq=False)
class Novelty(Record):
    """Placeholder."""

    @classmethod
    def fit(cls, cohort: Cohort, fold_of: np.ndarray) -> Self:
        return cls()

    def is_unlike(self, batch: Batch, best: np.ndarray) -> np.ndarray:
        return np.zeros(batch.n_samples, bool)
