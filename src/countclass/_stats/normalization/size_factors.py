"""Size factors whose reference is frozen from the training samples."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from countclass._data import (
    Block,
    Counts,
    CountSource,
    Record,
    Survey,
    add_up,
    as_block,
    column_at,
    kernel,
    layout,
    row_sums,
    take_columns,
    weighted_totals,
)
from countclass._stats.fastmath import log
from countclass._stats.zero_inflation.lost_depth import LostDepth

NORMALIZATIONS = ("auto", "total", "median_ratio", "poscounts", "quantile", "tmm")

#: What an empty sample gets instead of 0, so that logarithms and ratios stay finite.
SMALLEST_SIZE = 1e-10

_WELL_MEASURED_COUNT = 10
_WELL_MEASURED_SHARE = 0.15
_MAX_REFERENCE_GENES = 2000
_MIN_REFERENCE_GENES = 20


@dataclass(frozen=True, eq=False)
class Normalizer(Record, tag="normalizer"):
    """Computes a sample's size factor from that sample alone."""

    #: A name in `NORMALIZATIONS`; `auto` is resolved to `total` or to `poscounts` on well-measured genes.
    method: str
    #: The pooled training profile: mean counts per gene.
    profile: np.ndarray
    #: Per gene: a weight for `total`, else the count to compare with. Genes with 0 are not used.
    reference: np.ndarray
    #: The training mean of the raw factors.
    scale: float = 1.0
    #: Corrects `total` for counts lost to excess zeros.
    lost_depth: LostDepth | None = None

    def __call__(self, counts: Counts, present: np.ndarray | None = None) -> np.ndarray:
        """Return size factors with a training mean of 1, from the genes that are `present`."""
        present = np.ones(len(self.profile), bool) if present is None else present
        factors = self._raw(counts, present)
        if not present.all():
            factors *= self._of_profile(np.ones_like(present)) / self._of_profile(present)
        if (unmeasured := factors == 0).any():
            # No reference gene was seen, so only the total is left to go by.
            typical = self._of_profile(np.ones_like(present))
            factors[unmeasured] = Survey.of(counts).totals[unmeasured] * typical / self.profile[present].sum()
        size = factors / self.scale
        if self.lost_depth is not None:
            size = self.lost_depth.correct(size, counts, self.reference * present)
        return np.maximum(size, SMALLEST_SIZE)

    def check_overlap(self, present: np.ndarray) -> None:
        """Raise if too few of the genes that it compares are `present`."""
        used = self.reference * self.profile > 0
        if (shared := (used & present).sum()) < min(_MIN_REFERENCE_GENES, used.sum() / 2):
            raise ValueError(
                f"Too much of the model is gone: only {shared} of the {used.sum()} genes that it normalises by "
                "are there. A model fitted with panel_size needs few genes."
            )

    def _of_profile(self, present: np.ndarray) -> float:
        factor = self._raw(sparse.csr_array((self.profile * present)[None]), present)[0]
        if factor == 0:
            raise ValueError("None of the genes that the model normalises by was measured.")
        return float(factor)

    def _raw(self, counts: Counts, present: np.ndarray) -> np.ndarray:
        reference = self.reference * present
        if self.method == "total":
            return Survey.of(counts).totals if (self.reference == 1).all() else weighted_totals(counts, reference)
        if self.method == "tmm":
            return _trimmed_mean_factors(as_block(counts), reference)
        used = np.flatnonzero(reference)
        if len(used) == 0:
            return np.zeros(counts.shape[0])
        ratios, lengths = _sorted_ratios(take_columns(counts, used), reference[used])
        zeros = len(used) - lengths
        if self.method == "quantile":
            return np.maximum(_between(*_neighbours(ratios, lengths, zeros, 0.75)), 1)
        if self.method == "poscounts":
            low, high, share = _neighbours(ratios, lengths, 0 * zeros, 0.5)
            return low ** (1 - share) * high**share
        return _between(*_neighbours(ratios, lengths, np.where(2 * zeros > len(used), 0, zeros), 0.5))


