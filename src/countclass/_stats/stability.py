"""How reliably a gene stands out, judged on halves of the cohort that share no sample."""

import numpy as np
from scipy.special import fdtri

from countclass._data import Cohort, class_averages
from countclass._stats.count_scales import transformed
from countclass._stats.moments import ClassMoments


def selection_frequency(cohort: Cohort, genes: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Return, for some genes, the share of splits in which both halves find that the classes differ.

    `halves` is splits x samples. A half passes an F test at the level that √(0.8 G) of G genes without an effect would
    reach, which Meinshausen and Bühlmann (2010) propose for stability selection. A gene that tops the whole cohort by
    chance seldom does so twice over.
    """
    level = min(np.sqrt(0.8 / max(int(np.count_nonzero(cohort.detected)), 1)), 0.05)
    chosen = cohort.take_genes(genes, dense=True)
    values = transformed(chosen, dtype=np.float32)
    if cohort.design.shape[1]:
        values -= (cohort.design @ ClassMoments.of(chosen).slopes).astype(np.float32)
    values -= values.mean(axis=0)
    means, squares = class_averages(values, cohort.labels), np.einsum("ij,ij->j", values, values)
    indicators = cohort.labels == np.arange(cohort.n_classes)[:, None]
    in_first = (halves[:, None] & indicators).astype(np.float32)
    sums = (in_first.reshape(-1, len(values)) @ values).reshape(*in_first.shape[:2], -1)
    first = in_first.sum(axis=2), sums, halves.astype(np.float32) @ values**2
    whole = (sizes := cohort.class_sizes.astype(np.float32)), means * sizes[:, None], squares
    second = [everything - part for everything, part in zip(whole, first, strict=True)]
    return (_differs(level, *first) & _differs(level, *second)).mean(axis=0)


def _differs(level: float, sizes: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Test splits x genes, given class sizes and sums with the classes on the second axis."""
    n, n_classes = sizes.sum(axis=1, keepdims=True), (sizes > 0).sum(axis=1, keepdims=True)
    explained = np.einsum("hkg,hk->hg", sums * sums, 1 / np.maximum(sizes, 1))
    between, within = explained - sums.sum(axis=1) ** 2 / np.maximum(n, 1), np.maximum(squares - explained, 0) + 1e-6
    freedom = np.maximum(n_classes - 1, 1), np.maximum(n - n_classes, 1)
    return between / freedom[0] > fdtri(*freedom, 1 - level) * within / freedom[1]
