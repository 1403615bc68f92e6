"""Samples as they would be had fewer reads been taken, or another platform been used."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from countclass._data import Block, Counts, Dense, Record, column_at, kernel, layout, scalar, take_rows
from countclass._stats.fastmath import exp, log

# Above this expected count, a binomial is close enough to a normal distribution.
_LARGE_MEAN = 8.0
# A sample may be this many times as deep as nearly all training samples before it is thinned.
_LEEWAY = 1.5
_COPIES = 8
# Values that are thinned at a time, and that search for their quantiles together.
_STRETCH, _WALKERS = 520, 64
# Normal quantiles at evenly spaced levels, which spare the kernel its logarithms.
_BELL = ndtri((np.arange(256) + 0.5) / 256)


@scalar
def _hash(gene: int, seed: int) -> np.uint64:
    bits = (np.uint64(gene) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(seed) * np.uint64(0xD1B54A32D192ED03)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _small_quantiles(n: int, x: np.ndarray, share: np.ndarray, level: np.ndarray, work: np.ndarray) -> None:
    """Write the first `n` binomial quantiles to `work[0]`. All walk up their distributions in step, to vectorise."""
    count, mass, odds = work[0], work[1], work[2]
    for j in range(n):
        count[j], mass[j], odds[j] = 0.0, exp(x[j] * log(1.0 - share[j])), share[j] / (1 - share[j])
    for start in range(0, n, _WALKERS):
        step, walking = 0.0, 1
        while walking:
            walking, inverse = 0, 1 / (step + 1)
            for j in range(np.uint64(start), np.uint64(min(start + _WALKERS, n))):
                level[j] -= mass[j]
                is_above = (level[j] > 0) & (step < x[j]) & (mass[j] > 0)
                count[j] += is_above
                walking += is_above
                mass[j] *= (x[j] - step) * inverse * odds[j]
            step += 1


@kernel
def _thin(
    values: np.ndarray,
    columns: Any,
    firsts: np.ndarray,
    lasts: np.ndarray,
    keys: np.ndarray,
    kept: np.ndarray,
    seeds: np.ndarray,
    turns: np.ndarray,
    factors: np.ndarray,
    bell: np.ndarray,
    places: np.ndarray,
    work: np.ndarray,
) -> None:
    """Replace each count by a binomial quantile, at a level set by its gene's key, its row's seed and turn."""
    x, share, level, drawn = work[0], work[1], work[2], work[3]
    for row in range(len(kept)):
        seed, turn, of_row = seeds[row], turns[row], kept[row]
        for first in range(firsts[row], lasts[row] if of_row < 1 else 0, len(places)):
            own, own_keys = values[first : min(first + len(places), lasts[row])], keys[first - firsts[row] :]
            for j in range(len(own)):
                places[j] = _hash(own_keys[j] if columns is None else keys[column_at(columns, first, j)], seed)
            for j in range(len(own)):
                turned = np.int64(places[j] >> np.uint64(12)) * 2.0**-52 + turn
                level[j] = turned - np.floor(turned)
            share[:] = min(of_row, 1 - 1e-9)
            for j in range(len(own) if factors[0] != 1 else 0):
                share[j] = min(of_row * factors[places[j] & np.uint64(255)], 1 - 1e-9)
            for j in range(len(own)):
                drawn[j], x[j] = bell[np.uint32(np.int32(level[j] * 256))], own[j]
            for j in range(len(own)):
                mean = x[j] * share[j]
                normal = min(max(np.floor(mean + np.sqrt(mean * (1 - share[j])) * drawn[j] + 0.5), 0.0), x[j])
                small = (1.0 if level[j] > 1 - share[j] else 0.0) if x[j] == 1 else 0.0 - x[j]
                own[j] = normal if mean > _LARGE_MEAN else small
            n = 0
            for j in range(len(own)):  # the negative ones are left to do
                places[np.uint64(n)] = j
                n += own[j] < 0
            for j in range(n):
                x[j], share[j], level[j] = x[places[j]], share[places[j]], level[places[j]]
            _small_quantiles(n, x, share, level, work[3:])
            for j in range(n):
                own[places[j]] = drawn[j]


def _thinned(
    counts: Counts, keys: np.ndarray, kept: np.ndarray, seeds: np.ndarray, turns: np.ndarray, spread: float
) -> Counts:
    """Thin counts in place."""
    work = np.empty(_STRETCH, np.uint64), np.empty((6, _STRETCH))
    _thin(*layout(counts), keys, kept, seeds, turns, np.exp(spread * _BELL), _BELL, *work)
    if not isinstance(counts, Dense):
        counts.eliminate_zeros()
    return counts


def gene_keys(totals: np.ndarray) -> np.ndarray:
    """Return numbers to seed each gene's draws with, from anything per gene that does not follow the genes' order."""
    keys, positions = np.empty(len(totals), np.int64), np.arange(len(totals))
    # Each gene's rank. Its position rides in the low bits, which spares a stable sort.
    keys[np.sort(totals.astype(np.float32).view(np.int32).astype(np.int64) << 32 | positions) & 0xFFFFFFFF] = positions
    return keys


def thin(counts: Counts, keys: np.ndarray, kept: np.ndarray, rng: np.random.Generator, spread: float = 0.0) -> Counts:
    """Keep each read with its row's probability, times a random factor per gene whose log has this `spread`."""
    copy = Dense.of(counts.array[counts.rows]) if isinstance(counts, Dense) else counts.copy()
    return _thinned(copy, keys, kept, rng.integers(2**62, size=len(kept)), np.zeros(len(kept)), spread)


@dataclass(frozen=True, eq=False)
class DepthLimit(Record, tag="depth_limit"):
    """Stands in for a sample that is deeper than training by copies of it at the training depths.

    Zeros and low counts are part of what a model learns, and a deeper sample lacks them. Between them the copies take
    evenly spaced quantiles of each count, so that their mean is close to that over all ways to thin.
    """

    #: The size factor above which a sample is thinned, and the one that each copy is thinned to.
    deepest: float
    depths: np.ndarray
    keys: np.ndarray

    @classmethod
    def fit(cls, size: np.ndarray, labels: np.ndarray, keys: np.ndarray) -> Self:
        """Learn from the training samples' size factors. The copies span the depths of all classes, favouring none."""
        levels = (np.arange(_COPIES) + 0.5) / _COPIES
        depths = np.quantile(size, levels, weights=1 / np.bincount(labels)[labels], method="inverted_cdf")
        return cls(_LEEWAY * float(np.quantile(size, 0.99, method="higher")), depths, keys)

    @property
    def n_copies(self) -> int:
        return len(self.depths)

    def is_deep(self, size: np.ndarray) -> np.ndarray:
        """Tell which samples need thinning, from their size factors."""
        return size > self.deepest

    def copies(self, counts: Block, size: np.ndarray) -> Block:
        """Return `n_copies` rows for each sample."""
        owner, turn = np.divmod(np.arange(len(size) * self.n_copies), self.n_copies)
        kept, seeds = self.depths[turn] / size[owner], np.zeros(len(owner), int)
        return _thinned(take_rows(counts, owner), self.keys, kept, seeds, turn / self.n_copies, 0.0)
