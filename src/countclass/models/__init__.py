"""Classifiers of raw counts, as scikit-learn estimators."""

from countclass.models._base import CountEstimator
from countclass.models._blend import CorrelatedClassifier, CountClassifier
from countclass.models._discriminant import NBLDA, PLDA, ZINBLDA, ZIPLDA
from countclass.models._elastic_net import ElasticNet
from countclass.models._fitted import FLAGS
from countclass.models._forest import CART, RandomForest
from countclass.models._glm import SparseNBGLM
from countclass.models._registry import METHODS, make_estimator
from countclass.models._svm import SVM, BaggedSVM
from countclass.models._voom import VoomDLDA, VoomDQDA, VoomNSC

__all__ = [
    "CART",
    "FLAGS",
    "METHODS",
    "NBLDA",
    "PLDA",
    "SVM",
    "ZINBLDA",
    "ZIPLDA",
    "BaggedSVM",
    "CorrelatedClassifier",
    "CountClassifier",
    "CountEstimator",
    "ElasticNet",
    "RandomForest",
    "SparseNBGLM",
    "VoomDLDA",
    "VoomDQDA",
    "VoomNSC",
    "make_estimator",
]
