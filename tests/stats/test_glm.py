from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cohorts import draw_counts
from countclass._data import Cohort
from countclass._stats.dispersion.shrinkage import GRID
from countclass._stats.glm import (
    Observations,
    PenaltyPath,
    Solver,
    _inference,
    _solver,
    dispersion_given_design,
    likelihood_ratio,
    solve_in_chunks,
)
from glm_oracle import GeneProblem


def regression_cohort(n=40, n_genes=8, n_classes=3, n_covariates=2, level=3.0, depth_spread=0.4, seed=0):
    """Genes of dispersion 0.2 that depend on class and covariates, each with at least one count."""
    rng = np.random.default_rng(seed)
    labels, design = np.arange(n) % n_classes, rng.normal(size=(n, n_covariates))
    size = rng.lognormal(0, depth_spread, n)
    logs = rng.normal(level, 1, n_genes) + rng.normal(0, 0.5, (n_classes, n_genes))[labels]
    logs += design @ rng.normal(0, 0.4, (n_covariates, n_genes))
    counts = draw_counts(rng, size[:, None] * np.exp(logs), 0.2).astype(float)
    counts[0, counts.sum(axis=0) == 0] = 1
    return Cohort.of(sparse.csr_array(counts), size, labels, design)


def observe(cohort):
    return Observations.of_cohort(cohort, np.arange(cohort.n_genes))


def problems(cohort, dispersion, *penalties):
    columns = zip(cohort.counts.toarray().T, dispersion, strict=True)
    return [GeneProblem(x, cohort.size, cohort.labels, cohort.design, own, *penalties) for x, own in columns]


def worst_violation(cohort, dispersion, coefficients, *penalties):
    pairs = zip(problems(cohort, dispersion, *penalties), coefficients.T, strict=True)
    return max(problem.violation(b) for problem, b in pairs)


@given(
    n=st.sampled_from([14, 40, 200]),
    n_classes=st.integers(2, 7),
    n_covariates=st.integers(0, 4),
    level=st.floats(-3, 9),
    class_penalty=st.sampled_from([0, 0.01, 0.5, 3, 20]),
    covariate_penalty=st.sampled_from([0, 0.3, 10]),
    seed=st.integers(0, 1000),
)
def test_optimality_conditions_hold(n, n_classes, n_covariates, level, class_penalty, covariate_penalty, seed):
    cohort = regression_cohort(n, 12, n_classes, n_covariates, level, seed=seed)
    dispersion = np.geomspace(0.01, 10, 12)
    coefficients = solve_in_chunks(observe(cohort), dispersion, class_penalty, covariate_penalty)
    assert worst_violation(cohort, dispersion, coefficients, class_penalty, covariate_penalty) < 1e-6


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("n_covariates", "penalties"), [(0, (4, 0)), (2, (4, 0)), (2, (1, 15))])
def test_the_objective_matches_a_general_solver(n_classes, n_covariates, penalties):
    cohort, dispersion = regression_cohort(n_classes=n_classes, n_covariates=n_covariates), np.full(8, 0.2)
    coefficients = solve_in_chunks(observe(cohort), dispersion, *penalties)
    for problem, b in zip(problems(cohort, dispersion, *penalties), coefficients.T, strict=True):
        assert problem.objective(b) == pytest.approx(problem.minimum(), abs=1e-6, rel=0)


def statsmodels_fit(x, cohort, dispersion, *, classes=True):
    indicators = np.eye(cohort.n_classes)[cohort.labels] if classes else np.ones(cohort.n_samples)
    family = sm.families.NegativeBinomial(alpha=dispersion) if dispersion else sm.families.Poisson()
    return sm.GLM(x, np.column_stack([indicators, cohort.design]), family, exposure=cohort.size).fit(tol=1e-12)


@pytest.mark.parametrize("dispersion", [0.0, 0.2])
@pytest.mark.parametrize("n_covariates", [0, 2])
def test_without_penalties_it_is_statsmodels_regression(n_covariates, dispersion):
    cohort = regression_cohort(n=90, n_covariates=n_covariates)
    coefficients = solve_in_chunks(observe(cohort), np.full(8, dispersion), 0, 0)
    for x, b in zip(cohort.counts.toarray().T, coefficients.T, strict=True):
        expected = statsmodels_fit(x, cohort, dispersion).params
        np.testing.assert_allclose(np.append(b[0] + b[1:4], b[4:]), expected, atol=1e-5)


def test_a_warm_path_is_optimal_and_genes_enter_where_predicted():
    cohort, dispersion = regression_cohort(n_genes=20, n_classes=4), np.full(20, 0.2)
    path = PenaltyPath(observe(cohort), dispersion, 5.0)
    for n_selected in (0, 1, 7, 19, 20):
        penalty = path.penalty_for(n_selected)
        genes, solution = path(penalty)
        coefficients = solve_in_chunks(observe(cohort), dispersion, np.inf, 5.0)
        coefficients[:, genes] = solution
        assert coefficients[1:5].any(axis=0).sum() == n_selected
        assert worst_violation(cohort, dispersion, coefficients, penalty, 5.0) < 1e-6


