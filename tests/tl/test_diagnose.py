import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.stats import kruskal
from scipy.stats.contingency import association

import countclass as cc
from cohorts import make_cohort


def no_signal(n=40, **options):
    return make_cohort(n, classes=("a", "b"), effect=0, **options)


@pytest.mark.parametrize(("dispersion", "excess"), [(0, 0), (0.4, 0), (0.2, 0.3)])
def test_dispersion_and_excess_zeros_are_recovered(dispersion, excess):
    adata = make_cohort(90, 300, dispersion=dispersion, zero_inflation=excess)
    found = cc.tl.diagnose(adata)
    assert found.dispersion == pytest.approx(dispersion, abs=0.05)
    assert found.excess_zeros == pytest.approx(excess, abs=0.02)
    assert found.zeros == pytest.approx((adata.X == 0).mean())
    assert found.classes["samples"].to_dict() == {"a": 30, "b": 30, "c": 30}
    assert found.classes.loc["b", "median_depth"] == np.median(adata.X[1::3].sum(axis=1))


def test_a_batch_90_percent_aligned_with_class_is_called_confounded():
    adata = no_signal()
    adata.obs["run"] = np.arange(40) % 2 ^ (np.arange(40) < 4)
    found = cc.tl.diagnose(adata, batch_key="run")
    assert found.batch.confounded and "Batch ('run') and class are confounded" in str(found) and "90%" in str(found)
    table = pd.crosstab(adata.obs["run"], adata.obs["label"]).to_numpy()
    np.testing.assert_array_equal(found.batches, table)
    assert found.batch.strength == pytest.approx(association(table))
    assert "completely confounded" in str(cc.tl.diagnose(adata, batch_key="label"))


def test_complete_confounding_is_named_in_a_cohort_too_small_for_significance():
    found = cc.tl.diagnose(no_signal(6), batch_key="label")
    assert found.batch.p_value > 0.05 and "completely confounded" in str(found)


def test_a_balanced_batch_with_gaps_is_not():
    adata = no_signal()
    adata.obs["run"] = pd.Categorical(["x"] * 20 + ["y"] * 16 + [None] * 4)
    found = cc.tl.diagnose(adata, batch_key="run")
    assert "confounded" not in str(found) and "Nothing stands out" in str(found)
    assert found.batches.loc["(missing)"].tolist() == [2, 2]


def test_depth_that_follows_the_class_is_called_confounded():
    adata = no_signal()
    adata.X[::2] *= 3
    found, depth = cc.tl.diagnose(adata), adata.X.sum(axis=1)
    assert "Depth and class are confounded: the median depth of 'a'" in str(found)
    assert found.depth.strength**2 == pytest.approx(kruskal(depth[::2], depth[1::2]).statistic / 39)


def test_a_patients_samples_are_one_piece_of_evidence():
    adata = no_signal(60)
    adata.obs["patient"] = np.arange(60) % 6
    adata.obs["run"] = adata.obs["patient"].isin([0, 2, 1])
    assert cc.tl.diagnose(adata, batch_key="run", group_key=None).batch.p_value < 0.05
    grouped = cc.tl.diagnose(adata, batch_key="run", group_key="patient")
    assert grouped.batch.p_value > 0.5 and "Fewer than 5 groups" in str(grouped)


def test_small_unbalanced_and_shallow_are_named_and_stored(tmp_path):
    adata = no_signal()[(np.arange(40) % 2 == 0) | (np.arange(40) < 6)].copy()
    adata.X[0] //= 50
    adata.obs["run"] = np.arange(23) // 12
    summary = str(cc.tl.diagnose(adata, batch_key="run"))
    assert all(words in summary for words in ("Fewer than 5 samples in 'b'", "unbalanced", "median depth: 1."))
    adata.write_h5ad(tmp_path / "a.h5ad")
    assert str(cc.get.diagnosis(ad.read_h5ad(tmp_path / "a.h5ad"))) == summary


def test_a_continuous_batch_is_refused():
    adata = no_signal()
    adata.obs["rin"] = np.linspace(5, 9, 40)
    with pytest.raises(ValueError, match=r"obs\['rin'\].*continuous"):
        cc.tl.diagnose(adata, batch_key="rin")
    assert not adata.uns


def test_a_wide_cohort_is_described_by_some_of_its_genes():
    adata = cc.datasets.simulate(n_samples=60, n_genes=20_000, dispersion=0.3, zero_inflation=0.2)
    diagnosis = cc.tl.diagnose(adata)
    assert (diagnosis.dispersion, diagnosis.excess_zeros) == pytest.approx((0.3, 0.2), abs=0.03)
    assert diagnosis.n_expressed > 15_000
    assert diagnosis.zeros == pytest.approx((adata.X == 0).mean())
