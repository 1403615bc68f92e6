"""Thinning, moments, the logistic solver, imputation and count caps, each against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.special import softmax

from cohorts import make_cohort
from countclass._data import Cohort, Dense, as_block, dense_columns, grouped_sums, take_rows, weighted_totals
from countclass._stats.count_scales import LOGGED, PLAIN, STABILISED, transformed
from countclass._stats.factors import Imputer
from countclass._stats.features import FeatureMatrix
from countclass._stats.logistic import fit_logistic
from countclass._stats.moments import ClassMoments
from countclass._stats.ridge import solve_gram
from countclass._stats.thinning import DepthLimit, thin
from countclass._stats.wild_counts import without_wild_counts
from countclass.models.linear._markers import _Discriminant


@given(count=st.sampled_from([1, 2, 7, 40, 3000]), kept=st.floats(0.02, 0.8), seed=st.integers(0, 99))
def test_thinning_is_binomial(count, kept, seed):
    counts = sparse.csr_array(np.full((40, 500), float(count)))
    drawn = thin(counts, np.arange(500), np.full(40, kept), np.random.default_rng(seed)).toarray().ravel()
    values = np.arange(count + 1)
    shares = np.cumsum(np.bincount(drawn.astype(int), minlength=count + 1)) / len(drawn)
    assert np.abs(shares - stats.binom.cdf(values, count, kept)).max() < 0.035


def test_copies_of_a_deep_sample_average_close_to_the_expectation():
    counts = np.random.default_rng(0).poisson(20, (1, 2000)).astype(float)
    copies = DepthLimit(2.0, np.ones(8), np.arange(2000)).copies(sparse.csr_array(counts), np.array([25.0])).toarray()
    values = np.arange(100)[:, None]
    expected = (stats.binom.pmf(values, counts, 1 / 25) * np.log1p(values)).sum(axis=0)
    independent = np.log1p(copies).std() / np.sqrt(len(copies))
    assert np.std(np.log1p(copies).mean(axis=0) - expected) < independent / 2
    assert np.log1p(copies).mean() == pytest.approx(expected.mean(), abs=0.005)


@given(seed=st.integers(0, 99), kind=st.sampled_from([PLAIN, LOGGED, STABILISED]))
def test_moments_equal_least_squares(seed, kind):
    rng, labels = np.random.default_rng(seed), np.arange(30) % 3
    counts, size, dispersion = rng.poisson(2, (30, 12)).astype(float), rng.uniform(0.5, 2, 30), rng.uniform(0.1, 2, 12)
    design = np.column_stack([rng.normal(size=30), (np.arange(30) % 4 == 0) - 0.25])
    normalized = counts / size[:, None]
    values = {
        PLAIN: normalized,
        LOGGED: np.log1p(normalized),
        STABILISED: np.arcsinh(np.sqrt(dispersion * normalized)),
    }[kind]
    moments = ClassMoments.of(Cohort.of(sparse.csr_array(counts), size, labels, design), kind, dispersion)
    means, within = np.linalg.lstsq(np.eye(3)[labels], values)[:2]
    both, left = np.linalg.lstsq(np.column_stack([design, np.eye(3)[labels]]), values)[:2]
    for ours, expected in zip(moments, (means, within, both[:2], within - left), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-8)


@given(seed=st.integers(0, 99), is_dense=st.booleans())
def test_dense_and_sparse_counts_give_what_numpy_gives(seed, is_dense):
    rng = np.random.default_rng(seed)
    whole, rows, columns = rng.poisson(0.8, (20, 37)) * 1.0, rng.permutation(20)[:13], rng.permutation(38)[:9] - 1
    counts, values = take_rows((Dense.of if is_dense else sparse.csr_array)(whole), rows), whole[rows]
    np.testing.assert_array_equal(as_block(counts).toarray(), values)
    np.testing.assert_array_equal(dense_columns(counts, columns), values[:, columns] * (columns >= 0))
    for weights in (rng.normal(size=37), rng.normal(size=(2, 37)), rng.normal(size=(9, 37))):
        np.testing.assert_allclose(weighted_totals(counts, weights), values @ weights.T, atol=1e-12)
    for exponent, raised in enumerate((values > 0, values, values**2)):
        sums = grouped_sums(counts, rows % 3, 3, rows / 7, exponent=exponent)
        np.testing.assert_allclose(sums, np.eye(3)[rows % 3].T * rows / 7 @ raised)
    keys, kept = rng.permutation(37), rng.random(13)
    ours, plain = (thin(own, keys, kept, np.random.default_rng(0)) for own in (counts, sparse.csr_array(values)))
    np.testing.assert_array_equal(as_block(ours).toarray(), plain.toarray())


@given(seed=st.integers(0, 99), is_dense=st.booleans(), n_left_out=st.integers(1, 12))
def test_a_fold_knows_nothing_of_the_samples_that_it_leaves_out(seed, is_dense, n_left_out):
    rng, labels, rows = np.random.default_rng(seed), np.arange(30) // 10, np.arange(n_left_out, 30)
    counts = rng.poisson(np.geomspace(0.03, 1e4, 40), (30, 40)) * rng.uniform(0.9, 1.1, (30, 40))
    stored, design = (Dense.of if is_dense else sparse.csr_array)(counts), rng.normal(size=(30, 2))
    cohort = Cohort.of(stored, rng.uniform(0.5, 2, 30), labels, design)
    fold, alone = cohort.fold(rows), cohort.take(rows)
    np.testing.assert_allclose(fold.class_totals, alone.class_totals, rtol=1e-10)
    np.testing.assert_array_equal(fold.detected, alone.detected)
    np.testing.assert_array_equal(fold.gene_fingerprint == 0, alone.detected == 0)
    for ours, expected in zip(ClassMoments.of(fold), ClassMoments.of(alone), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-9)


@pytest.mark.parametrize("kind", [LOGGED, STABILISED])
def test_single_precision_transforms_keep_six_digits(kind):
    counts, dispersion = np.append(0, np.geomspace(1e-2, 1e9, 999))[None], np.full(1000, 0.5)
    expected = np.log1p(counts / 3) if kind == LOGGED else np.arcsinh(np.sqrt(counts / 6))
    cohort = Cohort.of(Dense.of(counts), np.array([3.0]))
    np.testing.assert_allclose(transformed(cohort, kind, dispersion, np.float32), expected, rtol=3e-6)


@given(seed=st.integers(0, 99), n_classes=st.sampled_from([2, 3, 5, 24]), width=st.sampled_from([8, 300]))
def test_the_logistic_fit_meets_its_optimality_conditions(seed, n_classes, width):
    rng, labels = np.random.default_rng(seed), np.arange(120) % n_classes
    values = (rng.normal(size=(120, width)) + rng.normal(size=(n_classes, width))[labels] / 2) * np.sqrt(8 / width)
    weights = rng.uniform(0.5, 2, 120)
    coefficients, intercept = fit_logistic(values, labels, 2.0, weights=weights)
    residuals = weights[:, None] * (softmax(values @ coefficients + intercept, axis=1) - np.eye(n_classes)[labels])
    assert np.abs(np.vstack([values.T @ residuals + 2 * coefficients, residuals.sum(axis=0)])).max() < 0.15


@pytest.mark.parametrize("n", [12, 90])
def test_both_forms_of_the_marker_discriminant_equal_gaussian_scores(n):
    rng, labels = np.random.default_rng(0), np.arange(n) % 3
    values = 30 + rng.normal(size=(n, 20)) + rng.normal(size=(3, 20))[labels]
    unit = stats.zscore(values, axis=1) / np.sqrt(20)
    means = np.array([unit[labels == label].mean(axis=0) for label in range(3)])
    covariance = np.cov((unit - means[labels]).T, ddof=0) + 0.05 * unit.var(axis=0).sum() * np.eye(20)
    expected = np.column_stack([stats.multivariate_normal(mean, covariance).logpdf(unit) for mean in means])
    fit = _Discriminant.fit(values, labels, [0.05])
    np.testing.assert_allclose(
        np.diff((unit - fit.centre) @ fit.coefficients[0] + fit.intercepts[0]), np.diff(expected), atol=1e-3
    )


@given(seed=st.integers(0, 99), is_sparse=st.booleans(), n_axes=st.integers(1, 40))
def test_sparse_features_of_low_rank_act_like_the_whole_matrix(seed, is_sparse, n_axes):
    rng, present = np.random.default_rng(seed), np.arange(30) % 4 > 0
    own = rng.normal(size=(11, 30)) * (rng.random((11, 30)) < 0.2) * present
    factors, loadings, offsets = rng.normal(size=(11, 2)), rng.normal(size=(2, 30)), rng.normal(size=30)
    features = FeatureMatrix.of(sparse.csr_array(own) if is_sparse else own).plus(factors, loadings).only(present)
    features, whole = features.shifted(offsets).first(21), ((own + factors @ loadings) * present + offsets)[:, :21]
    along, squares = features.along(axes := rng.normal(size=(21, n_axes)))
    for ours, expected in ((features.toarray(), whole), (along, whole @ axes), (squares, (whole**2).sum(axis=1))):
        np.testing.assert_allclose(ours, expected, atol=1e-11)


def test_a_wide_logistic_fit_copes_with_copies_of_its_samples():
    rng, labels = np.random.default_rng(0), np.arange(800) % 2
    few = (rng.normal(size=(8, 1300)) + 5 * rng.normal(size=(8, 1))).astype(np.float32) / 180
    coefficients, intercept = fit_logistic(values := np.tile(few, (100, 1)), labels, 0.1)
    residuals = softmax(values @ coefficients + intercept, axis=1) - np.eye(2)[labels]
    assert np.abs(values.T @ residuals + 0.1 * coefficients).max() < 1e-3


def test_a_ridge_that_rounding_outweighs_is_raised():
    gram = np.array([[1e6, 1e6 + 0.1], [1e6 + 0.1, 1e6]])
    np.testing.assert_allclose((gram + 0.5 * np.eye(2)) @ solve_gram(gram, np.array([1.0, 2.0]), 0.05), [1, 2])


def test_imputed_values_are_the_conditional_mean_of_the_factor_model():
    rng, labels = np.random.default_rng(0), np.arange(200) % 3
    values = rng.normal(size=(200, 30)) + 2 * rng.normal(size=(3, 30))[labels]
    imputer, present = Imputer.fit(values, labels), np.arange(30) % 3 > 0
    covariance = imputer.loadings.astype(float) @ imputer.loadings.T + np.diag(imputer.noise)
    slopes = np.linalg.solve(covariance[np.ix_(present, present)], covariance[np.ix_(present, ~present)])
    filled = imputer(FeatureMatrix.of(np.where(present, values, 99)), present).toarray()
    np.testing.assert_allclose(
        filled[:, ~present], imputer.mean[~present] + (values - imputer.mean)[:, present] @ slopes, atol=1e-8
    )
    assert np.mean((filled - values)[:, ~present] ** 2) < values.var(axis=0).mean() / 2


def test_only_wild_counts_are_capped_even_where_two_excuse_each_other():
    adata = make_cohort(90, 40)
    counts, labels = adata.X.copy(), adata.obs["label"].cat.codes.to_numpy()
    counts[:, 0] = 0
    counts[[0, 3], 0] = 5000
    capped = without_wild_counts(Cohort.of(sparse.csr_array(counts), np.ones(90), labels)).counts.toarray()
    assert capped[:, 0].max() < 100
    np.testing.assert_array_equal(capped[:, 1:], counts[:, 1:])
