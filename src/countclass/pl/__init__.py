"""Plots. Each takes `ax`, returns the Axes (a Figure for panels), and never calls `show`."""

from countclass.pl._coefficient_path import coefficient_path
from countclass.pl._confusion import confusion
from countclass.pl._contributions import contributions
from countclass.pl._dendrogram import dendrogram
from countclass.pl._performance import comparison, learning_curve, panel_curve
from countclass.pl._probabilities import calibration, roc

__all__ = [
    "calibration",
    "coefficient_path",
    "comparison",
    "confusion",
    "contributions",
    "dendrogram",
    "learning_curve",
    "panel_curve",
    "roc",
]
