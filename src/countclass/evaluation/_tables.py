"""Results of validation as tables."""

from itertools import combinations

import numpy as np
import pandas as pd

from countclass.evaluation._intervals import Intervals
from countclass.evaluation._metrics import LOSSES, METRICS, check_metric, class_estimates, estimate, mean_of
from countclass.evaluation._results import Curve, Permutations, Validation


def metrics_table(result: Validation, level: float, *, at_fold_size: bool = False) -> pd.DataFrame:
    """Return a row per method."""
    intervals, truth = Intervals(result, level, at_fold_size=at_fold_size), result.truth
    rows = []
    for method, calls in enumerate(result.calls):
        row: dict[str, float] = {}
        for metric in METRICS:
            row |= intervals.columns(metric, estimate(result, method, metric))
        row["baseline_accuracy"] = np.bincount(truth).max() / len(truth)
        for code, name in enumerate(result.classes):
            row[f"sensitivity[{name}]"] = mean_of(calls == code, truth == code).value
            row[f"specificity[{name}]"] = mean_of(calls != code, truth != code).value
        rows.append(row | {"n_genes": result.n_genes[method]})
    return pd.DataFrame(rows, index=pd.Index(result.methods, name="method"))


def class_table(result: Validation, level: float) -> pd.DataFrame:
    """Return a row per method and class."""
    intervals, rows = Intervals(result, level), []
    for method in range(len(result.methods)):
        for code, size in enumerate(np.bincount(result.labels)):
            row: dict[str, float] = {"n_samples": int(size)}
            for name, figure in class_estimates(result, method, code).items():
                row |= intervals.columns(name, figure)
            rows.append(row)
    return pd.DataFrame(rows, pd.MultiIndex.from_product([result.methods, result.classes], names=["method", "class"]))


def difference_table(result: Validation, reference: str | None, level: float) -> pd.DataFrame:
    """Return a row for each method against `reference`, or for every pair."""
    methods = range(len(result.methods))
    if len(methods) < 2:
        raise ValueError("Only one method was validated. Give cc.tl.cross_validate a list of methods to compare.")
    pairs = list(combinations(methods, 2))
    if reference is not None:
        pairs = [(result.position(reference), other) for other in methods if other != result.position(reference)]
    intervals = Intervals(result, level)
    rows: list[dict[str, float]] = [{} for _ in pairs]
    for metric in METRICS:
        figures = [estimate(result, method, metric) for method in methods]
        for row, (base, other) in zip(rows, pairs, strict=True):
            row |= intervals.columns(metric, figures[other].minus(figures[base]))
    names = [(result.methods[other], result.methods[base]) for base, other in pairs]
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(names, names=["method", "reference"]))


def confusion_table(result: Validation, method: int) -> pd.DataFrame:
    """Return true classes x calls, where each tested sample counts once, shared among its repeats."""
    n_classes, weights = len(result.classes), 1 / np.bincount(result.rows)[result.rows]
    counts = np.bincount(result.truth * n_classes + result.calls[method], weights, n_classes**2).round(9)
    index, columns = (pd.Index(result.classes, name=name) for name in ("label", "predicted"))
    return pd.DataFrame(counts.reshape(n_classes, n_classes), index, columns)


def curve_table(curve: Curve, size_name: str, level: float, *, at_fold_size: bool = False) -> pd.DataFrame:
    """Return a row per method and size."""
    tables = [metrics_table(point, level, at_fold_size=at_fold_size) for point in curve.points]
    table = pd.concat(tables, keys=curve.sizes, names=[size_name]).swaplevel()
    return table.reindex([(method, size) for method in tables[0].index for size in curve.sizes])


def permutation_table(test: Permutations, metric: str) -> pd.DataFrame:
    """Return a row per method."""
    check_metric(metric)
    figures = test.figures[metric]
    gain = np.round(figures[1:] - figures[0], 12) * (-1 if metric in LOSSES else 1)
    # Accuracy takes few values; counting every tie against it would make p-values too large.
    as_good = (gain > 0) | ((gain == 0) & (test.margins[1:] >= test.margins[0] - 1e-12))
    columns = {
        metric: figures[0],
        "null_mean": figures[1:].mean(axis=0),
        "null_low": np.quantile(figures[1:], 0.025, axis=0),
        "null_high": np.quantile(figures[1:], 0.975, axis=0),
        "p_value": np.where(np.isnan(figures[0]), np.nan, (1 + as_good.sum(axis=0)) / len(figures)),
        "n_permutations": len(gain),
    }
    return pd.DataFrame(columns, index=pd.Index(test.methods, name="method"))
