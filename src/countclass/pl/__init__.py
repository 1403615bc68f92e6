"""Plots. Each takes `ax`, returns the Axes (a Figure for panels), and never calls `show`."""

__all__ = []
