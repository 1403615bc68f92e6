from typing import Any

from anndata import AnnData

from countclass.tl._study import run_study


def permutation_test(
    adata: AnnData,
    label_key: str = "label",
    *,
    method: Any = "auto",
    n_permutations: int = 99,
    n_repeats: int | None = 1,
    **options: Any,
) -> AnnData | None:
    """Test whether methods do better than they would if the labels had nothing to do with the counts.

    The whole nested validation is repeated under shuffled labels. With a `group_key`, groups of one class trade labels
    as wholes, and groups of several classes shuffle theirs among their own samples.

    Parameters
    ----------
    adata, label_key, method, n_repeats
        As in :func:`cross_validate`.
    n_permutations
        The smallest possible p-value is 1 / (`n_permutations` + 1).
    **options
        Any other option of :func:`cross_validate`.

    Returns
    -------
    The copy, if asked for. Writes `uns["countclass_permutation"]`; see :func:`countclass.get.permutation_test`.
    """
    options |= {"method": method, "n_repeats": n_repeats}
    return run_study(adata, label_key, "permutation", lambda study: study.permutation_test(n_permutations), **options)
