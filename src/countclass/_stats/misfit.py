"""Two ways in which a sample can differ from the training ones: in its kind, and in how it was measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from countclass._data import Counts, Record, column_at, dense_columns, kernel, layout
from countclass._stats.factors import leading_directions
from countclass._stats.fastmath import log1p

_COMPONENTS = 30
_PROFILE_GENES = 300


@kernel
def _sum_misfit(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    best: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    class_depth: np.ndarray,
    settings: tuple[float, float],
    mean: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each row's summed surprise at counts above their means, Σ √(count · mean) and Σ count.

    The rows of `weights` are for a sample's depth, and for the last two sums. `mean` is work space.
    """
    zero, shape, allowance = np.float32(0), np.float32(settings[0]), np.float32(settings[1])
    for row in range(len(best)):
        x, class_means = values[firsts[row] : lasts[row]], means[best[row]]
        depth = overlap = total = surprise = np.float64(0)
        for j in range(len(x)):
            gene, count = column_at(columns, firsts[row], j), np.float32(x[j])
            mean[j], compared = class_means[gene], count * weights[1, gene]
            depth += count * weights[0, gene]
            overlap += np.sqrt(compared * mean[j])
            total += compared
        scale = np.float32(depth / class_depth[best[row]] + 1e-10)
        for j in range(len(x)):
            count, expected = np.float32(x[j]), scale * mean[j]
            above = max(count - expected, zero)
            # This form of the half deviance keeps its digits in single precision.
            gained = count * log1p(shape * above / ((count + shape) * expected))
            surprise += max(gained - shape * log1p(above / (expected + shape)) - allowance, zero)
        out[0, row], out[1, row], out[2, row] = surprise, overlap, total


@dataclass(frozen=True, eq=False)
class ClassProfiles(Record, tag="class_profiles"):
    """Each class's mean counts. A sample of another kind has genes that its class lacks, and lacks some that it has."""

    #: Classes x genes.
    means: np.ndarray
    #: Each gene's weight in a sample's depth, which keeps a few dominant genes from deciding it.
    depth_weight: np.ndarray
    #: The genes whose proportions are compared: those that are abundant in some class.
    abundant: np.ndarray
    #: One over the dispersion, for all genes: a gene that training found noisy must not hide a foreign sample.
    shape: float = 20.0
    #: The half deviance that any gene may have by chance.
    allowance: float = 2.0

    @classmethod
    def of(cls, totals: np.ndarray, exposure: np.ndarray) -> Self:
        """Make profiles from summed counts, classes x genes, and each class's summed size factors."""
        mean = totals.sum(axis=0) / exposure.sum()
        means = (totals + 0.5) / np.maximum(exposure, 1e-9)[:, None]
        highest = means[exposure > 0].max(axis=0)
        cut = -min(_PROFILE_GENES, len(highest))
        return cls(means, 1 / (1 + mean / 5), highest >= np.partition(highest, cut)[cut])

    @cached_property
    def _single_means(self) -> np.ndarray:
        return self.means.astype(np.float32)

    def log_shares(self, known: np.ndarray) -> np.ndarray:
        """Return weights for the genes' counts by which to find the likeliest of some classes, as a multinomial."""
        weight, means = self.depth_weight, self.means[known]
        return weight * np.log(means / (means @ weight)[:, None])

    def misfit(self, counts: Counts, present: np.ndarray, best: np.ndarray) -> np.ndarray:
        """Return two logs per sample: of its surprise at high counts, and of its Hellinger distance from its class."""
        weights, sums = np.stack([self.depth_weight, self.abundant]) * present, np.empty((3, len(best)))
        (class_depth, class_total), work = weights @ self.means.T, np.empty(len(present), np.float32)
        model = self._single_means, weights.astype(np.float32), class_depth, (self.shape, self.allowance)
        _sum_misfit(*layout(counts), best, *model, work, sums)
        surprise, likeness = sums[0], sums[1] / np.sqrt(sums[2] * class_total[best] + 1e-300)
        return np.column_stack([np.log1p(surprise), np.log(np.maximum(1 - likeness, 0) + 1e-6)])


@kernel
def _centred_logs(counts: np.ndarray, size: np.ndarray, centre: np.ndarray) -> None:
    for row in range(len(size)):
        own, inverse_size = counts[row], 1 / size[row]
        for j in range(len(own)):
            own[j] = log1p(np.float32(own[j] * inverse_size)) - centre[j]


@dataclass(frozen=True, eq=False)
class Subspace(Record, tag="subspace"):
    """The principal components of abundant genes. Another platform or tissue moves each gene on its own, off them."""

    genes: np.ndarray
    centre: np.ndarray
    #: Genes x components.
    directions: np.ndarray
    #: The typical size of each gene's residual.
    residual: np.ndarray

    @classmethod
    def fit(cls, logs: np.ndarray, genes: np.ndarray) -> Self:
        """Learn the components from log(1 + count / size factor), samples x these genes."""
        centre = logs.mean(axis=0)
        values = logs - centre
        directions = leading_directions(values, min(_COMPONENTS, len(genes) // 3))
        residual = (values - values @ directions @ directions.T).std(axis=0)
        return cls(genes, centre, directions, residual + np.median(residual) / 2 + 1e-6)

    def covers(self, present: np.ndarray) -> bool:
        """Tell whether enough of the genes are `present` to leave a residual."""
        return bool(present[self.genes].sum() >= 2 * self.directions.shape[1])

    def distance(self, counts: Counts, size: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Return the log mean squared residual of each sample."""
        kept, logs = present[self.genes], dense_columns(counts, self.genes)
        directions, weight = self.directions * kept[:, None], kept / self.residual**2
        inverse = directions if kept.all() else np.linalg.pinv(directions).T
        _centred_logs(logs, size, self.centre)
        logs -= logs @ inverse @ directions.T
        return np.log(np.square(logs, out=logs) @ weight / max(kept.sum() - directions.shape[1], 1) + 1e-9)
