import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from countclass._annotated import DEFAULT_KEY, Slots, column, frame
from countclass.pl._style import GUIDE, MUTED, axes, class_colors, legend_beside, legend_height, plain

_LINKAGES = ("complete", "average", "single")
_MAX_NAMES = 80
_MAX_LEGEND_ENTRIES = 20


def dendrogram(
    adata: AnnData,
    label_key: str | None = "label",
    *,
    linkage: str = "complete",
    key: str = DEFAULT_KEY,
    ax: Axes | None = None,
) -> Axes:
    """Cluster samples by the result of :func:`countclass.tl.poisson_distance`. Up to 80 samples are named.

    Parameters
    ----------
    adata
        Samples with their distances.
    label_key
        The column of `.obs` that colours the leaves, or None. The default is skipped if there is no such column.
    linkage
        `"complete"`, `"average"` or `"single"`.
    key
        The `key_added` of the distances.
    ax
        Where to draw.
    """
    slot = Slots(key)("poisson_distance")
    if slot not in adata.obsp:
        raise ValueError(f"There is no obsp[{slot!r}]. Run cc.tl.poisson_distance first.")
    if linkage not in _LINKAGES:
        raise ValueError(f"linkage is one of {', '.join(_LINKAGES)}; got {linkage!r}.")
    if (n := adata.n_obs) < 2:
        raise ValueError("A dendrogram needs at least two samples.")
    if label_key == "label" and label_key not in frame(adata, "obs"):
        label_key = None
    labels = None if label_key is None else pd.Categorical(column(adata, "obs", label_key, "label"))
    merges = hierarchy.linkage(squareform(np.asarray(adata.obsp[slot]), checks=False), linkage)
    order = hierarchy.leaves_list(merges)

    legend = [] if labels is None or len(labels.categories) > _MAX_LEGEND_ENTRIES else labels.categories
    ax = axes(ax, (float(np.clip(2.5 + 0.12 * n, 5.5, 12)), max(4.5, legend_height(map(plain, legend)))))
    ax.add_collection(LineCollection(_brackets(merges, order), colors=GUIDE, linewidths=1 if n <= 200 else 0.4))
    top = merges[-1, 2] or 1.0
    ax.set(xlim=(-1, n), ylim=(-0.04 * top, 1.03 * top), ylabel=f"Poisson distance, {linkage} linkage", xticks=[])
    ax.spines["bottom"].set_visible(False)
    if n <= _MAX_NAMES:
        ax.set_xticks(range(n), [plain(name).replace("\n", "") for name in adata.obs_names[order]], rotation=90)
        ax.tick_params(axis="x", length=0, labelsize=7)
    else:
        ax.set_xlabel(f"{n:,} samples")
    if labels is not None and label_key is not None:
        labels = labels.remove_unused_categories()
        names, colors = [*labels.categories, "no label"], [*class_colors(adata, label_key, labels.categories), MUTED]
        codes = labels.codes[order].astype(int) % len(names)
        for code in np.unique(codes):
            leaves = np.flatnonzero(codes == code)
            marker = "o" if n <= _MAX_NAMES else "|"
            ax.scatter(leaves, 0 * leaves, 30, marker=marker, color=colors[code], label=plain(names[code]), zorder=3)
        if len(labels.categories) <= _MAX_LEGEND_ENTRIES:
            legend_beside(ax, title=plain(label_key))
    return ax


def _brackets(merges: np.ndarray, order: np.ndarray) -> list[list[tuple[float, float]]]:
    """Return the line of each merge. SciPy's own drawing recurses, and fails on deep trees."""
    x, height = np.argsort(order).tolist(), [0.0] * len(order)
    lines = []
    for (left, right), top in zip(merges[:, :2].astype(int), merges[:, 2], strict=True):
        lines.append([(x[left], height[left]), (x[left], top), (x[right], top), (x[right], height[right])])
        x.append((x[left] + x[right]) / 2)
        height.append(top)
    return lines
