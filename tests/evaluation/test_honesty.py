"""Quick, seeded versions of the checks in benchmarks/honesty.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.dummy import DummyClassifier

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "honesty.py"
pytestmark = pytest.mark.skipif(not SCRIPT.exists(), reason="the source distribution has no benchmarks")
UNTUNED = {"n_genes": 20, "shrinkage": 0.0, "calibrate": False, "power": 1.0}


@pytest.fixture(scope="module")
def honesty():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def test_no_signal_gives_chance_accuracy(honesty):
    assert 0.42 <= honesty.null_accuracies("poisson", honesty.Design(30, 1, 500), 20).mean() <= 0.56


def test_leave_one_out_gives_chance_accuracy(honesty):
    options = UNTUNED | {"n_genes": None, "cv": "leave_one_out"}
    assert 0.42 <= honesty.null_accuracies("poisson", honesty.Design(12), 25, **options).mean() <= 0.58


@pytest.mark.parametrize("cv", [10, "leave_one_out"])
def test_a_classifier_that_only_counts_classes_scores_chance(honesty, cv):
    assert honesty.null_accuracies(DummyClassifier(), honesty.Design(30, 1, 50), 1, cv=cv, transform="log_cpm") == 0.5


def test_repeated_patients_give_chance_accuracy_only_with_their_groups(honesty):
    design = honesty.Design(20, 3, 300)
    assert 0.42 <= honesty.null_accuracies("poisson", design, 20, **UNTUNED).mean() <= 0.56
    assert honesty.null_accuracies("poisson", design, 5, group_key=None, **UNTUNED | {"n_genes": None}).mean() > 0.7


def test_permutation_p_values_are_uniform_only_with_their_groups(honesty):
    design, options = honesty.Design(8, 3, 60), UNTUNED | {"cv": 2}
    assert honesty.uniformity(honesty.p_values("poisson", design, 30, 4, **options), 4) > 0.01
    assert honesty.uniformity(honesty.p_values("poisson", design, 15, 4, group_key=None, **options), 4) < 0.01


@pytest.mark.parametrize("design", [(30, 1, 50, 0.6), (20, 3, 50, 2.5)], ids=["weak", "grouped and nearly perfect"])
def test_intervals_cover_the_accuracy_on_new_patients(honesty, design):
    accuracy = honesty.coverage("poisson", honesty.Design(*design), 20, n_repeats=1, **UNTUNED).loc["accuracy"]
    assert accuracy["covered"] >= 0.9
    assert accuracy["width"] < 0.45
