"""Folds, calibration and the choice among settings."""

from countclass._tuning._blend import blend_weights, calibrate_blend
from countclass._tuning._calibration import OutOfFold, fit_slopes, log_softmax
from countclass._tuning._folds import assign_folds, stratified_subsample
from countclass._tuning._search import Setting, Trial, Tuning, cross_score

__all__ = [
    "OutOfFold",
    "Setting",
    "Trial",
    "Tuning",
    "assign_folds",
    "blend_weights",
    "calibrate_blend",
    "cross_score",
    "fit_slopes",
    "log_softmax",
    "stratified_subsample",
]
