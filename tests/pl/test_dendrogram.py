import numpy as np
import pytest
from anndata import AnnData
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import countclass as cc
from cohorts import make_cohort

SLOT = "countclass_poisson_distance"


def test_draws_scipys_tree_with_names_as_text():
    adata = make_cohort(n=12, classes=("a", "$b_$"))
    adata.obs_names = [rf"$\bad{i}$" for i in range(12)]
    adata.obs.iloc[0, 0] = np.nan
    cc.tl.poisson_distance(adata)
    ax = cc.pl.dendrogram(adata, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    tree = hierarchy.dendrogram(hierarchy.complete(squareform(adata.obsp[SLOT])), no_plot=True)
    expected = np.stack([(np.array(tree["icoord"]) - 5) / 10, tree["dcoord"]], axis=2)
    np.testing.assert_allclose(ax.collections[0].get_segments(), expected[np.argsort(expected[:, 1, 1])])
    assert [text.get_text() for text in ax.get_xticklabels()] == [rf"\$\bad{i}\$" for i in tree["leaves"]]
    assert [len(points.get_offsets()) for points in ax.collections[1:]] == [5, 6, 1]


def test_a_deep_tree_without_labels():
    steps = np.arange(1500.0) ** 2
    adata = AnnData(np.ones((1500, 1)), obsp={SLOT: np.abs(steps[:, None] - steps)})
    ax = cc.pl.dendrogram(adata, linkage="single", ax=Figure().subplots())
    assert len(ax.collections[0].get_segments()) == 1499


def test_says_what_to_run_first():
    with pytest.raises(ValueError, match=r"Run cc\.tl\.poisson_distance"):
        cc.pl.dendrogram(make_cohort())
