"""How the count models describe the genes."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from countclass import get
from countclass._annotated import DEFAULT_KEY, Layer, Slots, frame
from countclass.pl._style import ACCENT, GUIDE, MUTED, axes, distinct_colors

_MODEL_NAMES = {"poisson": "Poisson", "nb": "NB", "zip": "ZIP", "zinb": "ZINB"}


def _by_mean(table: pd.DataFrame) -> "pd.api.typing.DataFrameGroupBy":
    """Group genes of similar mean, for a line through them."""
    n_groups = min(round(np.sqrt(len(table))), 20)
    return table.groupby((table["mean"].rank(method="first") - 1) * n_groups // len(table))


def _scatter_genes(ax: Axes, table: pd.DataFrame, column: str) -> None:
    size = np.clip(6000 / max(len(table), 1), 2, 14)
    ax.scatter(table["mean"], table[column], s=size, color=MUTED, alpha=0.6, lw=0, rasterized=True, label="Gene")
    ax.set(xscale="log", xlabel="Mean count")


def dispersion(adata: AnnData, *, key: str = DEFAULT_KEY, ax: Axes | None = None) -> Axes:
    """Plot each gene's dispersion against its mean, with their running median.

    Parameters
    ----------
    adata
        After :func:`countclass.tl.dispersion`, or a fit of a method with dispersions; or a read model.
    key
        The `key_added` of that call.
    ax
        Where to draw.
    """
    slots, var = Slots(key), frame(adata, "var")
    if slots("dispersion") not in var:
        raise ValueError(f"There are no dispersions under the key {key!r}. Run cc.tl.dispersion first.")
    table = pd.DataFrame({"mean": var[slots("mean")], "dispersion": var[slots("dispersion")].clip(lower=1e-4)})
    table = table[table["mean"] > 0].dropna()
    ax = axes(ax)
    _scatter_genes(ax, table, "dispersion")
    ax.plot(*_by_mean(table).median().to_numpy().T, color=ACCENT, label="Running median")
    ax.set(yscale="log", ylabel="Dispersion φ (variance = μ + φμ²)")
    ax.legend(frameon=False, markerscale=2)
    return ax


def zeros(adata: AnnData, *, layer: Layer = ..., key: str = DEFAULT_KEY, ax: Axes | None = None) -> Axes:
    """Plot each gene's share of zeros against its mean, with the share that each count model expects.

    Parameters
    ----------
    adata, layer, key
        As in :func:`countclass.get.zeros`.
    ax
        Where to draw.
    """
    table = get.zeros(adata, layer=layer, key=key)
    ax = axes(ax)
    _scatter_genes(ax, table, "observed")
    lines = _by_mean(table).mean()
    lines["mean"] = _by_mean(table)["mean"].median()
    ax.plot(lines["mean"], lines["observed"], "o", color=GUIDE, markersize=4, zorder=3, label="Observed, on average")
    for (model, name), color in zip(_MODEL_NAMES.items(), distinct_colors(4), strict=True):
        if model in lines:
            ax.plot(lines["mean"], lines[model], "--" if "zi" in model else "-", color=color, label=f"{name} expects")
    ax.set(ylabel="Share of samples with a zero", ylim=(-0.03, 1.03))
    ax.legend(frameon=False, loc="upper right", fontsize="small")
    return ax
