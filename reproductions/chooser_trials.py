"""The simulations that the method chooser is learned from, and the fresh ones that it is checked on."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import countclass as cc
from reproductions.study import COUNT_METHODS

N_TEST = 1000
_DE_RATE = 0.4


class Setting(NamedTuple):
    """The true parameters of a simulated cohort."""

    n_samples: int
    dispersion: float
    excess_zeros: float


def grid() -> list[Setting]:
    """Return the 1,716 settings of Zhu et al. (2021), section 3.3."""
    axes = range(8, 101, 8), (0.001 + np.arange(11) / 10).round(3).tolist(), (np.arange(13) / 20).tolist()
    return [Setting(*values) for values in itertools.product(*axes)]


def off_grid(number: int) -> list[Setting]:
    """Draw settings uniformly from the grid's range."""
    draws = np.random.default_rng(1).uniform((8, 0, 0), (101, 1, 0.6), (number, 3))
    return [Setting(int(n), float(dispersion), float(zeros)) for n, dispersion, zeros in draws]


def trials(settings: list[Setting], repeats: range, stream: int) -> Iterator[dict[str, float]]:
    """Yield, for each repeat and setting, what a user would estimate and each method's error on new samples.

    Different `stream`s share no random numbers.
    """
    for repeat, (index, setting) in itertools.product(repeats, enumerate(settings)):
        cohort = cc.datasets.simulate(
            n_samples=setting.n_samples + N_TEST,
            dispersion=setting.dispersion,
            zero_inflation=setting.excess_zeros,
            de_rate=_DE_RATE,
            rng=np.random.default_rng([stream, repeat, index]),
        )
        n, counts, labels = setting.n_samples, cohort.X, cohort.obs["label"].cat.codes.to_numpy()
        seen = cc.tl.diagnose(cohort[:n].copy(), n_jobs=1)
        row = {"setting": index, "n_samples": n, "dispersion": seen.dispersion, "excess_zeros": seen.excess_zeros}
        row |= {"true_dispersion": setting.dispersion, "true_excess_zeros": setting.excess_zeros}
        for method in COUNT_METHODS:
            model = cc.models.make_estimator(method, n_jobs=1).fit(counts[:n], labels[:n])
            row[method] = float(np.mean(model.predict(counts[n:]) != labels[n:]))
        yield row
