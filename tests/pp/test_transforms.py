import anndata as ad
import numpy as np
import pytest
from scipy import sparse

import countclass as cc
from cohorts import make_split, snapshot

KINDS = {"vst": cc.transforms.VST, "rlog": cc.transforms.RLog, "voom": cc.transforms.Voom}
each = pytest.mark.parametrize("name", KINDS)


@each
def test_writes_what_the_transformer_gives(name):
    train = make_split()[0]
    counts, labels = train.X.copy(), train.obs["label"]
    train.X = sparse.csr_matrix(counts)
    getattr(cc.pp, name)(train, "label", normalization="total")
    fitted = KINDS[name](normalization="total").fit(counts, labels)
    np.testing.assert_allclose(train.layers[f"countclass_{name}"], fitted.transform(counts))
    np.testing.assert_array_equal(train.X.toarray(), counts)
    if name == "voom":
        np.testing.assert_allclose(train.layers["countclass_voom_weights"], fitted.weights(counts, labels))
    else:
        assert train.uns[f"countclass_{name}"]["trend"] == fitted.frozen_.trend.form


@each
def test_a_stored_reference_transforms_one_sample_by_gene_name(name, tmp_path):
    (train, test), apply = make_split(), getattr(cc.pp, name)
    expected = KINDS[name]().fit(train.X).transform(test.X)
    apply(train, copy=True).write_h5ad(tmp_path / "train.h5ad")
    one = apply(test[:1, ::-1], reference=ad.read_h5ad(tmp_path / "train.h5ad"), copy=True)
    np.testing.assert_allclose(one.layers[f"countclass_{name}"], expected[:1, ::-1], atol=1e-8)


@each
def test_missing_genes_are_not_zeros_and_unknown_ones_are_nan(name):
    (train, test), apply = make_split(), getattr(cc.pp, name)
    apply(train, normalization="total")
    whole = apply(test, reference=train, copy=True).layers[f"countclass_{name}"]
    test.var_names = [f"other{g}" if g >= 50 else gene for g, gene in enumerate(test.var_names)]
    with pytest.warns(UserWarning, match="50 of the reference's 80"), pytest.warns(UserWarning, match="NaN: 'other50'"):
        apply(test, reference=train)
    values = test.layers[f"countclass_{name}"]
    assert np.isnan(values[:, 50:]).all()
    assert abs(np.mean(values[:, :50] - whole[:, :50])) < 0.1


def test_voom_names_empty_samples():
    train = make_split()[0]
    train.X[4] = 0
    with pytest.warns(UserWarning, match="without any count: 'sample-4'"):
        cc.pp.voom(train, "label")


def test_bad_input_is_named_and_nothing_is_written():
    train, test = make_split()
    before = snapshot(test)
    with pytest.raises(ValueError, match=r"Run cc\.pp\.vst on it"):
        cc.pp.vst(test, reference=train)
    cc.pp.vst(train)
    with pytest.raises(ValueError, match="leave out label_key"):
        cc.pp.vst(test, "label", reference=train)
    with pytest.raises(ValueError, match=r"Too few .* have 5 of"):
        cc.pp.vst(test[:, :5], reference=train)
    test.X[2, 3] = -1
    with pytest.raises(ValueError, match="'gene3' in sample 'sample-38'"):
        cc.pp.rlog(test)
    assert snapshot(test) == before
    cc.tl.fit(train, method="poisson", key_added="countclass_rlog")
    with pytest.raises(ValueError, match="holds a model"):
        cc.pp.rlog(train)
    train.obs.loc["sample-1", "label"] = np.nan
    with pytest.raises(ValueError, match="no label for 'sample-1'"):
        cc.pp.voom(train, "label")
    with pytest.raises(ValueError, match="over the limit"):
        cc.pp.vst(ad.AnnData(sparse.csr_matrix((20_000, 20_000))))
