import numpy as np
import pytest
from matplotlib.figure import Figure

import countclass as cc
from cohorts import make_cohort


@pytest.fixture(scope="module")
def fitted():
    adata = make_cohort(120, 150, classes=("$a^{$", "_b"), zero_inflation=0.2)
    adata.var_names = [f"$gene_{g}^{{$" for g in range(150)]
    return cc.tl.fit(adata, copy=True)


def drawn(plot, adata, **options):
    ax = Figure().subplots()
    assert plot(adata, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def test_dispersion_shows_every_gene(fitted):
    points = drawn(cc.pl.dispersion, fitted).collections[0].get_offsets()
    np.testing.assert_allclose(points, fitted.var[["countclass_mean", "countclass_dispersion"]])


def test_only_zero_inflated_models_explain_excess_zeros(fitted):
    table = cc.get.zeros(fitted)
    np.testing.assert_allclose(table["observed"], (fitted.X == 0).mean(axis=0))
    assert table["zinb"].mean() == pytest.approx(table["observed"].mean(), abs=0.01)
    assert table["poisson"].mean() < table["nb"].mean() < table["observed"].mean() - 0.1
    assert len(drawn(cc.pl.zeros, fitted).lines) == 5


def test_genes_shows_the_most_important_ones(fitted):
    image = drawn(cc.pl.genes, fitted, n_genes=6).images[0].get_array()
    rows = fitted.var_names.get_indexer(cc.get.genes(fitted).index[:6])
    np.testing.assert_allclose(image, fitted.varm["countclass_log_fold_change"][rows])


@pytest.mark.parametrize("method", ["auto", "zinb", "nb_glm", "svm", "voom_nsc"])
def test_tuning_rings_the_settings_in_the_model(method):
    adata = cc.tl.fit(make_cohort(), method=method, copy=True)
    table, ax = cc.get.tuning(adata), drawn(cc.pl.tuning, adata)
    assert sum(len(line.get_xdata()) for line in ax.lines) == len(table)
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 1], table.loc[table["weight"] > 0, "log_loss"])


@pytest.mark.parametrize("plot", [cc.pl.dispersion, cc.pl.zeros, cc.pl.genes, cc.pl.tuning])
def test_plots_say_what_to_run_first(plot):
    with pytest.raises(ValueError, match=r"Run cc\.tl\."):
        plot(make_cohort())
