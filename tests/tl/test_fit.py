"""Counts and labels as users bring them."""

import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import countclass as cc
from cohorts import make_cohort, make_split, snapshot


@pytest.fixture
def adata():
    return make_cohort(effect=0.4)


def fitted_proba(adata, **options):
    adata = cc.tl.fit(adata, method="zinb", copy=True, **options)
    return cc.get.probabilities(cc.tl.predict(adata, copy=True)).to_numpy()


def refused(adata, message, label_key="label", **options):
    before = snapshot(adata)
    with pytest.raises(ValueError, match=message):
        cc.tl.fit(adata, label_key, **options)
    assert snapshot(adata) == before


def test_importing_is_lazy_and_writes_nothing(tmp_path):
    code = "import sys, countclass; assert not {'numpy', 'anndata'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_refit_replaces_every_slot_of_its_key_only(adata):
    cc.tl.fit(adata, method="zinb", key_added="other")
    cc.tl.fit(adata, method="zinb")
    cc.tl.predict(adata)
    assert adata.obs["countclass_size_factor"].mean() == pytest.approx(1)
    assert {"countclass_dispersion", "countclass_zero_inflation"} < set(adata.var)
    assert adata.varm["countclass_log_fold_change"].shape == (80, 3)
    cc.tl.fit(adata, method="poisson")
    assert [name for name in adata.var if name.startswith("countclass")] == ["countclass_mean", "countclass_selected"]
    assert [name for name in adata.obs if name.startswith("countclass")] == ["countclass_size_factor"]
    assert not adata.obsm
    assert "other_dispersion" in adata.var


def per_million(X):
    return X / X.sum(axis=1, keepdims=True) * 1e6


NOT_COUNTS = {
    "log-normalised": lambda X: np.log1p(per_million(X) / 100),
    "log-normalised ": lambda X: np.log2(X + 1),
    "scaled": lambda X: (X - X.mean(axis=0)) / X.std(axis=0),
    "CPM or TPM": per_million,
    "CPM or TPM ": lambda X: per_million(X / np.linspace(0.5, 9, X.shape[1])).round(2),
    "rounded CPM": lambda X: per_million(X).round(),
    "fixed total": lambda X: per_million(X) / 100,
    "divided by a size factor": lambda X: X / np.linspace(0.7001, 1.3, len(X))[:, None],
}


@pytest.mark.parametrize("kind", NOT_COUNTS)
def test_normalised_values_are_refused_with_the_place_of_the_counts(adata, kind):
    model = cc.tl.fit(adata, method="poisson", copy=True)
    adata.raw = adata.copy()
    adata.X = NOT_COUNTS[kind](adata.X).astype(np.float32)
    refused(adata, rf"{kind.strip()}.*\.raw looks like counts")
    adata.layers["umi"] = adata.raw.X
    with pytest.raises(ValueError, match=rf"{kind.strip()}.*layer='umi'"):
        cc.tl.predict(adata, model)


def test_the_counts_layer_is_the_default(adata):
    expected = fitted_proba(adata)
    adata.layers["counts"], adata.X = adata.X, np.log1p(adata.X)
    np.testing.assert_array_equal(fitted_proba(adata), expected)
    refused(adata, "log-normalised.*layer='counts'", layer=None)
    refused(adata, "no layer 'raw'.*'counts'", layer="raw")


@pytest.mark.parametrize("decimals", [1, 3, 9])
def test_estimated_counts_work(adata, decimals):
    expected = fitted_proba(adata).argmax(axis=1)
    adata.X = (adata.X * np.random.default_rng(0).uniform(0.98, 1.02, adata.shape)).round(decimals)
    assert (fitted_proba(adata).argmax(axis=1) == expected).mean() > 0.9


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("value", "word"), [(-3, "negative"), (-0.5, "negative"), (np.nan, "NaN"), (np.inf, "infinite")]
)
def test_an_invalid_count_is_named(adata, value, word, container):
    model = cc.tl.fit(adata, method="poisson", copy=True)
    adata.X[5, 17] = value
    adata.X = container(adata.X)
    refused(adata, f"'gene17' in sample 'sample-5' is {word}")
    with pytest.raises(ValueError, match=f"'gene17' in sample 'sample-5' is {word}"):
        cc.tl.predict(adata[:, ::-1].copy(), model)


def test_an_empty_sample_is_left_out_and_named(adata):
    expected = cc.tl.fit(adata[1:], copy=True)
    adata.X[0] = 0
    with pytest.warns(UserWarning, match="'sample-0'"):
        cc.tl.fit(adata)
    pd.testing.assert_frame_equal(adata.var, expected.var)
    assert np.isnan(adata.obs["countclass_size_factor"].iloc[0])


def test_a_zero_in_every_gene_stops_only_median_ratio(adata):
    adata.X[np.arange(80) % 36, np.arange(80)] = 0
    assert np.isfinite(fitted_proba(adata)).all()
    refused(adata, "poscounts", normalization="median_ratio")


def with_stored_zeros_and_duplicates(X):
    n, n_genes = X.shape
    halves = np.hstack([X // 2, X - X // 2])
    return sparse.csr_matrix(
        (halves.ravel(), np.tile(np.arange(n_genes), 2 * n), np.arange(n + 1) * 2 * n_genes), X.shape
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint16),
        lambda X: X.astype(np.float32),
        np.asfortranarray,
        with_stored_zeros_and_duplicates,
    ],
)
def test_storage_types_change_nothing(adata, convert):
    expected = fitted_proba(adata)
    adata.X = convert(adata.X)
    np.testing.assert_allclose(fitted_proba(adata), expected, atol=1e-9)


