"""Two ways in which a sample can differ from the training ones: in its kind, and in how it was measured."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from countclass._data import Counts, Record, column_at, dense_columns, kernel, layout, weighted_totals
from countclass._stats.factors import leading_directions
from countclass._stats.fastmath import log1p

_COMPONENTS = 30
_PROFILE_GENES = 300


@kernel
def _sum_surprise(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    best: np.ndarray,
    means: np.ndarray,
    scale: np.ndarray,
    settings: tuple[float, float],
    mean: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each row's summed surprise at counts above their means. `mean` is work space."""
    zero, shape, allowance = mean.dtype.type(0), mean.dtype.type(settings[0]), mean.dtype.type(settings[1])
    for row in range(len(best)):
        x, class_means, surprise = values[firsts[row] : lasts[row]], means[best[row]], 0.0
        for j in range(len(x)):
            mean[j] = scale[row] * class_means[column_at(columns, firsts[row], j)]
        for j in range(len(x)):
            # This form of the half deviance keeps its digits in single precision.
            above, damped = max(x[j] - mean[j], zero), shape / (x[j] + shape)
            deviance = x[j] * log1p(damped * above / mean[j]) - shape * log1p(above / (mean[j] + shape))
            surprise += max(deviance - allowance, zero)
        out[row] = surprise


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
        return cls(
            means, 1 / (1 + mean / 5), highest >= np.partition(highest, cut := -min(_PROFILE_GENES, len(highest)))[cut]
        )

    def log_shares(self, known: np.ndarray) -> np.ndarray:
        """Return weights for the genes' counts by which to find the likeliest of some classes, as a multinomial."""
        weight, means = self.depth_weight, self.means[known]
        return weight * np.log(means / (means @ weight)[:, None])

    def misfit(self, counts: Counts, present: np.ndarray, best: np.ndarray) -> np.ndarray:
        """Return two logs per sample: of its surprise at high counts, and of its Hellinger distance from its class."""
        weight, surprise = self.depth_weight * present, np.empty(len(best))
        scale = weighted_totals(counts, weight) / (self.means @ weight)[best] + 1e-10
        rows, model = layout(counts), (self.means, scale, (self.shape, self.allowance))
        _sum_surprise(*rows, best, *model, np.empty(len(weight), rows.values.dtype), surprise)
        genes = np.flatnonzero(self.abundant & present)
        own, means = dense_columns(counts, genes), self.means[:, genes]
        likeness = np.vecdot(np.sqrt(own), np.sqrt(means)[best]) / np.sqrt(
            own.sum(axis=1) * means.sum(axis=1)[best] + 1e-300
        )
        return np.column_stack([np.log1p(surprise), np.log(np.maximum(1 - likeness, 0) + 1e-6)])


@dataclass(frozen=True, eq=False)
class Subspace(Record, tag="subspace"):
    """The principal components of abundant genes. Another platform or tissue moves each gene on its own, off them."""

    genes: np.ndarray
    centre: np.ndarray
    #: Genes x components.
    directions: np.ndarray
    #: The typical size of each gene's residual.
    residual: np.ndarray

    @staticmethod
    def logs(counts: Counts, size: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Return the values that the components are of."""
        return np.log1p(dense_columns(counts, genes) / size[:, None])

    @classmethod
    def fit(cls, logs: np.ndarray, genes: np.ndarray) -> Self:
        """Learn the components from samples x these genes."""
        centre = logs.mean(axis=0)
        values = logs - centre
        directions = leading_directions(values, min(_COMPONENTS, len(genes) // 3))
        residual = (values - values @ directions @ directions.T).std(axis=0)
        return cls(genes, centre, directions, residual + np.median(residual) / 2 + 1e-6)

    def covers(self, present: np.ndarray) -> bool:
        """Tell whether enough of the genes are `present` to leave a residual."""
        return bool(present[self.genes].sum() >= 2 * self.directions.shape[1])

    def distance(self, logs: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Return the log mean squared residual of each sample."""
        kept = present[self.genes]
        values, directions = (logs - self.centre)[:, kept], self.directions[kept]
        inverse = directions if kept.all() else np.linalg.pinv(directions).T
        residuals = (values - values @ inverse @ directions.T) / self.residual[kept]
        return np.log(np.einsum("ij,ij->i", residuals, residuals) / max(kept.sum() - directions.shape[1], 1) + 1e-9)
