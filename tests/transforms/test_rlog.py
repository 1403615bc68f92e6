import numpy as np
import pytest
from scipy import optimize, sparse, stats

from cohorts import make_split
from countclass.transforms import RLog


def test_matches_deseq2(reference):
    values = RLog(normalization="median_ratio").fit_transform(reference["train"], reference["labels"])
    assert np.quantile(np.abs(values - reference["deseq2"]["rlog"]), 0.99) < 0.03


def test_a_new_value_maximises_the_penalised_likelihood():
    train, test = make_split(n_test=1, zero_inflation=0.2)
    test.X[0, :2] = 0, 1e6
    fitted = RLog().fit(train.X)
    frozen, size = fitted.frozen_, fitted.normalizer_(sparse.csr_array(test.X))[0]

    def loss(value, gene):
        shape = 1 / frozen.trend(frozen.mean[gene])
        likelihood = stats.nbinom.logpmf(test.X[0, gene], shape, shape / (shape + size * 2**value))
        return (value - frozen.intercept[gene]) ** 2 / (2 * frozen.prior_variance) - likelihood

    best = [optimize.minimize_scalar(loss, bounds=(-10, 25), args=(gene,)).x for gene in range(15)]
    assert fitted.transform(test.X)[0, :15] == pytest.approx(best, abs=1e-4)


def test_training_effects_sum_to_zero_and_an_unseen_gene_is_zero():
    train, test = make_split(zero_inflation=0.3)
    train.X[:, 3] = 0
    fitted = RLog().fit(train.X)
    np.testing.assert_allclose(fitted.transform(train.X).mean(axis=0), fitted.frozen_.intercept, atol=1e-7)
    assert not fitted.transform(test.X)[:, 3].any()
