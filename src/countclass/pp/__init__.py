"""Preprocessing, for looking at data. Classifiers learn all of this themselves, inside each fold."""

from countclass.pp._power_transform import power_transform
from countclass.pp._size_factors import size_factors

__all__ = [
    "power_transform",
    "size_factors",
]