@kernel
def _pad_ratios(
    values: np.ndarray, columns: Any, firsts: np.ndarray, lasts: np.ndarray, reference: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        x, own = values[firsts[row] : lasts[row]], out[row]
        for j in range(len(x)):
            own[j] = x[j] / reference[column_at(columns, firsts[row], j)] if x[j] > 0 else np.inf
        for j in range(len(x), len(own)):
            own[j] = np.inf


def _sorted_ratios(counts: Counts, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's non-zeros over their references, ascending and padded; and how many it has."""
    rows = layout(counts)
    ratios = np.empty((counts.shape[0], (rows.lasts - rows.firsts).max(initial=0) + 1))
    _pad_ratios(*rows, reference, ratios)
    ratios.sort(axis=1)
    return ratios, Survey.of(counts).detected


def _neighbours(ascending: np.ndarray, lengths: np.ndarray, zeros: np.ndarray, level: float) -> tuple[np.ndarray, ...]:
    """Return the values around a quantile of each row, after `zeros` leading zeros, and its share of the way."""
    position, rows = (lengths + zeros - 1) * level - zeros, np.arange(len(lengths))
    low, high = (
        np.where((rank < 0) | (lengths == 0), 0, ascending[rows, np.maximum(rank, 0).astype(int)])
        for rank in (np.floor(position), np.ceil(position))
    )
    return low, high, position - np.floor(position)


def _between(low: np.ndarray, high: np.ndarray, share: np.ndarray) -> np.ndarray:
    return low + (high - low) * share


def _trimmed_mean_factors(counts: Block, reference: np.ndarray) -> np.ndarray:
    """Return library sizes scaled by the trimmed mean of M-values (Robinson and Oshlack 2010)."""
    factors, reference_total = row_sums(counts), reference.sum()
    for row, total in enumerate(factors):
        entries = slice(counts.indptr[row], counts.indptr[row + 1])
        x, r = counts.data[entries], reference[counts.indices[entries]]
        x, r = x[r > 0], r[r > 0]
        log_ratio = np.log2((x / total) / (r / reference_total))
        abundance = (np.log2(x / total) + np.log2(r / reference_total)) / 2
        variance = (total - x) / (total * x) + (reference_total - r) / (reference_total * r)
        kept = variance > 0
        for values, trim in ((log_ratio, 0.3), (abundance, 0.05)):
            ranks, cut = rankdata(values), np.floor(len(x) * trim)
            kept &= (ranks >= cut + 1) & (ranks <= len(x) - cut)
        if kept.any():
            factors[row] *= 2 ** np.average(log_ratio[kept], weights=1 / variance[kept])
    return factors


class _GeneTotals(NamedTuple):
    n_samples: int
    total: np.ndarray
    detected: np.ndarray
    log_total: np.ndarray
    #: How many samples have an upper quartile of 0.
    mostly_zero: int


@kernel
def _add_gene_totals(
    values: np.ndarray, columns: Any, firsts: np.ndarray, lasts: np.ndarray, logs: np.ndarray, sums: np.ndarray
) -> None:
    """Sum counts, ones and log counts by gene. `logs` is work space."""
    total, detected, log_total = sums[0], sums[1], sums[2]
    for row in range(len(firsts)):
        x = values[firsts[row] : lasts[row]]
        for j in range(len(x)):
            logs[j] = log(np.float64(x[j]) if x[j] > 0 else 1.0)
        for j in range(len(x)):
            gene = column_at(columns, firsts[row], j)
            total[gene] += x[j]
            detected[gene] += x[j] > 0
            log_total[gene] += logs[j]


def _gene_totals(counts: Counts, _: slice | None = None) -> _GeneTotals:
    lengths, sums = Survey.of(counts).detected, np.zeros((3, counts.shape[1]))
    _add_gene_totals(*layout(counts), np.empty(counts.shape[1]), sums)
    mostly_zero = (lengths > 0) & (counts.shape[1] - lengths > np.ceil((counts.shape[1] - 1) * 0.75))
    return _GeneTotals(int((lengths > 0).sum()), sums[0], sums[1], sums[2], int(mostly_zero.sum()))


def _reference(method: str, totals: _GeneTotals) -> tuple[str, np.ndarray]:
    n, everything = totals.n_samples, np.ones(len(totals.total))
    if method == "auto":
        # A median resists a few dominant genes, but needs many genes counted well; otherwise totals are more precise.
        typical = np.exp(totals.log_total / np.maximum(totals.detected, 1))
        usable = (typical >= _WELL_MEASURED_COUNT) & (totals.detected >= n / 2)
        if usable.sum() < max(20, _WELL_MEASURED_SHARE * totals.detected.sum() / n):
            return "total", everything
        cutoff = np.sort(typical[usable])[-_MAX_REFERENCE_GENES:][0]
        return "poscounts", typical * (usable & (typical >= cutoff))
    if method == "quantile" and 2 * totals.mostly_zero >= n:
        raise ValueError(
            f'normalization="quantile" cannot normalise these counts: the 75th percentile is 0 in {totals.mostly_zero} '
            f'of {n} samples. Use "auto", "total" or "poscounts".'
        )
    if method == "median_ratio" and not (totals.detected == n).any():
        raise ValueError(
            'normalization="median_ratio" needs a gene with no zero count, and every gene has one. '
            'Use "poscounts" or "auto".'
        )
    if method in ("median_ratio", "poscounts"):
        return method, np.exp(totals.log_total / n) * (totals.detected >= (n if method == "median_ratio" else 1))
    return method, totals.total / n if method == "tmm" else everything


def fit_normalizer(
    counts: Counts | CountSource, method: str, *, tmm_reference: str = "pooled", n_jobs: int | None = 1
) -> tuple[Normalizer, np.ndarray]:
    """Learn a normalizer from the samples that are not empty; return it and every sample's size factor."""
    if method not in NORMALIZATIONS:
        raise ValueError(f"normalization is one of {', '.join(NORMALIZATIONS)}; got {method!r}.")
    if tmm_reference not in ("pooled", "sample"):
        raise ValueError(f'tmm_reference is "pooled" or "sample"; got {tmm_reference!r}.')
    parts = counts.map(_gene_totals, n_jobs) if isinstance(counts, CountSource) else [_gene_totals(counts)]
    totals = _GeneTotals(*add_up(parts))
    if totals.n_samples == 0:
        raise ValueError("Every sample is empty: there are no counts to learn from.")
    method, reference = _reference(method, totals)
    if method == "tmm" and tmm_reference == "sample":
        reference = _most_typical_sample(counts if isinstance(counts, CountSource) else CountSource(as_block(counts)))
    return rescaled(Normalizer(method, totals.total / totals.n_samples, reference), counts, n_jobs)


def rescaled(
    normalizer: Normalizer, counts: Counts | CountSource, n_jobs: int | None = 1
) -> tuple[Normalizer, np.ndarray]:
    """Scale a normalizer so that these samples' factors have mean 1; return it and the factors."""

    def factors(block: Counts, _: slice | None = None) -> np.ndarray:
        return normalizer(block) * (Survey.of(block).totals > 0)

    size = np.concatenate(list(counts.map(factors, n_jobs))) if isinstance(counts, CountSource) else factors(counts)
    mean = float(size[size > 0].mean())
    return replace(normalizer, scale=normalizer.scale * mean), np.maximum(size / mean, SMALLEST_SIZE)


def _most_typical_sample(source: CountSource) -> np.ndarray:
    """Return the counts of the sample whose upper quartile of proportions is nearest the mean, as edgeR chooses."""

    def upper_quartile(block: Block, _: slice) -> np.ndarray:
        ascending, lengths = _sorted_ratios(block, np.ones(block.shape[1]))
        quartile = _between(*_neighbours(ascending, lengths, block.shape[1] - lengths, 0.75))
        totals = row_sums(block)
        return quartile / np.where(totals > 0, totals, np.nan)

    quartiles = np.concatenate(list(source.map(upper_quartile)))
    chosen = np.nanargmin(np.abs(quartiles - np.nanmean(quartiles)))
    return source.subset(np.array([chosen])).load().toarray()[0]
