import numpy as np
import pytest
from matplotlib.figure import Figure

import countclass as cc


@pytest.mark.parametrize("chooser", ["forest", "tree", "published"])
def test_the_map_shows_what_recommend_answers(chooser):
    result = cc.tl.recommend(n_samples=10, dispersion=1.5, excess_zeros=0.3)
    ax = cc.pl.recommendation(result, chooser=chooser, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    legend = ax.get_legend()
    names = [text.get_text().split()[0] for text in legend.get_texts()[:4]]
    colors = {name: patch.get_facecolor()[:3] for name, patch in zip(names, legend.get_patches(), strict=False)}
    image, (_, width, _, height) = ax.images[0].get_array(), ax.images[0].get_extent()
    for row, column in [(0, 150), *np.random.default_rng(0).integers(0, len(image), (20, 2))]:
        where = {"dispersion": (column + 0.5) / len(image) * width, "excess_zeros": (row + 0.5) / len(image) * height}
        method = cc.tl.recommend(n_samples=10, chooser=chooser, **where).method
        assert tuple(image[row, column, :3]) == pytest.approx(colors[method])
    assert ax.lines[0].get_xydata().tolist() == [[1.5, 0.3]]
    assert ax.get_xlim()[1] > 1.5


def test_reads_the_stored_recommendation():
    adata = cc.datasets.simulate(n_samples=30)
    with pytest.raises(ValueError, match=r"cc\.tl\.recommend"):
        cc.pl.recommendation(adata)
    result = cc.tl.recommend(adata, chooser="published")
    ax = cc.pl.recommendation(adata, ax=Figure().subplots())
    assert ax.get_title() == f"Published tree, 30 samples: {result.method}"
    with pytest.raises(ValueError, match="chooser is one of"):
        cc.pl.recommendation(adata, chooser="oracle")
