import pandas as pd
from anndata import AnnData

from countclass._annotated import find_model


def tuning(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """Return the settings that inner cross-validation tried, and the weight that each got in the model.

    The best of many out-of-fold figures flatters the model: report :func:`countclass.tl.cross_validate` instead.

    Parameters
    ----------
    adata
        A fitted AnnData or a read model.
    key
        The `key_added` of the fit, if there are several models.

    Returns
    -------
    A row per setting: its parameters (for `auto`, its `member` too), then `n_selected` (genes used, averaged over
    folds), `log_loss`, `error`, `temperature` and `weight`.
    """
    tried = find_model(adata, key).estimator.model_.tuning
    return pd.DataFrame(tried.settings).assign(
        n_selected=tried.n_selected,
        log_loss=tried.log_loss,
        error=tried.error,
        temperature=1 / tried.slopes,
        weight=tried.weights,
    )
