"""Classifiers of raw counts, as scikit-learn estimators."""

from countclass.models._base import CountEstimator
from countclass.models._discriminant import NBLDA, PLDA, ZINBLDA, ZIPLDA
from countclass.models._fitted import FLAGS
from countclass.models._glm import SparseNBGLM
from countclass.models._registry import METHODS, make_estimator

__all__ = [
    "FLAGS",
    "METHODS",
    "NBLDA",
    "PLDA",
    "ZINBLDA",
    "ZIPLDA",
    "CountEstimator",
    "SparseNBGLM",
    "make_estimator",
]
