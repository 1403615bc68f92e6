"""What all plots share: axes, class colours, and users' names as plain text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from countclass._annotated import frame

#: For marks that belong to no class: the data, what is highlighted in it, and guide lines.
MUTED, ACCENT, GUIDE = "#9aa5b1", "#d1495b", "#52606d"


def axes(ax: Axes | None, size: tuple[float, float] = (5.5, 4)) -> Axes:
    """Return the user's axes, or new ones of this size in inches."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(name: object, width: int = 32) -> str:
    """Return a user's name for a label: wrapped, never read as mathematics, and never hidden from a legend."""
    text = textwrap.fill(str(name), width, max_lines=3, placeholder="…").replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def class_colors(adata: AnnData, label_key: str, classes: Sequence[Any] | np.ndarray) -> list[Any]:
    """Return a colour per class: those in `uns["<label_key>_colors"]`, as scanpy keeps them, or a distinct set."""
    labels = frame(adata, "obs").get(label_key)
    if labels is not None and isinstance(labels.dtype, pd.CategoricalDtype):
        chosen = dict(zip(labels.cat.categories, adata.uns.get(f"{label_key}_colors", ()), strict=False))
        if all(name in chosen for name in classes):
            return [chosen[name] for name in classes]
    return distinct_colors(len(classes))


def distinct_colors(number: int) -> list[Any]:
    """Return that many colours that can be told apart."""
    if number > 20:
        return list(mpl.colormaps["turbo"](np.linspace(0, 1, number)))
    paired = mpl.colormaps["tab20"](np.arange(20))
    return [*paired[::2], *paired[1::2]][:number]


def legend_height(labels: Iterable[str]) -> float:
    """Return the inches that a figure needs for a legend with these labels."""
    return 1 + sum(0.08 + 0.15 * len(label.splitlines()) for label in labels)


def legend_beside(ax: Axes, **options: Any) -> None:
    """Put the legend to the right, where long names hide no data."""
    ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small", **options)
