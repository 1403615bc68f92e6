import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import countclass as cc
from cohorts import make_cohort

QUICK = {"method": "nb", "cv": 3, "n_repeats": 1}


def test_learning_curve_rises_to_the_cross_validated_figure():
    adata = make_cohort(90, effect=0.25)
    cc.tl.learning_curve(adata, train_sizes=[1.0, 6, 0.5], **QUICK)
    cc.tl.cross_validate(adata, **QUICK)
    curve = cc.get.learning_curve(adata).loc["nb"]
    assert curve.index.tolist() == [6, 30, 60]
    assert curve["brier"].is_monotonic_decreasing
    figures = ["accuracy", "accuracy_low", "auc", "brier", "n_genes"]
    np.testing.assert_allclose(curve.loc[60, figures], cc.get.metrics(adata).loc["nb", figures])


def test_learning_curve_lists_each_size_that_whole_groups_allow_once():
    adata = make_cohort(48, classes=("a", "b"))
    adata.obs["patient"] = np.arange(48) % 12
    cc.tl.learning_curve(adata, group_key="patient", **QUICK)
    assert cc.get.learning_curve(adata).loc["nb"].index.tolist() == [16, 24, 32]


def test_panel_curve_is_cross_validation_at_each_panel_size():
    adata, options = make_cohort(effect=0.5), QUICK | {"method": ["poisson", "nb"]}
    cc.tl.panel_curve(adata, panel_sizes=[12, 4], **options)
    curve = cc.get.panel_curve(adata)
    assert curve.index.tolist() == [("poisson", 4), ("poisson", 12), ("nb", 4), ("nb", 12)]
    assert (curve["n_genes"] <= curve.index.get_level_values("panel_size")).all()
    cc.tl.cross_validate(adata, panel_size=4, **options)
    pd.testing.assert_frame_equal(curve.xs(4, level="panel_size"), cc.get.metrics(adata))


@pytest.mark.parametrize(
    ("tool", "options", "message"),
    [
        (cc.tl.learning_curve, {"train_sizes": [10, 500]}, "up to 24"),
        (cc.tl.learning_curve, {"train_sizes": 10}, "is a list"),
        (cc.tl.panel_curve, {"panel_sizes": [1]}, "at least 2"),
        (cc.tl.panel_curve, {"panel_sizes": []}, "is a list"),
        (cc.tl.panel_curve, {"method": SVC()}, "not a countclass method"),
    ],
)
def test_bad_sizes_are_refused(tool, options, message):
    with pytest.raises(ValueError, match=message):
        tool(make_cohort(), **QUICK | options)
