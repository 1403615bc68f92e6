from anndata import AnnData

from countclass._annotated import find_model
from countclass.models import CountEstimator


def estimator(adata: AnnData, *, key: str | None = None) -> CountEstimator:
    """Return the fitted scikit-learn estimator. It takes genes by position, in the order that they were fitted in.

    Parameters
    ----------
    adata
        A fitted AnnData or a read model.
    key
        The `key_added` of the fit, if there are several models.
    """
    return find_model(adata, key).estimator
