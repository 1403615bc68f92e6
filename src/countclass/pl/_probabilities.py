"""Plots of out-of-fold probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from countclass import get
from countclass._annotated import DEFAULT_KEY
from countclass.pl._style import GUIDE, axes, class_colors, distinct_colors, legend_beside, plain

_MAX_LEGEND_ENTRIES = 30
_SAMPLES_PER_BIN = 12


def roc(adata: AnnData, method: str | None = None, *, key: str = DEFAULT_KEY, ax: Axes | None = None) -> Axes:
    """Draw cross-validated ROC curves: with two classes one per method, and with more one per class against the rest.

    Parameters
    ----------
    adata
        Samples after :func:`countclass.tl.cross_validate`.
    method
        One of the validated methods. By default all with two classes, and the first with more.
    key
        The `key_added` of the validation.
    ax
        The axes to draw on.
    """
    figures = get.class_metrics(adata, key=key)
    methods, classes = figures.index.unique("method").tolist(), figures.index.unique("class").tolist()
    if len(classes) == 2:
        colors = dict(zip(methods, distinct_colors(len(methods)), strict=True))
        curves = [(one, classes[1], one, colors.get(one)) for one in (methods if method is None else [method])]
        title = f"{plain(classes[1])} against {plain(classes[0])}"
    else:
        method = methods[0] if method is None else method
        own = class_colors(adata, figures.attrs["label_key"], classes)
        curves = [(method, name, name, color) for name, color in zip(classes, own, strict=True)]
        title = f"{plain(method)}: each class against the rest"
    predictions = get.out_of_fold(adata, method, key=key)
    ax = _unit_square(ax, [curve[2] for curve in curves])
    for one, name, label, color in curves:
        rows = predictions[predictions["method"] == one]
        scores = rows[f"probability[{name}]"]
        scores = rows[f"score[{name}]"] if scores.isna().all() else scores
        if not np.isnan(auc := figures["auc"].to_dict()[one, name]):
            ax.plot(*roc_curve(rows["label"] == name, scores)[:2], color=color, label=f"{plain(label, 40)} ({auc:.2f})")
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity", title=title)
    if 0 < len(ax.lines) - 1 <= _MAX_LEGEND_ENTRIES:
        legend_beside(ax, title="AUC in brackets", title_fontsize="small", alignment="left")
    return ax


def calibration(
    adata: AnnData,
    method: str | None = None,
    *,
    n_bins: int | None = None,
    key: str = DEFAULT_KEY,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often cross-validated calls were right against their confidence. Below the diagonal is overconfident.

    Parameters
    ----------
    adata
        Samples after :func:`countclass.tl.cross_validate`.
    method
        One of the validated methods; by default all that give probabilities.
    n_bins
        Into how many equal parts the calls are sorted. By default 2 to 10, by the number of samples.
    key
        The `key_added` of the validation.
    ax
        The axes to draw on.
    """
    if n_bins is not None and n_bins < 1:
        raise ValueError(f"n_bins is at least 1; got {n_bins!r}.")
    predictions = get.out_of_fold(adata, method, key=key).dropna(subset="confidence")
    if predictions.empty:
        raise ValueError("Calibration needs probabilities, and the classifier has no predict_proba.")
    n_bins = n_bins or int(np.clip(predictions.index.nunique() // _SAMPLES_PER_BIN, 2, 10))
    methods = predictions["method"].cat.categories
    colors = dict(zip(methods, distinct_colors(len(methods)), strict=True))
    ax = _unit_square(ax, predictions["method"].unique().tolist())
    lowest = 1 / len(predictions["label"].cat.categories)
    for name, rows in predictions.groupby("method", observed=True):
        confidence, is_right = rows["confidence"].to_numpy(), (rows["label"] == rows["predicted"]).to_numpy()
        # By value, so that calls of equal confidence share a bin.
        edges = np.quantile(confidence, np.arange(1, n_bins) / n_bins)
        means = pd.DataFrame({"x": confidence, "y": is_right}).groupby(np.searchsorted(edges, confidence)).mean()
        ax.plot(means["x"], means["y"], "o-", color=colors[name], markersize=4, label=plain(name, 40))
        lowest = min(lowest, means.to_numpy().min())
    limits = (lowest - 0.02, 1.02)
    ax.set(xlabel="Confidence of the call", ylabel="Share of calls that were right", xlim=limits, ylim=limits)
    legend_beside(ax)
    return ax


def _unit_square(ax: Axes | None, legend: list[Any]) -> Axes:
    """Return axes from 0 to 1 with the diagonal, and on a new figure room for a legend."""
    lines = [line for name in legend[:_MAX_LEGEND_ENTRIES] for line in plain(name, 40).splitlines() or [""]]
    height = max(4.0, 0.19 * len(lines) + 1)
    ax = axes(ax, (height + 1.3 + 0.07 * max(10, *map(len, lines)), height))
    ax.plot([0, 1], [0, 1], color=GUIDE, linestyle=":", linewidth=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax
