"""Reading a label column."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from countclass._annotated._messages import some
from countclass._annotated._slots import column


class Labels(NamedTuple):
    """Class codes, with -1 for a missing label, and the classes in order."""

    codes: np.ndarray
    classes: np.ndarray
    key: str

    def among(self, rows: np.ndarray) -> "Labels":
        """Return the labels of some labelled samples, without the classes that they lack; raise if too few are left."""
        used, codes, sizes = np.unique(self.codes[rows], return_inverse=True, return_counts=True)
        classes = self.classes[used]
        if len(classes) < 2:
            found = f"only one class, {some(classes)}" if len(classes) else "no labels"
            raise ValueError(f"obs[{self.key!r}] has {found}. A classifier needs at least two classes.")
        if (sizes == 1).sum() > len(classes) / 2 and len(classes) > 5:
            raise ValueError(
                f"obs[{self.key!r}] has {len(classes)} different values in {len(codes)} samples, so it looks "
                "continuous or like sample names. Use a column of classes, or bin this one."
            )
        if (sizes == 1).any():
            raise ValueError(
                f"In obs[{self.key!r}], only one sample has the class {some(classes[sizes == 1])}. A class needs at "
                "least two: drop it, or merge it with another."
            )
        return Labels(codes, classes, self.key)


def read_labels(adata: AnnData, label_key: str) -> Labels:
    """Read text, integer, boolean or categorical labels. A categorical keeps its order; others are sorted."""
    values = column(adata, "obs", label_key, "label")
    if pd.api.types.is_float_dtype(values) and (values.dropna() % 1 != 0).any():
        raise ValueError(
            f"obs[{label_key!r}] looks continuous: it has values such as {values[values % 1 > 0].iloc[0]:g}. "
            'Bin it into classes, or mark it as classes with .astype("category").'
        )
    labels = pd.Categorical(values).remove_unused_categories()
    classes = pd.Index(labels.categories.tolist())
    if classes.dtype.kind not in "biuf":
        classes = pd.Index([str(name) for name in classes], dtype=object)
    spelling = pd.Index([" ".join(str(name).split()).casefold() for name in classes])
    if (clash := spelling.duplicated(keep=False) & (spelling != "")).any():
        raise ValueError(
            f"In obs[{label_key!r}], the labels {some(classes[clash], 8)} differ only in case or spaces. Spell each "
            "class one way, or give different classes clearly different names."
        )
    is_blank = np.append(spelling == "", True)[labels.codes]
    return Labels(np.where(is_blank, -1, labels.codes).astype(np.int64), classes.to_numpy(), label_key)
