from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from sklearn.utils.extmath import randomized_svd

from countclass._annotated import DEFAULT_KEY, Layer, Slots, find_model, frame, read_labels
from countclass._annotated._query import model_counts
from countclass._annotated._raw import with_genes_of
from countclass._data import Cohort, Counts, CountSource, Survey, add_up, stratified_subsample
from countclass._stats.count_scales import transformed
from countclass._stats.moments import log_sums
from countclass.pl._style import GUIDE, MUTED, axes, class_colors, legend_beside, legend_height, plain

_MOST_POINTS = 1500
_N_GENES = 500
_MAX_LEGEND_ENTRIES = 30


def samples(
    adata: AnnData,
    query: AnnData | None = None,
    *,
    layer: Layer = ...,
    gene_key: str | None = None,
    key: str = DEFAULT_KEY,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training samples on their first two principal components, and new samples among them.

    The components are those of log counts of the 500 most variable genes. Labels play no part in them, so the classes
    look no better separated than they are. New samples that lie apart come from a different tissue or protocol.

    Parameters
    ----------
    adata
        Samples after :func:`countclass.tl.fit`. Of more than 1,500, a stratified subsample is drawn.
    query
        New samples after :func:`countclass.tl.predict`. They are coloured by their call, and ringed if flagged.
    layer, gene_key
        As in :func:`countclass.tl.predict`.
    key
        The `key_added` of the fit and the prediction.
    ax
        The axes to draw on.
    """
    model, rng, slots = find_model(adata, key), np.random.default_rng(0), Slots(key)
    labels, counts = read_labels(adata, model.label_key), partial(model_counts, layer=layer, sum_duplicates=True)
    ours = counts(with_genes_of(adata, layer), model, gene_key=None)
    theirs = ours if query is None else counts(with_genes_of(query, layer), model, gene_key=gene_key)
    if len(shared := np.flatnonzero(ours.present & theirs.present)) < 2:
        raise ValueError("The samples share fewer than two of the model's genes. Is a gene_key needed?")
    rows = np.flatnonzero(labels.codes >= 0)
    rows = rows[stratified_subsample(labels.codes[rows], _MOST_POINTS, rng)]
    projection = _Projection(training := ours.subset(rows, shared))

    classes = labels.classes[present := np.unique(labels.codes[rows])]
    colors, names = class_colors(adata, model.label_key, classes), [plain(name) for name in classes]
    ax = axes(ax, (6.4 + 0.07 * min(max(map(len, names)), 32), max(4.5, legend_height([*names[:30], "", ""]))))
    points, size = projection(training), float(np.clip(6000 / len(rows), 8, 30))
    for code, name, color in zip(present, names, colors, strict=True):
        own = points[labels.codes[rows] == code]
        ax.scatter(
            own[:, 0], own[:, 1], s=size, color=color, alpha=0.8 if query is None else 0.4, linewidths=0, label=name
        )
    if query is not None:
        if slots("label") not in (obs := frame(query, "obs")):
            raise ValueError(f"The query has no predictions under the key {key!r}. Run cc.tl.predict first.")
        shown = np.sort(rng.permutation(query.n_obs)[:_MOST_POINTS])
        points = projection(theirs.subset(shown, shared))
        _draw_query(ax, points, obs.iloc[shown], slots, dict(zip(classes, colors, strict=True)), size)
    ax.set(xticks=[], yticks=[])
    ax.set_xlabel(f"Component 1 ({projection.shares[0]:.0%} of the variance)")
    ax.set_ylabel(f"Component 2 ({projection.shares[1]:.0%})")
    if len(classes) <= _MAX_LEGEND_ENTRIES:
        legend_beside(ax, markerscale=np.sqrt(30 / size))
    return ax


def _draw_query(
    ax: Axes, points: np.ndarray, obs: pd.DataFrame, slots: Slots, colors: dict[Any, Any], size: float
) -> None:
    called = [colors.get(call, MUTED) for call in obs[slots("label")]]
    ax.scatter(points[:, 0], points[:, 1], s=size, c=called, marker="^", edgecolors="black", linewidths=0.3)
    ax.scatter([], [], s=size, color="white", marker="^", edgecolors="black", linewidths=0.6, label="new, by its call")
    if len(ringed := points[(obs[slots("flag")] != "ok").to_numpy(bool)]):
        ax.scatter(
            ringed[:, 0], ringed[:, 1], s=4 * size, facecolors="none", edgecolors=GUIDE, linewidths=0.6, label="flagged"
        )


class _Projection:
    """Log counts at the training samples' median depth, onto two principal components of theirs."""

    def __init__(self, training: CountSource) -> None:
        self.depth, n = float(np.median(training.row_totals())), training.shape[0]
        sums, squares, _ = add_up(training.map_as_stored(lambda counts, _: log_sums(self._samples(counts))))
        self.genes = np.argsort((sums[0] / n) ** 2 - squares / n, kind="stable")[:_N_GENES]
        values = self._logs(training)
        self.centre = values.mean(axis=0)
        _, sizes, self.components = randomized_svd(values - self.centre, 2, random_state=0)
        self.shares = sizes**2 / max(((values - self.centre) ** 2).sum(), 1e-300)

    def _samples(self, counts: Counts) -> Cohort:
        return Cohort.of(counts, np.maximum(Survey.of(counts).totals, 1) / self.depth)

    def _logs(self, source: CountSource) -> np.ndarray:
        parts = source.map_as_stored(lambda counts, _: transformed(self._samples(counts).take_genes(self.genes)))
        return np.concatenate(list(parts))

    def __call__(self, source: CountSource) -> np.ndarray:
        return (self._logs(source) - self.centre) @ self.components.T
