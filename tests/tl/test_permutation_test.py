import pandas as pd
import pytest

import countclass as cc
from cohorts import make_cohort
from countclass.evaluation import METRICS, _study


def test_a_real_signal_gets_the_smallest_p_value():
    adata = make_cohort(24, 40)
    cc.tl.permutation_test(adata, method="poisson", cv=2, n_permutations=9)
    cc.tl.cross_validate(adata, method="poisson", cv=2, n_repeats=1)
    for metric in METRICS:
        row = cc.get.permutation_test(adata, metric).loc["poisson"]
        assert (row["p_value"], row[metric]) == (0.1, cc.get.metrics(adata).loc["poisson", metric])
    assert cc.get.permutation_test(adata)["null_mean"].item() == pytest.approx(1 / 3, abs=0.12)


def test_working_in_waves_changes_nothing(monkeypatch):
    adata, options = make_cohort(24, 40, effect=0), {"method": "poisson", "cv": 2, "n_permutations": 4, "copy": True}
    expected = cc.get.permutation_test(cc.tl.permutation_test(adata, **options))
    monkeypatch.setattr(_study, "_SAMPLES_PER_WAVE", 50)
    pd.testing.assert_frame_equal(cc.get.permutation_test(cc.tl.permutation_test(adata, **options)), expected)


@pytest.mark.parametrize("n_permutations", [0, 2.5, 10**9])
def test_a_bad_number_of_permutations_is_refused(n_permutations):
    with pytest.raises(ValueError, match="n_permutations"):
        cc.tl.permutation_test(make_cohort(), method="nb", n_permutations=n_permutations)
