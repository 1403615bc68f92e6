"""Plots. Each takes `ax`, returns the Axes (a Figure for panels), and never calls `show`."""

from countclass.pl._confusion import confusion
from countclass.pl._dendrogram import dendrogram
from countclass.pl._performance import comparison, learning_curve, panel_curve
from countclass.pl._probabilities import calibration, roc

__all__ = ["calibration", "comparison", "confusion", "dendrogram", "learning_curve", "panel_curve", "roc"]
