"""Finding lanes and copies of one library from their counts.

Two samples are replicates if they differ by no more than counting noise, in a cohort where others clearly differ by
more. The second condition keeps apart shallow cells and Poisson simulations, which all differ by noise alone.
"""

import numpy as np

from countclass._data import CountSource, Dense, grouped_sums, row_slices, single_threaded_blas
from countclass._diagnosis.grouping import linked

#: Every pair is compared, so larger cohorts are not searched.
MAX_SAMPLES = 5000
_N_GENES = 500
_N_PROBES = 32
#: A library has at most this many lanes, and a cohort at least this many libraries.
_MOST_LANES, _FEWEST_LIBRARIES = 16, 4
# Lanes of a deep library may differ by a little more than counting noise.
_LANE_VARIATION = 0.02
# So that a handful of genes can neither make a pair nor break it.
_MOST_PER_GENE = 16
#: How many times as much as replicates other samples must differ.
_CONTRAST = 3.0
_STANDARD_ERRORS = 5


def find_replicates(source: CountSource, labels: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return a code per sample, which technical replicates share. No sample may be empty."""
    n_samples = len(labels)
    if n_samples > MAX_SAMPLES or (genes := _telling_genes(source, labels, n_jobs)) is None:
        return np.arange(n_samples)
    counts = source.subset(columns=genes).load_dense_rows(np.arange(n_samples), n_jobs).array.astype(float)
    first, second, stranger = _close_pairs(counts, labels)
    is_replicate = np.zeros(len(first), bool)
    for part in row_slices(len(first), counts.shape[1]):
        pair = first[part], second[part]
        own, n_genes = _variation(counts[pair[0]], counts[pair[1]])
        usual = np.minimum(*(_variation(counts[one], counts[stranger[one]])[0] for one in pair))
        noise_limit = 1 + _STANDARD_ERRORS * np.sqrt(2 / n_genes)
        # With few genes to go by, some of the many pairs are close by luck, so the others must be farther.
        is_replicate[part] = (own <= noise_limit) & (
            usual >= np.maximum(_CONTRAST, noise_limit**2) * np.maximum(own, 1)
        )
    return linked(first[is_replicate], second[is_replicate], n_samples)


def _telling_genes(source: CountSource, labels: np.ndarray, n_jobs: int | None) -> np.ndarray | None:
    """Return the best-measured genes, or None if a few pairs within classes differ by little more than noise."""
    order, sizes = source.survey(n_jobs).order(labels), np.bincount(labels)
    places = np.unique(np.linspace(0, len(order) - 1, _N_PROBES).astype(int))
    size, start = sizes[labels[order[places]]], (np.cumsum(sizes) - sizes)[labels[order[places]]]
    partners = start + (places - start + np.maximum(size // 3, 1)) % size
    rows, position = np.unique(order[np.concatenate([places, partners])], return_inverse=True)
    probes = source.load_dense_rows(rows, n_jobs).array
    logs = grouped_sums(Dense.of(np.log1p(probes)), np.zeros(len(rows), int), 1)[0].round(9)
    genes = np.flatnonzero(logs >= np.sort(logs)[-_N_GENES:][0])
    genes = np.sort(genes[np.argsort(-logs[genes], kind="stable")[:_N_GENES]])
    variation = _variation(*np.split(probes[:, genes][position].astype(float), 2))[0]
    return genes if np.quantile(variation, 0.75) >= _CONTRAST else None


def _close_pairs(counts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs worth a closer look, and for each sample the nearest that cannot be a lane of it.

    Square roots give all counts about the same noise, so one matrix product compares every pair.
    """
    totals = np.maximum(counts.sum(axis=1), 1)
    roots = np.sqrt(counts / totals[:, None])
    squares = (roots**2).sum(axis=1)
    stranger, pairs = np.arange(len(labels)), []
    for code in np.unique(labels):
        members = np.flatnonzero(labels == code)
        for part in row_slices(len(members), len(labels)):
            rows = members[part]
            with single_threaded_blas():
                distance = squares[rows, None] + squares - 2 * roots[rows] @ roots.T
            distance = np.maximum(distance, 0) / (1 / totals[rows, None] + 1 / totals)
            # Lanes make up neither most of their class nor much of the cohort.
            in_class = members[_nearest(distance[:, members], len(members) // 2)]
            overall, each = _nearest(distance, len(labels) // _FEWEST_LIBRARIES), np.arange(len(rows))
            stranger[rows] = np.where(distance[each, in_class] < distance[each, overall], in_class, overall)
            limit = distance[each, stranger[rows]] / 2
            own, other = np.nonzero(distance < limit[:, None])
            pairs.append(np.column_stack([rows[own], other]))
    first, second = np.concatenate(pairs).T
    is_mutual = np.isin(first * len(labels) + second, second * len(labels) + first) & (first < second)
    return first[is_mutual], second[is_mutual], stranger


def _nearest(distance: np.ndarray, most_lanes: int) -> np.ndarray:
    """Return, per row, the nearest column after as many as could be lanes of one library."""
    rank = min(most_lanes, _MOST_LANES)
    return np.argpartition(distance, rank, axis=1)[:, rank]


def _variation(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, per pair of rows, Pearson's χ² per gene against a random split of their sum; and the genes counted."""
    both = one + other
    share = (one.sum(axis=1, keepdims=True) + 0.5) / (both.sum(axis=1, keepdims=True) + 1)
    noise = both * share * (1 - share)
    variance = noise + 2 * (_LANE_VARIATION * noise) ** 2
    # A gene that one sample is too shallow to see says nothing about the pair.
    is_counted = noise >= 0.5
    terms = np.minimum((one - share * both) ** 2 / np.maximum(variance, 0.5), _MOST_PER_GENE)
    n_genes = np.maximum(is_counted.sum(axis=1), 1)
    return (terms * is_counted).sum(axis=1) / n_genes, n_genes
