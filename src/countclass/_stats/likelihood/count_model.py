"""Class means, dispersions and excess zeros, estimated together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from countclass._data import Cohort, kernel
from countclass._stats.dispersion.estimators import (
    DISPERSION_ESTIMATORS,
    empirical_bayes_dispersion,
    mle_dispersion,
    moment_dispersion,
    pearson_terms,
    scaled_squares,
)
from countclass._stats.likelihood.terms import excess_probability
from countclass._stats.zero_inflation.lost_depth import LostDepth
from countclass._stats.zero_inflation.zero_counts import ZeroCounts

_EM_ROUNDS = 12
_PRIOR_SAMPLES = 5
_GENES_PER_BIN = 200
# The floor keeps one zero from vetoing a class, and keeps log P(0) smooth enough in depth to interpolate.
_ZERO_INFLATION_RANGE = (1e-3, 0.95)
# Below this mean in every class a zero says almost nothing about excess zeros.
_INFORMATIVE_MEAN = 0.5


@dataclass(frozen=True, eq=False)
class CountModel:
    """What a cohort says about each gene. Excess zeros are left out of `number` and `exposure`."""

    #: Summed counts, classes x genes.
    totals: np.ndarray
    #: Samples, classes x genes.
    number: np.ndarray
    #: Summed size factors, classes x genes.
    exposure: np.ndarray
    dispersion: np.ndarray | None = None
    zero_inflation: np.ndarray | None = None

    @cached_property
    def mean(self) -> np.ndarray:
        """Each gene's mean at size factor 1, over all classes."""
        return self.totals.sum(axis=0) / self.exposure.sum(axis=0)

    def fold_changes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's mean over the overall mean, under a Gamma(1, 1) prior, and its expected count plus 1."""
        expected = self.mean * self.exposure + 1
        return (self.totals + 1) / expected, expected

    def lost_depth(self) -> LostDepth:
        """Return the model without its classes."""
        none = np.zeros(self.totals.shape[1])
        dispersion, zero_inflation = (none if part is None else part for part in (self.dispersion, self.zero_inflation))
        return LostDepth(self.mean, dispersion, zero_inflation)


