"""Results as tables and objects."""

from countclass.get._estimator import estimator
from countclass.get._genes import genes
from countclass.get._probabilities import probabilities

__all__ = [
    "estimator",
    "genes",
    "probabilities",
]