@pytest.mark.parametrize("method", ["auto", "poisson", "zinb"])
def test_counts_above_two_to_the_31(adata, method):
    adata.X[:, -1] += 3e9
    results = []
    for dtype in (np.float64, np.int64, np.uint32):
        typed = ad.AnnData(adata.X.astype(dtype), obs=adata.obs)
        results.append(cc.tl.predict(cc.tl.fit(typed, method=method, copy=True), copy=True).obsm["countclass_proba"])
    assert np.isfinite(results[0]).all()
    np.testing.assert_array_equal(results[1:], [results[0]] * 2)


@pytest.mark.parametrize("classes", [["T/NK", "größer $x$"], [10, 2], [True, False], ["2", "10"]])
@pytest.mark.parametrize("categorical", [False, True])
def test_labels_keep_their_type_through_storage(classes, categorical, tmp_path):
    train, test = make_split(classes=("a", "b"), effect=2)
    labels = [classes[code] for code in train.obs["label"].cat.codes]
    train.obs["label"] = pd.Categorical(labels, classes) if categorical else labels
    cc.io.write_model(cc.tl.fit(train, method="nb", copy=True), tmp_path / "model.h5ad")
    cc.tl.predict(test, cc.io.read_model(tmp_path / "model.h5ad"))
    test.write_h5ad(tmp_path / "calls.h5ad")
    again = ad.read_h5ad(tmp_path / "calls.h5ad")
    calls = again.obs["countclass_label"].tolist()
    assert calls == [classes[code] for code in test.obs["label"].cat.codes]
    assert type(calls[0]) is type(classes[0])
    assert cc.get.probabilities(again[:1]).columns.tolist() == (classes if categorical else sorted(classes))


def test_an_unused_category_is_never_predicted(adata):
    adata.obs["label"] = adata.obs["label"].cat.set_categories(["c", "unused", "a", "b"])
    cc.tl.predict(adata, cc.tl.fit(adata, method="nb", copy=True))
    assert adata.obs["countclass_label"].cat.categories.tolist() == ["c", "a", "b"]


@pytest.mark.parametrize("dtype", ["category", "object", "Int64", "float64"])
def test_missing_labels_are_counted_and_left_alone(adata, dtype):
    expected = cc.tl.fit(adata[4:], method="nb", copy=True)
    adata.obs["label"] = adata.obs["label"].cat.codes.astype(dtype).mask(np.arange(36) < 4)
    before = adata.obs["label"].copy()
    with pytest.warns(UserWarning, match="4 of 36 samples have no label"):
        cc.tl.fit(adata, method="nb")
    pd.testing.assert_series_equal(adata.obs["label"], before)
    pd.testing.assert_frame_equal(adata.var, expected.var)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["x"] * 36, "only one class, 'x'"),
        (["x", "y"] * 17 + ["x", "lonely"], "only one sample has the class 'lonely'"),
        (np.linspace(0.1, 9, 36), "looks continuous"),
        (np.arange(36) + 20, "looks continuous"),
        (["Tumor", "normal", "tumor "] * 12, "'Tumor', 'tumor ' differ only in case or spaces"),
        ([None] * 36, "no labels"),
    ],
)
def test_unusable_labels_are_named(adata, labels, message):
    adata.obs["status"] = labels
    refused(adata, message, "status")


def test_other_mistakes_are_named(adata):
    refused(adata, "'diagnosis' is not a column of .obs. It has 'label'", "diagnosis")
    refused(adata, "method is one of auto", method="magic")
    refused(adata, "slash", key_added="a/b")
    adata.obs["patient"], adata.obs["countclass_label"] = [None, *range(35)], adata.obs["label"]
    refused(adata, "no group for 'sample-0'", group_key="patient")
    refused(adata, "would overwrite", "countclass_label")
    adata.obs["age"] = np.arange(36.0)
    refused(adata, "cannot adjust", method="zinb", covariates=["age"])
    with pytest.raises(TypeError, match="no parameter 'power'"):
        cc.tl.fit(adata, method="nb", power=1)
    adata.var_names = ["twin", *adata.var_names[1:-1], "twin"]
    refused(adata, "'twin'.*Sum them.*var_names_make_unique")


def test_a_view_works_and_its_parent_is_untouched(adata):
    cc.tl.fit(adata, method="poisson")
    before, model = snapshot(adata), adata.uns["countclass"]["json"]
    view = adata[:24]
    cc.tl.fit(view, method="zinb")
    cc.tl.predict(adata[24:], view)
    assert "countclass_dispersion" in view.var
    assert (snapshot(adata), adata.uns["countclass"]["json"]) == (before, model)


def test_a_mask_is_like_dropping_genes(adata):
    adata.var["keep"] = np.arange(80) % 3 > 0
    np.testing.assert_array_equal(fitted_proba(adata, mask_var="keep"), fitted_proba(adata[:, adata.var["keep"]]))


def test_a_generator_seeds_the_fit(adata):
    first, second, other = (fitted_proba(adata, rng=np.random.default_rng(seed)) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, other)


@pytest.mark.real_data
@pytest.mark.parametrize("method", ["auto", "zinb"])
def test_cervical_end_to_end(method, tmp_path):
    cervical = cc.datasets.cervical()
    train, test = cervical[::2].copy(), cervical[1::2].copy()
    cc.tl.fit(train, method=method)
    train.write_h5ad(tmp_path / "train.h5ad")
    cc.tl.predict(test, ad.read_h5ad(tmp_path / "train.h5ad"))
    assert (test.obs["countclass_label"] == test.obs["label"]).mean() > 0.85
