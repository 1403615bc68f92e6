"""The default method on other platforms, depths and sizes. Each of its rules has a test that fails without it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from anndata import AnnData
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import countclass as cc
from cells import Tissue, balanced_error
from cohorts import draw_counts
from countclass.models import ZINBLDA, CountClassifier


@cache
def fitted(**options):
    tissue = Tissue(**options)
    return tissue, CountClassifier().fit(*tissue.draw(900))


def test_the_marker_discriminant_takes_over_on_another_platform():
    tissue, model = fitted(marker=2.5, subtle=0.4)
    at_home = replace(model.model_, elsewhere=None)
    errors = []
    for _ in range(8):
        X, y = tissue.draw(200, platform=0.9)
        alone = CountClassifier()
        alone.model_, alone.classes_, alone.n_features_in_ = at_home, model.classes_, model.n_features_in_
        errors.append([balanced_error(one.predict(X), y) for one in (model, alone)])
    ours, without = np.mean(errors, axis=0)
    assert ours < 0.7 * without


def test_the_cohorts_class_mix_is_assumed_only_at_home_and_a_given_prior_everywhere():
    tissue = Tissue(shares=(0.9, 0.1), marker=1.2, subtle=0)
    X, y = tissue.draw(600)
    own, given = (CountClassifier(prior=prior).fit(X, y) for prior in ("empirical", np.bincount(y)))
    assert own.model_.elsewhere.trust > 0.5
    for platform, expected in ((0, 0), (1, np.log(np.sum(y == 0) / np.sum(y == 1)))):
        new = tissue.draw(200, platform=platform)[0]
        moved = np.diff(own.predict_log_proba(new)) - np.diff(given.predict_log_proba(new))
        assert np.median(moved) == pytest.approx(own.model_.elsewhere.trust * expected, abs=0.05)


def test_markers_that_fail_at_home_are_not_trusted_elsewhere():
    adata = cc.datasets.simulate(n_samples=50, dispersion=0, zero_inflation=0.3)
    assert CountClassifier().fit(adata.X, adata.obs["label"]).model_.elsewhere is None


@pytest.mark.parametrize("n_cells", [30, 300])
def test_sums_of_cells_are_called_better_than_single_cells_and_not_flagged(n_cells):
    tissue = Tissue(marker=1.0, subtle=0.05)
    model = CountClassifier().fit(*tissue.draw(1500, depth=0.5))
    X, y = tissue.draw(6000, depth=0.5, shares=np.ones(4))
    labels = np.arange(40) % 4
    sums = np.array([X[tissue.rng.choice(np.flatnonzero(y == label), n_cells)].sum(axis=0) for label in labels])
    calls = model.classify(sums)
    assert np.mean(calls.labels != labels) <= balanced_error(model.predict(X), y) / 4
    assert not calls.flags.any()


def test_a_type_with_few_reads_is_still_itself_when_summed():
    rng, labels = np.random.default_rng(0), np.arange(6000) % 2
    # One gene tells them apart. The many zeros of the shallow type seem to as well, until its cells are summed.
    mean = np.where(labels[:, None], 0.3, 1.5) * rng.lognormal(0, 0.3, 200)
    mean[:, 0] *= np.where(labels, 8, 1)
    X = rng.poisson(mean)
    sums = X[1000:][labels[1000:] == 1].reshape(25, 100, 200).sum(axis=1)
    assert CountClassifier().fit(X[:1000], labels[:1000]).predict(sums).mean() > 0.9


def peers_errors(X, y, new, truth):
    logs = [np.log1p(counts / counts.sum(axis=1, keepdims=True) * X.sum(axis=1).mean()) for counts in (X, new)]
    known, unknown = ((values - logs[0].mean(axis=0)) / logs[0].std(axis=0) for values in logs)
    peers = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"), LogisticRegression(max_iter=1000)
    return [balanced_error(peer.fit(known, y).predict(unknown), truth) for peer in peers]


def test_many_close_and_rare_types_keep_gaining_from_cells_beyond_the_subsample(monkeypatch):
    monkeypatch.setattr(CountClassifier, "cohort_limit", 600)
    tissue = Tissue(shares=0.7 ** np.arange(10), marker=1.2, subtle=0.1)
    (X, y), (new, truth) = tissue.draw(6000), tissue.draw(4000)
    few, many = (balanced_error(CountClassifier().fit(X[:n], y[:n]).predict(new), truth) for n in (1200, 6000))
    assert many < few - 0.03
    assert many <= min(peers_errors(X, y, new, truth))


def test_a_type_that_only_one_study_has_is_kept():
    tissue = Tissue(marker=1.6)
    studies = [tissue.draw(300, platform=0.3, shares=(1, 1, 1, number == 0)) for number in range(4)]
    X, y = map(np.concatenate, zip(*studies, strict=True))
    adata = AnnData(X, obs={"label": y, "study": np.repeat(list("abcd"), 300)})
    model = cc.get.estimator(cc.tl.fit(adata, group_key="study", copy=True))
    assert np.isfinite(model.model_.held_out.mean).all()
    new, truth = tissue.draw(600, shares=np.ones(4))
    assert np.mean(model.predict(new)[truth == 3] == 3) > 0.8


@pytest.mark.parametrize(("n", "zero_inflation"), [(8, 0.1), (16, 0.3)])
def test_tiny_cohorts_of_independent_genes_do_as_well_as_their_likelihood(n, zero_inflation):
    errors = []
    for seed in range(25):
        adata = cc.datasets.simulate(n_samples=n + 100, dispersion=0, zero_inflation=zero_inflation, rng=1000 + seed)
        X, y = adata.X, adata.obs["label"]
        errors.append([1 - kind().fit(X[:n], y[:n]).score(X[n:], y[n:]) for kind in (CountClassifier, ZINBLDA)])
    ours, likelihood = np.mean(errors, axis=0)
    assert ours < likelihood + 0.015


def test_clusters_that_cut_a_continuum_get_a_logistic_regression(monkeypatch):
    rng = np.random.default_rng(0)
    state = rng.normal(size=(4000, 5))
    y = (state @ rng.normal(size=(5, 12)) + rng.normal(0, 0.7, 12)).argmax(axis=1)
    X = draw_counts(rng, np.exp(2 + state @ rng.normal(0, 0.3, (5, 60))))
    X, y = (part[np.bincount(y[:1500], minlength=12)[y] > 5] for part in (X, y))
    model = CountClassifier().fit(X[:1500], y[:1500])
    assert model.member_weights_["logistic"] > 0.3
    monkeypatch.setattr("countclass.models.auto._blend._SAMPLES_FOR_LOGISTIC", 10_000)
    without = CountClassifier().fit(X[:1500], y[:1500])
    ours, theirs = (log_loss(y[1500:], one.predict_proba(X[1500:])) for one in (model, without))
    assert ours < theirs - 0.01


def test_near_equal_settings_share_a_member_and_those_far_behind_cost_no_time():
    tuning = fitted(marker=1.0, subtle=0.05)[1].model_.tuning
    own = tuning.among(np.array([setting["member"] == "markers" for setting in tuning.settings]))
    shares = own.weights / own.weights.sum()
    assert shares.max() < 0.5
    assert (shares == 0).any() and shares[shares > 0].min() >= 0.02


def test_the_likelihood_drops_genes_that_hardly_count():
    adata = cc.datasets.simulate(n_samples=50, n_genes=1000, de_rate=0.03, effect_size=1, dispersion=0)
    model = CountClassifier().fit(adata.X, adata.obs["label"])
    assert model.member_weights_["zinb"] == 1
    assert (model.model_.rule.importance > 0).sum() < 300


def test_small_cohorts_get_steadier_probabilities_from_repeated_folds():
    rng, labels = np.random.default_rng(0), np.arange(116) % 2
    log_mean = 4 + np.outer(labels, rng.normal(0, 0.15, 200)) + rng.normal(size=(116, 3)) @ rng.normal(0, 0.2, (3, 200))
    X = draw_counts(rng, np.exp(log_mean), 0.1)
    fits = [CountClassifier(random_state=seed).fit(X[:16], labels[:16]) for seed in range(12)]
    spread = np.std([model.predict_proba(X[16:])[:, 1] for model in fits], axis=0).mean()
    assert spread < 0.04
