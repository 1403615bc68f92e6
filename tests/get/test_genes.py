import numpy as np
import pytest

import countclass as cc
from cohorts import make_cohort


@pytest.mark.parametrize("method", ["nb", "nb_glm"])
def test_the_table_describes_the_selected_genes(method):
    adata = make_cohort(90, effect=0.5)
    adata.X[adata.obs["label"] == "b", 50] *= 16
    cc.tl.fit(adata, method=method, n_genes=15, mask_var=np.arange(80) > 0)
    table = cc.get.genes(adata)
    assert set(table.index) == set(adata.var_names[adata.var["countclass_selected"]])
    assert table["importance"].is_monotonic_decreasing
    assert table["importance"].sum() == pytest.approx(1)
    assert (table["role"] == "classification").all()
    assert table.loc["gene50", ["highest_in", "selection_frequency"]].tolist() == ["b", 1]
    assert table.loc["gene50", "effect"] == pytest.approx(4, abs=0.5)


def test_genes_chosen_by_luck_are_chosen_less_often():
    frequencies = []
    for effect in (0, 2):
        adata = make_cohort(n_genes=400, effect=effect)
        cc.tl.fit(adata, method="nb_glm", class_penalty=0, max_selected=20)
        frequencies.append(cc.get.genes(adata)["selection_frequency"].mean())
    assert frequencies[0] < 0.75 < frequencies[1]


def test_covariate_effects_are_listed_by_name():
    adata = cc.datasets.simulate("glm_covariates", n_genes=40)
    cc.tl.fit(adata, method="nb_glm", covariates=["sex", "age"], n_class_penalties=3)
    table = cc.get.genes(adata)
    effects = table[["covariate_effect[sex]", "covariate_effect[age]"]]
    np.testing.assert_array_equal(effects, adata[:, table.index].varm["countclass_covariate_effect"])