def test_the_penalty_can_rise_again():
    cohort, dispersion = regression_cohort(n_classes=5), np.full(8, 0.2)
    solver = Solver.of(observe(cohort), dispersion)
    for penalties in [(0, 0), (8, 20), (1000, 1000), (0.1, 1)]:
        assert worst_violation(cohort, dispersion, solver.solve(*penalties), *penalties) < 1e-6


def test_empty_classes_and_collinear_covariates_have_a_finite_optimum():
    cohort, dispersion = regression_cohort(), np.full(8, 0.2)
    counts, (first, second) = cohort.counts.toarray(), cohort.design.T
    counts[cohort.labels == 0, 0] = counts[second > 0, 1] = counts[1:, 2] = 0
    counts[:, 3] *= 2.0**31
    design = np.column_stack([first, first, second > 0, 0 * first])
    cohort = replace(cohort, stored=sparse.csr_array(counts), design=design)
    coefficients = solve_in_chunks(observe(cohort), dispersion, 0, 0)
    assert np.abs(coefficients).max() < 40
    assert worst_violation(cohort, dispersion, coefficients, 0, 0) < 1e-6
    np.testing.assert_allclose(coefficients[4], coefficients[5], atol=1e-6)


@given(depth_spread=st.sampled_from([0, 1e-9, 0.1, 1, 3]), level=st.floats(-4, 8), seed=st.integers(0, 1000))
def test_condensed_rows_have_the_same_likelihood(depth_spread, level, seed):
    cohort = regression_cohort(1200, 8, 2, 1, level, depth_spread, seed)
    whole = Observations.of(replace(cohort, design=np.sign(cohort.design)), cohort.labels, 2)
    halves = [whole.take(rows).condensed() for rows in np.split(np.arange(1200), 2)]
    condensed = Observations.joined(halves).condensed()
    assert len(condensed.labels) < 400
    model = whole.rough_coefficients(by_class=False) + 0.3, np.geomspace(1e-4, 40, 8)
    np.testing.assert_allclose(condensed.log_likelihood(*model)[1], whole.log_likelihood(*model)[1], rtol=1e-8)
    actual, expected = (rows.derivatives(np.arange(8), *model) for rows in (condensed, whole))
    np.testing.assert_allclose(actual / expected[0, 1], expected / expected[0, 1], atol=1e-8)


def test_chunks_of_genes_change_nothing(monkeypatch):
    cohort = regression_cohort(n_genes=150)
    dispersion = dispersion_given_design(cohort)
    statistic = likelihood_ratio(cohort, dispersion)
    monkeypatch.setattr(_solver, "_DERIVATIVES_PER_CHUNK", 1)
    np.testing.assert_allclose(dispersion_given_design(cohort), dispersion, rtol=1e-6)
    np.testing.assert_allclose(likelihood_ratio(cohort, dispersion), statistic, atol=1e-6)


def test_the_adjusted_likelihood_is_cox_and_reids():
    cohort = regression_cohort(n_genes=3)
    curves = _inference._adjusted_curves(observe(cohort))
    matrix = np.column_stack([np.eye(3)[cohort.labels], cohort.design])
    for x, curve in zip(cohort.counts.toarray().T, curves, strict=True):
        for dispersion, actual in list(zip(GRID, curve, strict=True))[5:12]:
            mean = statsmodels_fit(x, cohort, dispersion).mu
            information = matrix.T * (mean * (1 + dispersion * x) / (1 + dispersion * mean) ** 2) @ matrix
            terms = x * np.log(mean) - (x + 1 / dispersion) * np.log1p(dispersion * mean)
            assert actual == pytest.approx(terms.sum() - np.linalg.slogdet(information)[1] / 2, abs=0.02)


def test_dispersion_is_recovered_only_given_the_covariates():
    cohort = regression_cohort(n=20, n_genes=600, n_covariates=4)
    adjusted = dispersion_given_design(cohort)
    assert np.median(adjusted) == pytest.approx(0.2, rel=0.07)
    assert np.median(dispersion_given_design(replace(cohort, design=cohort.design[:, :0]))) > 0.5
    redundant = replace(cohort, design=np.column_stack([cohort.design, cohort.design[:, 0], np.zeros(20)]))
    np.testing.assert_allclose(dispersion_given_design(redundant), adjusted, rtol=0.01)


def test_the_statistic_is_statsmodels_likelihood_ratio():
    cohort = regression_cohort()
    expected = [
        2 * (statsmodels_fit(x, cohort, 0.2).llf - statsmodels_fit(x, cohort, 0.2, classes=False).llf)
        for x in cohort.counts.toarray().T
    ]
    np.testing.assert_allclose(likelihood_ratio(cohort, np.full(8, 0.2)), expected, atol=1e-4)
