import numpy as np
import pytest

from cohorts import draw_counts
from countclass.transforms import VST


def counts_with(dispersion, n=60, seed=0):
    rng = np.random.default_rng(seed)
    mean = np.geomspace(3, 3000, 1500)
    shape = 1 / dispersion(mean)
    return rng.poisson(rng.gamma(shape, mean / shape, (n, len(mean))))


def test_matches_deseq2(reference):
    fitted = VST(normalization="median_ratio").fit(reference["train"], reference["labels"])
    trend, expected = fitted.frozen_.trend, reference["deseq2"]
    assert trend.form == expected["trend_type"]
    np.testing.assert_allclose([trend.asymptote, trend.extra_poisson], expected["trend_coefficients"], rtol=0.01)
    assert np.abs(fitted.transform(reference["train"]) - expected["vst"]).max() < 0.02


def test_recovers_the_trend_and_flattens_the_variance():
    counts = counts_with(lambda mean: 0.05 + 2 / mean)
    fitted = VST(normalization="total").fit(counts)
    assert fitted.frozen_.trend.asymptote == pytest.approx(0.05, rel=0.05)
    assert fitted.frozen_.trend.extra_poisson == pytest.approx(2, rel=0.08)
    spread = fitted.transform(counts).std(axis=0).reshape(5, -1).mean(axis=1)
    assert spread.max() / spread.min() < 1.25


def test_a_rising_trend_falls_back_to_the_mean():
    trend = VST().fit(counts_with(lambda mean: np.where(mean > 100, 0.5, 0.1))).frozen_.trend
    assert (trend.form, trend.extra_poisson) == ("mean", 0)
    assert trend.asymptote == pytest.approx(0.3, abs=0.04)


def test_without_replicates():
    counts = draw_counts(np.random.default_rng(0), np.full((4, 200), 50.0), 0.2)
    assert VST().fit(counts[:1]).frozen_.trend.form == "assumed"
    np.testing.assert_allclose(VST().fit_transform(counts, np.arange(4)), VST().fit_transform(counts))
