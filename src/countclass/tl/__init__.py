"""Tools: fitting, predicting and validating."""

from countclass.tl._dispersion import dispersion
from countclass.tl._fit import fit
from countclass.tl._predict import predict

__all__ = [
    "dispersion",
    "fit",
    "predict",
]