def fit_count_model(
    cohort: Cohort, dispersion: str | np.ndarray | None, *, inflated: bool, n_jobs: int | None = 1
) -> CountModel:
    """Fit a cohort. `dispersion` names an estimator, gives the values, or is None for Poisson counts."""
    if isinstance(dispersion, str) and dispersion not in DISPERSION_ESTIMATORS:
        raise ValueError(f"dispersion is one of {', '.join(DISPERSION_ESTIMATORS)}, or numbers; got {dispersion!r}.")
    shape = cohort.class_totals.shape
    number, exposure = (np.broadcast_to(sums[:, None], shape) for sums in (cohort.class_sizes, cohort.class_exposure))
    model = CountModel(cohort.class_totals, number, exposure, None if isinstance(dispersion, str) else dispersion)
    if not inflated and not isinstance(dispersion, str):
        return model
    zeros = real_zeros = ZeroCounts.of(cohort)
    if inflated:
        mixture = _Mixture(cohort, zeros, model)
        model, real_zeros = mixture.fit(model, _EM_ROUNDS, update_dispersion=isinstance(dispersion, str))
    if not isinstance(dispersion, str):
        return model
    if dispersion == "moments":
        return replace(model, dispersion=moment_dispersion(cohort, model.number, model.exposure))
    if dispersion == "empirical_bayes":
        estimate = empirical_bayes_dispersion(cohort, real_zeros, n_jobs)
    else:
        estimate = mle_dispersion(cohort, real_zeros)
    model = replace(model, dispersion=estimate)
    return mixture.fit(model, _EM_ROUNDS // 3, update_dispersion=False)[0] if inflated else model


def fit_rough_mixture(cohort: Cohort, *, dispersed: bool) -> CountModel:
    """Fit excess zeros with moment dispersions or none."""
    plain = fit_count_model(cohort, None, inflated=False)
    return _Mixture(cohort, ZeroCounts.of(cohort), plain).fit(plain, _EM_ROUNDS, update_dispersion=dispersed)[0]


def fit_lost_depth(cohort: Cohort, *, dispersed: bool) -> LostDepth:
    """Fit excess zeros well enough to correct size factors."""
    return fit_rough_mixture(cohort, dispersed=dispersed).lost_depth()


class _Genes:
    """Some genes' plain sums and zeros, and the step of EM that takes the expected excess zeros out of them."""

    def __init__(self, plain: CountModel, squares: np.ndarray, zeros: ZeroCounts, genes: np.ndarray | slice) -> None:
        self.totals, self.squares, self.number, self.exposure = (
            np.ascontiguousarray(part if isinstance(genes, slice) else part.take(genes, axis=1), float)
            for part in (plain.totals, squares, plain.number, plain.exposure)
        )
        self.zeros = zeros if isinstance(genes, slice) else zeros.of_genes(genes)
        self.cell = self.zeros.cell

    def rough_dispersion(self, number: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        surplus, unit = pearson_terms(self.totals, self.squares, number, exposure)
        return np.maximum(surplus, 0) / np.maximum(unit, 1e-3)

    def expect(
        self, exposure: np.ndarray, dispersion: np.ndarray, zero_inflation: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return `number` and `exposure` without the expected excess zeros, and how many each entry has."""
        zeros, left = self.zeros, (self.number.copy(), self.exposure.copy())
        mean = (self.totals / exposure).ravel().take(self.cell) * zeros.size
        excess = zeros.number * excess_probability(mean, dispersion.take(zeros.gene), zero_inflation.take(zeros.gene))
        _take_out(self.cell, excess, zeros.size, left[0].ravel(), left[1].ravel())
        return *left, excess


@kernel
def _take_out(cell: np.ndarray, excess: np.ndarray, size: np.ndarray, number: np.ndarray, exposure: np.ndarray) -> None:
    for entry in range(len(cell)):
        number[np.uint64(cell[entry])] -= excess[entry]
        exposure[np.uint64(cell[entry])] -= excess[entry] * size[entry]


class _Mixture:
    """EM in which each zero counts by its probability of being a real count. It iterates on the informative genes."""

    def __init__(self, cohort: Cohort, zeros: ZeroCounts, plain: CountModel) -> None:
        self.n, self.plain, mean = cohort.n_samples, plain, plain.mean
        genes = np.flatnonzero((plain.totals / plain.exposure).max(axis=0) >= _INFORMATIVE_MEAN)
        # Genes of similar abundance lend each other strength.
        n_bins = int(np.clip(len(genes) // _GENES_PER_BIN, 1, 10))
        edges = np.sort(mean[genes])[(np.arange(1, n_bins) * (len(genes) - 1)) // n_bins]
        self.bin = (mean > edges[:, None]).sum(axis=0, dtype=np.int8)
        self.genes = genes[np.argsort(self.bin[genes], kind="stable")]
        self.bin_sizes = np.bincount(self.bin[genes], minlength=n_bins)
        self.all, self.informative = (
            _Genes(plain, scaled_squares(cohort), zeros, own) for own in (slice(None), self.genes)
        )

    def _pooled(self, values: np.ndarray) -> np.ndarray:
        """Return each bin's mean of values for the informative genes; 0 for a bin without any."""
        sums = np.add.reduceat(np.append(values, 0), np.cumsum(self.bin_sizes) - self.bin_sizes)
        return np.where(self.bin_sizes > 0, sums / np.maximum(self.bin_sizes, 1), 0)

    def fit(self, model: CountModel, rounds: int, *, update_dispersion: bool) -> tuple[CountModel, ZeroCounts]:
        """Improve a model; return it, and the zeros weighted by their probability of being real."""
        n, genes, own, n_genes = self.n, self.genes, self.informative, len(self.bin)
        dispersion = np.zeros(n_genes) if model.dispersion is None else model.dispersion
        spread, number, exposure = (
            part.take(genes, axis=-1).astype(float) for part in (dispersion, model.number, model.exposure)
        )
        inflation = np.full(len(genes), 0.05) if model.zero_inflation is None else model.zero_inflation[genes]
        kept = number.sum(axis=0)
        for _ in range(rounds):
            if update_dispersion:
                rough = own.rough_dispersion(number, exposure)
                usual_spread = self._pooled(np.minimum(rough, 10))
                spread = _with_prior(rough, kept, usual_spread.repeat(self.bin_sizes))
            number, exposure, _ = own.expect(exposure, spread, inflation)
            excess = 1 - (kept := number.sum(axis=0)) / n
            usual_excess = self._pooled(excess)
            inflation = _with_prior(excess, n, usual_excess.repeat(self.bin_sizes)).clip(*_ZERO_INFLATION_RANGE)
        # The other genes take their bin's usual values.
        zero_inflation = usual_excess.clip(*_ZERO_INFLATION_RANGE)[self.bin]
        all_exposure = np.array(model.exposure, order="C")
        zero_inflation[genes], all_exposure[:, genes] = inflation, exposure
        if update_dispersion:
            dispersion = _with_prior(self.all.rough_dispersion(model.number, model.exposure), n, usual_spread[self.bin])
            dispersion[genes] = spread
        number, exposure, excess = self.all.expect(all_exposure, dispersion, zero_inflation)
        model = CountModel(
            model.totals, number, exposure, dispersion if update_dispersion else model.dispersion, zero_inflation
        )
        return self._doubting_silence(model), replace(self.all.zeros, number=self.all.zeros.number - excess)

    def _doubting_silence(self, model: CountModel) -> CountModel:
        """Allow that a small class without any count of a gene only had excess zeros, which EM cannot find.

        Such a class gets the exposure at which its fold change is the posterior mean of "dropped" (1) and "off".
        """
        assert model.zero_inflation is not None
        genes = np.flatnonzero((model.totals == 0).any(axis=0) & model.totals.any(axis=0))
        exposure = model.exposure.copy()
        totals, own = model.totals[:, genes], exposure[:, genes]
        silent = totals == 0
        mean = totals.sum(axis=0) / (own * ~silent).sum(axis=0)
        off, dropped = 1 / (1 + mean * own), model.zero_inflation[genes] ** self.plain.number[:, :1]
        exposure[:, genes] *= np.where(silent, np.maximum(off**2 / (dropped + off**2), 1e-9), 1)
        return replace(model, exposure=exposure)


def _with_prior(own: np.ndarray, n_samples: np.ndarray | int, usual: np.ndarray) -> np.ndarray:
    return (n_samples * own + _PRIOR_SAMPLES * usual) / (n_samples + _PRIOR_SAMPLES)
