import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp

from cohorts import draw_counts
from countclass._data import stratified_subsample
from countclass._training import OutOfFold, assign_folds
from countclass._training.calibration import fit_slope, fit_weights
from countclass.models import NBLDA

class_sizes = st.lists(st.integers(1, 40), min_size=2, max_size=5)


@given(sizes=class_sizes, n_folds=st.integers(2, 10), seed=st.integers(0, 999))
def test_folds_spread_every_class_evenly(sizes, n_folds, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    fold_of = assign_folds(labels, None, n_folds, np.random.default_rng(seed))
    for label in range(len(sizes)):
        assert np.ptp(np.bincount(fold_of[labels == label], minlength=n_folds)) <= 1


@given(sizes=class_sizes, n_groups=st.integers(1, 30), seed=st.integers(0, 999))
def test_folds_keep_groups_whole(sizes, n_groups, seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    groups = rng.integers(n_groups, size=len(labels))
    fold_of = assign_folds(labels, groups, 5, rng)
    assert len(set(zip(groups, fold_of, strict=True))) == len(set(groups))
    assert len(set(fold_of)) == min(5, len(set(groups)))


@given(sizes=class_sizes, size=st.integers(5, 100))
def test_a_subsample_takes_from_large_classes_first(sizes, size):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    kept = np.bincount(labels[stratified_subsample(labels, size, np.random.default_rng(0))])
    np.testing.assert_array_equal(kept, np.minimum(sizes, kept.max()))
    assert min(size, len(labels)) - len(sizes) < kept.sum() <= size


@given(seed=st.integers(0, 999), signal=st.floats(0.5, 20), scale=st.sampled_from([1e-3, 1.0, 1e6]))
def test_the_slope_minimises_the_smoothed_cross_entropy(seed, signal, scale):
    rng = np.random.default_rng(seed)
    sizes = np.array([30, 15, 5])
    labels, log_prior = np.repeat(np.arange(3), sizes), np.log(sizes / 50)
    own = np.eye(3)[labels]
    scores = rng.normal(size=(50, 3)) + signal * own
    doubt = 0.5 / (sizes + 1)[labels]

    def loss(slope):
        logs = log_softmax(slope * scores + log_prior, axis=1)
        return -((1 - doubt) * logs[own > 0] + doubt * logsumexp(logs, b=1 - own, axis=1)).sum()

    slope = fit_slope(OutOfFold(None, labels, sizes, sizes / 50, log_prior, None), scale * scores) * scale
    assert loss(slope) == pytest.approx(minimize_scalar(loss, bounds=(1e-3, 50), options={"xatol": 1e-9}).fun, abs=1e-2)


@given(seed=st.integers(0, 999), scale=st.integers(1, 3))
def test_the_gradient_of_the_loss_matches_its_differences(seed, scale):
    rng, sizes = np.random.default_rng(seed), np.array([9, 4, 2])
    held_out = OutOfFold(
        None, np.repeat(np.arange(3), sizes), sizes, np.array([0.2, 0.3, 0.5]), rng.normal(size=3), None
    )
    evidence, direction = rng.normal(0, 3 * scale, (2, 15, 3))
    ahead, behind = (held_out.loss(evidence + step * direction) for step in (1e-6, -1e-6))
    assert np.vdot(held_out.loss_by_class(evidence.T.copy())[1], direction.T) == pytest.approx(
        (ahead - behind) / 2e-6, abs=1e-6
    )


@pytest.mark.parametrize(("n", "proportions"), [(20_000, (0.8, 0.2, 0)), (30, (1 / 3, 1 / 3, 1 / 3))])
def test_many_samples_recover_the_members_proportions_and_few_keep_those_expected(n, proportions):
    rng = np.random.default_rng(0)
    evidence, offsets = rng.normal(0, 2, (3, n, 3)), np.array([0.4, -0.1, -0.3])
    labels = (np.tensordot([0.8, 0.2, 0], evidence, 1) + offsets + rng.gumbel(size=(n, 3))).argmax(axis=1)
    held_out = OutOfFold(None, labels, np.bincount(labels), np.bincount(labels) / n, np.zeros(3), None)
    factors, found = fit_weights(held_out, evidence, np.full(3, 1 / 3))
    np.testing.assert_allclose(factors / factors.sum(), proportions, atol=0.06)
    assert n < 100 or np.allclose(found, offsets, atol=0.04)


def test_groups_keep_repeated_patients_from_inflating_confidence():
    rng = np.random.default_rng(0)
    confidence = {"ignored": [], "given": []}
    for _ in range(5):
        patients = np.repeat(np.arange(20), 3)
        X = draw_counts(rng, rng.lognormal(3, 0.5, (20, 200))[patients])
        new = draw_counts(rng, rng.lognormal(3, 0.5, (100, 200)))
        for name, groups in (("ignored", None), ("given", patients)):
            model = NBLDA().fit(X, patients % 2, groups=groups)
            confidence[name].append(model.predict_proba(new).max(axis=1).mean())
    assert np.mean(confidence["given"]) < np.mean(confidence["ignored"]) - 0.05


def test_classes_that_each_sit_in_one_group_cannot_be_tuned():
    X, y = np.random.default_rng(0).poisson(9, (12, 20)), np.arange(12) % 2
    with pytest.raises(ValueError, match="at least two groups"):
        NBLDA().fit(X, y, groups=y)
