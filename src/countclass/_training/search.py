"""Trying settings in inner cross-validation."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from countclass._data import Cohort, layout, thread_map

Result = TypeVar("Result")

#: Parameter names and their values: plain numbers or strings.
Setting: TypeAlias = dict[str, Any]

# Starting threads costs more than it gains below this many non-zero counts.
_MIN_VALUES_FOR_THREADS = 200_000
_ENOUGH_HELD_OUT, _ENOUGH_PER_CLASS = 800, 10
_FEW_GROUPS = 20


class FoldScores(NamedTuple):
    """What every setting makes of one fold."""

    #: Log-likelihoods or the like, without the prior: settings x test samples x classes.
    scores: np.ndarray
    #: Which genes each setting used, settings x genes.
    selected: np.ndarray


class InnerSplit(NamedTuple):
    """Positions of training and held-out samples, and the classes that the former have."""

    train: np.ndarray
    test: np.ndarray
    known: np.ndarray


def inner_splits(labels: np.ndarray, fold_of: np.ndarray, groups: np.ndarray | None) -> list[InnerSplit]:
    """Turn repeats x samples into splits. A sample whose class its fold cannot learn is skipped.

    They stop once plenty of samples, of every class that can be, are held out: more would not change the choice. A few
    `groups` can differ in everything, so then each gets its turn.
    """
    splits = []
    for folds in fold_of:
        for fold in np.unique(folds):
            known = np.unique(labels[folds != fold])
            test = np.flatnonzero((folds == fold) & np.isin(labels, known))
            if len(known) > 1 and len(test):
                splits.append(InnerSplit(np.flatnonzero(folds != fold), test, known))
    if not splits or (groups is not None and len(np.unique(groups)) < _FEW_GROUPS):
        return splits
    held_out = np.cumsum([np.bincount(labels[split.test], minlength=labels.max() + 1) for split in splits], axis=0)
    for number, so_far in enumerate(held_out, 1):
        if so_far.sum() >= _ENOUGH_HELD_OUT and (so_far >= np.minimum(held_out[-1], _ENOUGH_PER_CLASS)).all():
            return splits[:number]
    return splits


def run_folds(
    function: Callable[[Cohort, InnerSplit], Result], cohort: Cohort, splits: list[InnerSplit], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function(training samples, split)` for each split."""
    threads = n_jobs if layout(cohort.stored).n_values >= _MIN_VALUES_FOR_THREADS else 1
    return thread_map(lambda split: function(cohort.fold(split.train), split), splits, threads, "Tuning")


def over_all_classes(scores: np.ndarray, known: np.ndarray, n_classes: int) -> np.ndarray:
    """Give the classes that a fold could not learn the lowest of each sample's scores."""
    if len(known) == n_classes:
        return scores
    spread = np.repeat(scores.min(axis=-1, keepdims=True), n_classes, axis=-1)
    spread[..., known] = scores
    return spread
