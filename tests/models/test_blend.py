import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

import countclass as cc
from cohorts import draw_counts, make_split
from countclass._stats.features import FeatureMatrix
from countclass.models import NBLDA, CorrelatedClassifier, CountClassifier
from countclass.models.auto import _blend
from countclass.models.correlated._radial_basis import RadialBasis, nested_regressions


def correlated_cohort(n, seed=0):
    """A strong factor that is shared by all genes hides the difference between classes."""
    rng = np.random.default_rng(seed)
    labels, loading = np.arange(n) % 2, rng.normal(0, 0.5, 150)
    change = 0.7 * loading + rng.normal(0, 0.15, 150)
    log_mean = 4 + np.outer(rng.normal(size=n), loading) + np.outer(labels - 0.5, change)
    return draw_counts(rng, np.exp(log_mean), 0.03), labels


def test_the_expansion_approximates_the_radial_kernel():
    points = np.random.default_rng(0).normal(size=(60, 6))
    basis = RadialBasis.fit(points)
    terms = basis.expand(points)
    assert np.median(np.abs(terms @ terms.T - np.exp(-basis.gamma * cdist(points, points, "sqeuclidean")))) < 1e-3


@pytest.mark.parametrize("shape", [(15, 40), (90, 5)])
def test_both_forms_of_the_ridge_match_scikit_learn(shape):
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=shape), rng.normal(size=(shape[0], 3))
    *_, (basis, path) = nested_regressions(points, targets, {3: [1.0], shape[1] // 2 + 2: [1.0], shape[1]: [2.0, 0.3]})
    terms, coefficients, plain = basis.expand(points), path[:, 3:], RadialBasis.fit(points).expand(points)
    np.testing.assert_allclose(terms @ terms.T, plain @ plain.T, atol=1e-10)
    np.testing.assert_allclose(coefficients, Ridge(0.3, fit_intercept=False).fit(terms, targets).coef_.T, atol=1e-10)
    np.testing.assert_allclose(basis.evaluate(FeatureMatrix.of(points), coefficients), terms @ coefficients, atol=1e-12)
    constant = terms[:, [shape[1]]] * coefficients[shape[1]]
    parts = basis.contributions(points, coefficients, np.ones(shape[1], bool))
    np.testing.assert_allclose(parts.sum(axis=1) + constant, terms @ coefficients, atol=1e-12)


def test_correlation_is_used_and_wins_the_blend():
    X, y = correlated_cohort(460)
    auto, independent = (model.fit(X[:60], y[:60]) for model in (CountClassifier(), NBLDA()))
    assert auto.score(X[60:], y[60:]) > max(0.97, independent.score(X[60:], y[60:]) + 0.04)
    assert auto.member_weights_.get("zinb", 0) < 0.1


def test_the_likelihood_wins_where_it_is_true():
    adata = cc.datasets.simulate(n_samples=450, dispersion=0, zero_inflation=0.3)
    train, test = adata[:50].copy(), adata[50:].copy()
    cc.tl.fit(train)
    assert cc.get.tuning(train).groupby("member")["weight"].sum()["zinb"] > 0.9
    assert cc.get.estimator(train).score(test.X, test.obs["label"]) > 0.9
    assert train.var["countclass_zero_inflation"].mean() == pytest.approx(0.3, abs=0.03)
    assert train.var["countclass_dispersion"].median() < 0.01


@pytest.mark.parametrize("model", [CorrelatedClassifier(), CountClassifier()])
def test_adjusting_survives_a_batch_that_changes_sides(model):
    rng = np.random.default_rng(0)
    labels = np.arange(380) % 2
    batch = np.where(rng.random(380) < np.where(np.arange(380) < 80, 0.85, 0.15), labels, 1 - labels)
    log_mean = 4 + np.outer(batch, rng.normal(0, 0.6, 100)) + np.outer(labels, rng.normal(0, 0.15, 100))
    X, covariates = draw_counts(rng, np.exp(log_mean), 0.1), batch[:, None]
    plain = model.fit(X[:80], labels[:80]).score(X[80:], labels[80:])
    adjusted = model.fit(X[:80], labels[:80], covariates=covariates[:80]).predict(X[80:], covariates[80:])
    assert np.mean(adjusted == labels[80:]) > max(0.9, plain + 0.05)


def test_silent_genes_of_sparse_cells_do_not_move_their_size_factors():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    rates = np.full((2, 400), 0.05)
    rates[0, :20], rates[1, 20:25] = 5, 20
    X = rng.poisson(rates[labels])
    totals = X.sum(axis=1)
    np.testing.assert_allclose(CountClassifier().fit(X, labels).size_factors_, totals / totals.mean())


def test_in_a_large_cohort_the_likelihood_has_to_earn_its_place(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    loading, factor, change = rng.normal(0, 0.24, 150), rng.normal(size=200), rng.normal(0, 0.15, 150)
    X = draw_counts(rng, np.exp(1 + np.outer(factor, loading) + np.outer(y - 0.5, change)), 0.1)
    monkeypatch.setattr(_blend, "independence", lambda cohort: -3.0)
    small, large = (CountClassifier().fit(X[:n], y[:n]).member_weights_["zinb"] for n in (198, 200))
    assert large == 0 < small < 1
    monkeypatch.setattr(_blend, "_WORTH_ITS_TIME", -1)
    assert 0 < CountClassifier().fit(X, y).member_weights_["zinb"] < 1


def test_probabilities_are_calibrated():
    confidence, right = [], []
    for seed in range(12):
        train, test = make_split(40, 200, classes=("a", "b"), effect=0.2, seed=seed)
        cc.tl.predict(test, cc.tl.fit(train, copy=True))
        confidence += test.obs["countclass_confidence"].tolist()
        right += (test.obs["countclass_label"] == test.obs["label"]).tolist()
    confidence, right = np.array(confidence), np.array(right)
    # Folds train on fewer samples than the final model, which errs toward modesty.
    assert -0.07 < confidence.mean() - right.mean() < 0.02
    assert right[confidence >= 0.9].mean() >= 0.9
