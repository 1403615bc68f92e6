import anndata
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import countclass as cc


def published(n, dispersion, zeros):
    """Figure 7 of Zhu et al. (2021), read as a table."""
    if dispersion < 0.226:
        return "zinb" if dispersion >= 0.1505 and n > 68 else "zip"
    if n >= 36:
        return "zinb" if zeros < 0.375 or (n > 60 and zeros < 0.525) else "zip"
    if zeros < 0.025:
        return "poisson" if n < 12 else "zinb"
    return "zinb" if zeros < 0.125 and n >= 20 else "zip"


def ask(n, dispersion, zeros, **options):
    return cc.tl.recommend(n_samples=n, dispersion=dispersion, excess_zeros=zeros, **options)


@pytest.fixture
def adata():
    return cc.datasets.simulate(n_samples=80, n_genes=200, dispersion=0.4, zero_inflation=0.2)


def test_published_tree_on_both_sides_of_every_split():
    for n in (11, 12, 19, 20, 35, 37, 60, 61, 68, 69):
        for dispersion in (0.15, 0.151, 0.225, 0.227):
            for zeros in (0.02, 0.03, 0.12, 0.13, 0.37, 0.38, 0.52, 0.53):
                assert ask(n, dispersion, zeros, chooser="published").method == published(n, dispersion, zeros)


def test_reason_states_the_path_through_the_tree():
    reason = ask(70, 0.2, 0.1, chooser="published").reason
    assert "70 samples, dispersion 0.2 and 10.0% excess zeros" in reason
    assert "dispersion is at least 0.1505 but under 0.226 and the number of samples is at least 69" in reason
    assert "outside" not in reason
    assert "outside the simulated range of the number of samples (8 to 96) and dispersion" in ask(500, 2, 0).reason


@given(st.integers(2, 10**6), st.floats(0, 20), st.floats(0, 1), st.sampled_from(["forest", "tree", "published"]))
def test_every_cohort_gets_a_consistent_answer(n, dispersion, zeros, chooser):
    result = ask(n, dispersion, zeros, chooser=chooser)
    assert result.method == result.choices.loc[chooser, "method"]
    assert f"{chooser} chooses {result.method}".replace("published", "published tree") in result.reason
    assert result.regrets[result.choices.loc["forest", "method"]] == result.regrets.min() == 0
    assert repr(result).startswith(f"Recommended method: {result.method}\n")


@pytest.mark.parametrize("chooser", ["forest", "tree"])
def test_learned_choosers_model_what_the_data_have(chooser):
    assert ask(50, 0.0, 0.3, chooser=chooser).method in ("zip", "zinb")
    assert ask(90, 0.2, 0.15, chooser=chooser).method == "zinb"
    assert ask(90, 0.3, 0.0, chooser=chooser).method in ("nb", "zinb")


def test_estimates_recover_the_truth_and_given_numbers_replace_them(adata):
    result = cc.tl.recommend(adata)
    assert (result.n_samples, result.dispersion, result.excess_zeros) == pytest.approx((80, 0.4, 0.2), abs=0.04)
    planned = cc.tl.recommend(adata, n_samples=10, excess_zeros=0)
    assert (planned.n_samples, planned.dispersion, planned.excess_zeros) == (10, result.dispersion, 0)
    adata.X = sparse.csr_matrix(adata.X)
    assert cc.tl.recommend(adata).reason == result.reason


def test_stored_beside_an_untouched_diagnosis_and_model(adata, tmp_path):
    adata.obs["run"] = np.arange(80) // 40
    cc.tl.diagnose(adata, batch_key="run")
    result = cc.tl.recommend(adata, chooser="tree")
    cc.tl.fit(adata, method=result.method)
    adata.write_h5ad(tmp_path / "cohort.h5ad")
    back = anndata.read_h5ad(tmp_path / "cohort.h5ad")
    assert repr(cc.get.recommendation(back)) == repr(result)
    assert cc.get.recommendation(back).regrets.equals(result.regrets)
    assert cc.get.diagnosis(back).batch_key == "run"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chooser": "oracle"}, "chooser is one of"),
        ({"n_samples": 20.5}, "whole number"),
        ({"n_samples": 1}, "whole number"),
        ({"dispersion": -0.1}, "dispersion is"),
        ({"dispersion": np.nan}, "dispersion is"),
        ({"excess_zeros": 30}, "not a percentage"),
        ({"excess_zeros": True}, "share"),
        ({"label_key": "absent"}, "absent"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(adata, options, message):
    with pytest.raises(ValueError, match=message):
        cc.tl.recommend(adata, **options)
    assert list(adata.uns) == ["simulation"]


def test_without_data_all_three_numbers_are_needed():
    with pytest.raises(ValueError, match="missing: dispersion, excess_zeros"):
        cc.tl.recommend(n_samples=30)
    with pytest.raises(TypeError, match="by name"):
        cc.tl.recommend(30)
