import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax

from cohorts import make_split
from countclass.models import VoomDLDA, VoomDQDA, VoomNSC
from countclass.transforms import Voom


@pytest.mark.parametrize("kind", [VoomDLDA, VoomDQDA, VoomNSC])
def test_scores_are_normal_densities_at_the_weighted_moments(kind):
    train, test = make_split(n_train=35, effect=0.3)
    labels = train.obs["label"].cat.codes.to_numpy()
    voom = Voom(normalization="total").fit(train.X, labels)
    values, weights, sizes = voom.transform(train.X), voom.weights(train.X, labels), np.bincount(labels)[:, None]
    classes = [(values[labels == k], weights[labels == k]) for k in range(3)]
    means = np.array([np.average(x, axis=0, weights=w) for x, w in classes])
    variances = np.array([[np.cov(x[:, g], aweights=w[:, g]) for g in range(80)] for x, w in classes])
    pooled = ((sizes - 1) * variances).sum(axis=0) / (35 - 3)
    spread, options = np.sqrt(((sizes - 1) * variances + pooled) / sizes if kind is VoomDQDA else pooled), {}
    if kind is VoomNSC:
        spread, overall = spread + np.median(spread), np.average(values, axis=0, weights=weights)
        error = np.sqrt(1 / sizes - 1 / 35) * spread
        d, options = (means - overall) / error, {"shrinkage": 0.4}
        means = overall + error * np.sign(d) * np.maximum(np.abs(d) - 0.4 * np.abs(d).max(), 0)
    expected = stats.norm.logpdf(voom.transform(test.X)[:, None], means, spread)
    model = kind(normalization="total", n_genes=None, prior="uniform", calibrate=False, **options).fit(train.X, labels)
    np.testing.assert_allclose(model.predict_log_proba(test.X), log_softmax(expected.sum(axis=2), axis=1), atol=1e-6)
    np.testing.assert_allclose(
        model.contributions(test.X), (expected - expected.mean(axis=1, keepdims=True)).transpose(0, 2, 1), atol=1e-6
    )
    np.testing.assert_array_equal(model.model_.rule.importance > 0, np.ptp(means, axis=0) > 0)
