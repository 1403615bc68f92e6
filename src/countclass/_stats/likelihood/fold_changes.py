"""Class means under a prior on fold changes that is learned from all genes."""

import numpy as np
from scipy.special import gammaln

from countclass._data import kernel
from countclass._stats.fastmath import log, log_gamma
from countclass._stats.likelihood.count_model import CountModel

# A gene's fold changes are Gamma with mean 1 and one of these shapes: from no difference to a large one.
_SHAPES = 1 / np.array([1e-3, 0.1, 0.2, 0.4, 0.8, 1.6]) ** 2
_EM_ROUNDS = 30


@kernel
def _add_evidence(
    observed: np.ndarray, expected: np.ndarray, shapes: np.ndarray, information: np.ndarray, out: np.ndarray
) -> None:
    """Write shapes x genes: the log marginal likelihood, up to a constant per shape. `information` is work space."""
    for row in range(len(shapes)):
        shape, own = shapes[row], out[row]
        information[:] = 0
        for k in range(len(observed)):
            for g in range(len(own)):
                own[g] += log_gamma(observed[k, g] + shape) - (observed[k, g] + shape) * log(expected[k, g] + shape)
                information[g] += expected[k, g] * shape / (expected[k, g] + shape)
        for g in range(len(own)):  # the overall mean was fitted to the same counts
            own[g] -= log(information[g]) / 2


@kernel
def _add_posterior(
    observed: np.ndarray, expected: np.ndarray, shapes: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(observed)):
        for row in range(len(shapes)):
            for g in range(out.shape[1]):
                out[k, g] += weights[row, g] * (observed[k, g] + shapes[row]) / (expected[k, g] + shapes[row])


def posterior_means(model: CountModel, genes: np.ndarray) -> np.ndarray:
    """Return posterior class means, classes x `genes`. The shapes' shares are fitted by maximum marginal likelihood."""
    totals, exposure, number, mean = (
        part.take(genes, axis=-1) for part in (model.totals, model.exposure, model.number, model.mean)
    )
    expected = mean * exposure
    # Overdispersed counts carry the information of fewer Poisson ones.
    worth = 1.0 if model.dispersion is None else 1 / (1 + model.dispersion[genes] * expected / number)
    observed, expected = totals * worth, expected * worth
    log_evidence = np.outer(len(totals) * (_SHAPES * np.log(_SHAPES) - gammaln(_SHAPES)), np.ones(len(genes)))
    _add_evidence(observed, expected, _SHAPES, np.empty(len(genes)), log_evidence)
    evidence = np.exp(log_evidence - log_evidence.max(axis=0, initial=-np.inf))
    shares = np.array([len(_SHAPES), *np.ones(len(_SHAPES) - 1)])
    for _ in range(_EM_ROUNDS):
        shares = shares * (evidence @ (1 / (shares @ evidence))) + 1e-3
    fold_changes = np.zeros_like(observed)
    _add_posterior(observed, expected, _SHAPES, shares[:, None] * evidence, fold_changes)
    return mean / (shares @ evidence) * fold_changes
