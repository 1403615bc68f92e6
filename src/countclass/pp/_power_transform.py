from anndata import AnnData

from countclass._annotated import DEFAULT_KEY, Layer, Slots, counts_of, naming_invalid_counts, write_slots
from countclass._annotated._raw import with_genes_of
from countclass._data import as_block
from countclass._stats.normalization.power import check_power, choose_power, raise_to


def power_transform(
    adata: AnnData,
    *,
    power: float | str = "auto",
    layer: Layer = ...,
    key_added: str = DEFAULT_KEY,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Raise counts to the power that makes them most like Poisson counts (Witten 2011).

    Parameters
    ----------
    adata
        Raw counts.
    power
        Above 0 and at most 1, or `"auto"` to choose it by goodness of fit.
    layer, key_added, n_jobs, copy
        As in :func:`countclass.tl.fit`.

    Returns
    -------
    The copy, if asked for. Writes `layers["countclass_power"]`, dense if the counts are a dense array and otherwise
    sparse, and the exponent to `uns["countclass_power"]`.
    """
    slots = Slots(key_added)
    check_power(power)
    adata = with_genes_of(adata, layer)
    source = counts_of(adata, layer)
    with naming_invalid_counts(adata):
        counts = source.load(n_jobs)
    power = choose_power(counts) if power == "auto" else float(power)
    transformed = as_block(raise_to(counts, power))
    layers = {slots("power"): transformed.toarray() if source.is_dense_array else transformed}
    return write_slots(adata, copy=copy, layers=layers, uns={slots("power"): power})
