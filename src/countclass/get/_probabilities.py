import json

import numpy as np
import pandas as pd
from anndata import AnnData

from countclass._annotated import DEFAULT_KEY, Slots, frame


def probabilities(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Return the calibrated probabilities from :func:`countclass.tl.predict`, samples x classes.

    Parameters
    ----------
    adata
        Classified samples.
    key
        The `key_added` of the prediction.
    """
    slots = Slots(key)
    if slots("proba") not in adata.obsm:
        raise ValueError(f"There are no predictions under the key {key!r}. Run cc.tl.predict first.")
    values = np.array(adata.obsm[slots("proba")])
    if slots("prediction") in adata.uns:
        classes = json.loads(adata.uns[slots("prediction")])["classes"]
    else:  # concatenating drops `.uns`
        classes = pd.Categorical(frame(adata, "obs")[slots("label")]).categories
        if len(classes) != values.shape[1]:
            raise ValueError('The class names were lost. Concatenate with uns_merge="same", or predict again.')
    return pd.DataFrame(values, index=adata.obs_names, columns=classes)
