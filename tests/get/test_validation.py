import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.svm import SVC

import countclass as cc
from cohorts import make_cohort


def validated(classes=("T/NK", "β", "c"), **options):
    adata = make_cohort(38, 40, classes=classes, effect=0.3)[3:]
    return cc.tl.cross_validate(adata, copy=True, **{"method": ["poisson", "nb"], "cv": 3, "n_repeats": 2} | options)


@pytest.fixture(scope="module")
def adata():
    return validated()


@pytest.mark.parametrize(("classes", "cv"), [((False, True), 3), ((1, 5, 7), 0.3)])
def test_figures_are_scikit_learns_on_the_out_of_fold_predictions(classes, cv):
    adata = validated(classes, cv=cv)
    rows, found = cc.get.out_of_fold(adata, "nb"), cc.get.metrics(adata).loc["nb"]
    assert rows["label"].tolist() == adata.obs["label"][rows.index].tolist()
    y, calls, proba = rows["label"].tolist(), rows["predicted"].tolist(), rows.filter(like="probability[").to_numpy()
    one_hot = np.array(y)[:, None] == classes
    expected = {
        "accuracy": sk.accuracy_score(y, calls),
        "balanced_accuracy": sk.balanced_accuracy_score(y, calls),
        "auc": sk.roc_auc_score(one_hot, proba),
        "brier": len(classes) * sk.mean_squared_error(one_hot, proba),
        "log_loss": sk.log_loss(y, proba),
        "baseline_accuracy": one_hot.mean(axis=0).max(),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    per_class = cc.get.class_metrics(adata).loc["nb"]
    assert per_class.index.tolist() == list(classes) and type(per_class.index.tolist()[0]) is type(classes[0])
    (tn, fp), (fn, tp) = sk.multilabel_confusion_matrix(y, calls).transpose(1, 2, 0)
    for name, values in {"sensitivity": tp / (tp + fn), "specificity": tn / (tn + fp)}.items():
        np.testing.assert_allclose(per_class[name], values)
        np.testing.assert_allclose(found.filter(like=f"{name}["), values)
    np.testing.assert_allclose(per_class["precision"], tp / (tp + fp))


def test_confusion_counts_each_sample_once(adata):
    rows = cc.get.out_of_fold(adata, "nb")
    np.testing.assert_allclose(
        cc.get.confusion(adata, "nb"), pd.crosstab(rows["label"].array, rows["predicted"].array) / 2
    )


def test_differences_are_method_minus_reference(adata):
    table = cc.get.metrics(adata)
    forward, backward = cc.get.differences(adata).loc["nb", "poisson"], cc.get.differences(adata, "nb").iloc[0]
    assert forward["brier"] == pytest.approx(table.loc["nb", "brier"] - table.loc["poisson", "brier"])
    assert forward["accuracy_low"] == pytest.approx(-backward["accuracy_high"])


def test_a_classifier_without_probabilities_has_an_auc_but_no_brier_score():
    adata = validated(("a", "b"), method=SVC())
    found, rows = cc.get.metrics(adata).loc["SVC"], cc.get.out_of_fold(adata)
    assert found[["brier", "brier_low", "log_loss"]].isna().all() and rows["probability[b]"].isna().all()
    assert 0.6 < found["auc"] == pytest.approx(sk.roc_auc_score(rows["label"] == "b", rows["score[b]"]))


@pytest.mark.parametrize("form", ["h5ad", "zarr", "lazy"])
def test_results_survive_storage(form, tmp_path):
    adata, options = validated(), {"method": "poisson", "cv": 2, "n_repeats": 1}
    cc.tl.permutation_test(adata, n_permutations=2, **options)
    cc.tl.learning_curve(adata, train_sizes=[0.5], **options)
    cc.tl.panel_curve(adata, panel_sizes=[5], **options)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="anndata|zarr")  # about the zarr format, whatever is stored
        warnings.filterwarnings("ignore", ".*zarr.*")
        (adata.write_h5ad if form == "h5ad" else adata.write_zarr)(tmp_path / "a")
        read = {"h5ad": ad.read_h5ad, "zarr": ad.read_zarr, "lazy": ad.experimental.read_lazy}[form](tmp_path / "a")
    for getter in (
        cc.get.metrics,
        cc.get.out_of_fold,
        cc.get.permutation_test,
        cc.get.learning_curve,
        cc.get.panel_curve,
    ):
        pd.testing.assert_frame_equal(getter(read), getter(adata))


def test_reordering_keeps_results_and_subsetting_fails_clearly(adata):
    pd.testing.assert_frame_equal(cc.get.out_of_fold(adata[::-1, :5].copy()), cc.get.out_of_fold(adata))
    with pytest.raises(ValueError, match=r"about 35 samples.*lacks 'sample-3'"):
        cc.get.metrics(adata[1:])


def test_half_a_result_fails_clearly_and_can_be_replaced(adata):
    half = adata.copy()
    del half.uns["countclass_cv"]["json"]
    with pytest.raises(ValueError, match="cannot be read: 'json' is missing"):
        cc.get.metrics(half)
    cc.tl.cross_validate(half, method="poisson", cv=2, n_repeats=1)
    assert cc.get.metrics(half).attrs["scheme"] == "stratified 2-fold"


def test_bad_requests_are_named(adata):
    with pytest.raises(ValueError, match=r"Run cc\.tl\.cross_validate first"):
        cc.get.metrics(make_cohort())
    with pytest.raises(ValueError, match="These were: poisson, nb"):
        cc.get.confusion(adata, "zinb")
    with pytest.raises(ValueError, match="level"):
        cc.get.metrics(adata, level=95)
