import numpy as np
from statsmodels.nonparametric.smoothers_lowess import lowess as oracle

from countclass._stats.lowess import lowess


def test_matches_statsmodels_despite_outliers():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 400)
    y = np.sin(x) + rng.normal(0, 0.2, 400) + 10 * (rng.random(400) < 0.05)
    knots, curve = lowess(x, y, 0.5)
    np.testing.assert_allclose(curve, oracle(y, x, frac=0.5, xvals=knots), atol=2e-3)
