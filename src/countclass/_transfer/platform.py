"""How differently a query was measured from its reference, and the model that allows for it."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from countclass._data import Block, CountSource, with_values
from countclass._training import Calls, FittedModel
from countclass._training.fitted_model import Elsewhere
from countclass._training.novelty import Novelty

#: The spread of log gene factors up to which a query is of the reference's study, and from which it is of another.
#: Donors of one study stay under the first, and two runs of one chemistry in different studies pass the second.
_SAME_STUDY, _OTHER_STUDY = 0.2, 0.4
_PSEUDOCOUNT = 5
_GENES_FOR_SPREAD = 300
_LARGEST_FACTOR = 10


class Profiles(NamedTuple):
    """Each class's mean counts, on the genes that both sides have."""

    #: Positions among the model's input genes.
    genes: np.ndarray
    #: Classes x genes.
    means: np.ndarray
    #: Each gene's weight in a cell's depth, which keeps a few dominant genes from deciding it.
    depth_weight: np.ndarray

    @classmethod
    def of(cls, model: FittedModel, present: np.ndarray) -> Self:
        """Read them from a model."""
        genes = np.flatnonzero(present & model.needed_genes)
        if isinstance(model.novelty, Novelty):
            means = model.per_input_gene(model.novelty.profiles.means.T)[genes].T
        else:
            means = np.nan_to_num(model.genes.mean[genes] * 2 ** model.genes.log_fold_change[genes].T) + 1e-6
        return cls(genes, means, 1 / (1 + means.mean(axis=0) / 5))

    def exposure(self, depth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return cells x classes, whose product with `means` is the counts that the calls lead one to expect."""
        return probabilities * depth[:, None] / (self.means @ self.depth_weight)


class Platform(NamedTuple):
    """A platform multiplies each gene by a factor of its own."""

    #: For each gene of the profiles: its counts over those expected of the cells' classes.
    factors: np.ndarray
    #: The standard deviation of their logs, beyond chance.
    spread: float

    @classmethod
    def measure(cls, counts: Block, probabilities: np.ndarray, profiles: Profiles, half: np.ndarray) -> Self:
        """Compare some cells with their classes. `half` marks every other one."""
        exposure, halves = profiles.exposure(counts @ profiles.depth_weight, probabilities), np.stack([half, ~half])
        observed, expected = halves @ counts, halves @ exposure @ profiles.means
        factors = (observed.sum(axis=0) + _PSEUDOCOUNT) / (expected.sum(axis=0) + _PSEUDOCOUNT)
        abundant = np.argsort(-expected.sum(axis=0), kind="stable")[:_GENES_FOR_SPREAD]
        one, other = np.log((observed[:, abundant] + 1) / (expected[:, abundant] + 1))
        # The halves share the platform but not their noise. Medians pass over the markers of an unseen type.
        variance = _robust_sd(one + other) ** 2 - _robust_sd(one - other) ** 2
        return cls(factors, float(np.sqrt(max(variance, 0)) / 2))

    @property
    def strength(self) -> float:
        """From 0, where the model holds as it was fitted, to 1, where the query has to speak for itself."""
        return float(np.interp(self.spread, (_SAME_STUDY, _OTHER_STUDY), (0, 1)))

    @property
    def correction(self) -> np.ndarray:
        """What counts are multiplied by. Wrong calls and unseen types are in the factors too, so half is undone."""
        return np.clip(self.factors, 1 / _LARGEST_FACTOR, _LARGEST_FACTOR) ** (-self.strength / 2)


def _robust_sd(values: np.ndarray) -> float:
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


@dataclass(frozen=True, eq=False)
class _EvenShares(Elsewhere):
    """Where the whole query is known to be shifted, no cell needs to show it, and both classifiers have a say."""

    strength: float = 1.0

    def share(self, shift: np.ndarray) -> np.ndarray:
        return (1 - self.strength) * super().share(shift) + self.strength * min(self.trust, 0.5)


def for_shifted_query(model: FittedModel, strength: float, *, keep_prior: bool) -> FittedModel:
    """Return the model for a query with this `Platform.strength`, to which its class mix matters that much less."""
    other = model.elsewhere
    if other is not None:
        other = _EvenShares(**{field.name: getattr(other, field.name) for field in fields(other)}, strength=strength)
    log_prior = model.log_prior if keep_prior else (1 - strength) * model.log_prior
    return replace(model, elsewhere=other, log_prior=log_prior - np.logaddexp.reduce(log_prior))


def classify(
    model: FittedModel, counts: Block, present: np.ndarray, design: np.ndarray, scale: np.ndarray, *, flag: bool = False
) -> Calls:
    """Classify a block of the model's input genes, with each gene multiplied by its `scale`."""
    source = CountSource(with_values(counts, counts.data * scale.take(counts.indices)))
    return model.classify(source.subset(columns=np.where(present, np.arange(len(present)), -1)), design, 1, flag=flag)
