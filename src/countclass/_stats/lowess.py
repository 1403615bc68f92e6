"""Robust locally weighted regression (Cleveland 1979)."""

import numpy as np

_KNOTS = 100
_ROBUST_ROUNDS = 3


def lowess(x: np.ndarray, y: np.ndarray, span: float) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced knots and the curve at them. Each local line rests on the nearest `span` of the points."""
    knots = np.linspace(x.min(), x.max(), _KNOTS)
    offset = x - knots[:, None]
    distance = np.abs(offset)
    last = min(max(int(span * len(x)), 2), len(x)) - 1
    # A little extra reach keeps points that tie for nearest.
    distance /= np.partition(distance, last, axis=1)[:, [last]] * (1 + 1e-6) + 1e-9
    nearness = np.maximum(1 - distance * distance * distance, 0)
    nearness *= nearness * nearness
    moments = np.stack([nearness, nearness * offset, nearness * offset * offset])
    trust = np.ones(len(x))
    for _ in range(_ROBUST_ROUNDS + 1):
        total, first, second = moments @ trust
        centre, (level, cross) = first / total, moments[:2] @ (trust * y) / total
        spread = second / total - centre**2
        slope = (cross - centre * level) / np.where(spread > 1e-6 * np.ptp(x) ** 2 + 1e-12, spread, np.inf)
        curve = level - slope * centre
        residual = y - np.interp(x, knots, curve)
        trust = np.maximum(1 - (residual / (6 * np.median(np.abs(residual)) + 1e-9)) ** 2, 1e-6) ** 2
    return knots, curve
