import numpy as np
import pandas as pd
from anndata import AnnData

from countclass._annotated import DEFAULT_KEY, Layer, Slots, counts_of, frame, naming_invalid_counts
from countclass._annotated._raw import with_genes_of
from countclass._data import Counts, add_up, grouped_sums
from countclass._stats.likelihood.terms import log_count_zero

_DEPTH_QUANTILES = (np.arange(20) + 0.5) / 20


def zeros(adata: AnnData, *, layer: Layer = ..., key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Return each gene's observed share of zeros, and the share that each count model expects.

    Expectations use the gene's mean over all classes, and the dispersions and excess zeros in `.var`. Fit `auto` or
    `zinb`, or run ``tl.dispersion(adata, zero_inflated=True)``, to have all four models.

    Parameters
    ----------
    adata
        The fitted samples.
    layer
        Where the counts are.
    key
        The `key_added` of the fit.

    Returns
    -------
    A table indexed by gene, without genes that have no counts: `mean`, `observed`, and what can be computed of
    `poisson`, `nb`, `zip` and `zinb`.
    """
    adata = with_genes_of(adata, layer)
    slots, var = Slots(key), frame(adata, "var")
    if slots("mean") not in var:
        raise ValueError(f"There is no fit under the key {key!r}. Run cc.tl.fit or cc.tl.dispersion first.")
    source, size = counts_of(adata, layer), frame(adata, "obs").get(slots("size_factor"))
    with naming_invalid_counts(adata):
        size = source.row_totals() if size is None else size.fillna(0).to_numpy()
        seen, totals = add_up(source.subset(size > 0).map_as_stored(_column_sums))
    size = size[size > 0]
    depths, mean = np.quantile(size / size.mean(), _DEPTH_QUANTILES)[:, None], totals / len(size)
    dispersion, excess = (var.get(slots(ending)) for ending in ("dispersion", "zero_inflation"))
    table = pd.DataFrame({"mean": mean, "observed": 1 - seen / len(size)}, index=adata.var_names)
    for name, phi, p in (("poisson", 0, 0), ("nb", dispersion, 0), ("zip", 0, excess), ("zinb", dispersion, excess)):
        if phi is not None and p is not None:
            phi, p = np.asarray(phi, float), np.asarray(p, float)
            table[name] = p + (1 - p) * np.exp(log_count_zero(depths * mean / (1 - p), phi)).mean(axis=0)
    return table[mean > 0].dropna()


def _column_sums(counts: Counts, _: slice) -> tuple[np.ndarray, ...]:
    return tuple(grouped_sums(counts, np.zeros(counts.shape[0], int), 1, exponent=exponent)[0] for exponent in (0, 1))
