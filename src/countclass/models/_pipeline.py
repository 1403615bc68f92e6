"""Normalise, screen, transform, classify: what the classifiers that are not count models share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from countclass._stats.cohort import Batch, Cohort
from countclass._stats.screening import screen_sizes
from countclass._tuning import Setting, Trial, Tuning, stratified_subsample
from countclass.models._base import CountEstimator
from countclass.models._features import Decider, Examples, Features, PipelineRule, screened_genes
from countclass.models._fitted import Fit
from countclass.models._population import Population, survey
from countclass.transforms._rlog import RLogTransform
from countclass.transforms._transform import Transform, check_dense_size
from countclass.transforms._voom import LogCPMTransform
from countclass.transforms._vst import VSTTransform

TRANSFORMS: dict[str, type[Transform]] = {"vst": VSTTransform, "rlog": RLogTransform, "log_cpm": LogCPMTransform}

_FINAL_VALUES = 40_000_000
_MAX_CLASSES = 100


@dataclass(kw_only=True, eq=False, repr=False)
class Pipeline(CountEstimator):
    """A classifier of transformed counts. A method writes `_kind`, `_grid` and `_deciders`."""

    #: The fewest and the most genes that `n_genes="auto"` tries.
    _screens: ClassVar[tuple[int, int]] = (10, 2000)
    #: The most samples that the final fit learns from.
    _final_limit: ClassVar[int] = 20_000

    def _kind(self) -> type[Transform]:
        raise NotImplementedError

    def _grid(self) -> list[Setting]:
        """Return the settings to try at each number of genes, simplest first."""
        return [{}]

    def _deciders(self, examples: Examples, settings: list[Setting], *, final: bool) -> Iterator[Decider]:
        """Yield a decider for each setting. Unless it is `final`, a cheaper stand-in will do."""
        raise NotImplementedError

    def _settings(self, cohort: Cohort) -> list[Setting]:
        sizes = screen_sizes(self.n_genes, cohort.n_genes, smallest=self._screens[0], largest=self._screens[1])
        check_dense_size(cohort.n_samples, sizes[-1], "Lower n_genes.")
        return [{"n_genes": size, **setting} for size in sizes for setting in self._grid()]

    def _examples(self, cohort: Cohort, n_genes: int) -> Examples:
        features, values = Features.fit(cohort, screened_genes(cohort, self.screening, n_genes), self._kind())
        return Examples(values, cohort.labels, cohort.size, features)

    def _try_settings(self, train: Cohort, test: Batch, settings: list[Setting]) -> Trial:
        examples = self._examples(train, max(setting["n_genes"] for setting in settings))
        held_out, selected = examples.features(test), np.zeros((len(settings), train.n_genes), bool)
        scores: list[np.ndarray] = []
        for n_genes, same_size in groupby(settings, key=lambda setting: setting["n_genes"]):
            screened = examples.first(n_genes)
            genes = screened.features.genes
            for decider in self._deciders(screened, list(same_size), final=False):
                selected[len(scores), genes] = decider.importance > 0
                scores.append(decider.scores(held_out[:, : len(genes)], np.ones(len(genes), bool)))
        return Trial(np.array(scores), selected)

    def _fit_rule(self, cohort: Cohort, tuning: Tuning, population: Population) -> Fit:
        examples = self._examples(cohort, tuning.best["n_genes"])
        limit = min(self._final_limit, _FINAL_VALUES // examples.values.shape[1])
        if min(limit, len(population.labels)) > cohort.n_samples:
            examples = _more_examples(examples.features, population, limit, np.random.default_rng(self.random_state))
        return Fit(PipelineRule.of(examples.features, next(self._deciders(examples, [tuning.best], final=True))))


def _more_examples(features: Features, population: Population, limit: int, rng: np.random.Generator) -> Examples:
    """Read the screened genes of a stratified subsample of all training samples, in an order set by their content."""
    order = survey(population.source, population.n_jobs).order(population.labels)
    rows = order[stratified_subsample(population.labels[order], limit, rng)]
    ascending = np.sort(rows)
    chosen = replace(
        population,
        source=population.source.subset(ascending),
        labels=population.labels[ascending],
        design=population.design[ascending],
    )
    values, size = map(np.concatenate, zip(*chosen.map(lambda batch, _: (features(batch), batch.size)), strict=True))
    positions = np.searchsorted(ascending, rows)
    return Examples(values[positions], population.labels[rows], size[positions], features)


@dataclass(kw_only=True, eq=False, repr=False)
class TransformPipeline(Pipeline):
    """A pipeline whose transform is the user's choice."""

    transformation: str = "vst"

    # scikit-learn takes anything with a `transform` attribute for a transformer.
    parameter_aliases: ClassVar[dict[str, str]] = {"transform": "transformation"}

    def _kind(self) -> type[Transform]:
        return TRANSFORMS[self.transformation]

    def _settings(self, cohort: Cohort) -> list[Setting]:
        if cohort.n_classes > _MAX_CLASSES:
            raise ValueError(
                f"There are {cohort.n_classes} classes, and the limit for {type(self).__name__} is {_MAX_CLASSES}. "
                "Use a count method or a voom method."
            )
        return super()._settings(cohort)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.transformation, str) or self.transformation not in TRANSFORMS:
            raise ValueError(f"The transform is one of {', '.join(TRANSFORMS)}; got {self.transformation!r}.")


def require_number(name: str, value: Any, *, zero: bool = False, below: float = np.inf) -> None:
    """Raise unless a parameter is `"auto"`, or a number above 0 (or from 0, with `zero`) and under `below`."""
    if isinstance(value, str) and value == "auto":
        return
    if not (isinstance(value, Real) and 0 <= float(value) < below and (zero or value != 0)):
        bounds = ("of at least 0" if zero else "above 0") + (f" and below {below}" if below < np.inf else "")
        raise ValueError(f'{name} is "auto" or a number {bounds}; got {value!r}.')


def tuned(name: str, value: Any, candidates: Any) -> list[Setting]:
    """Return a setting per candidate if a parameter is `"auto"`, else the one that it gives."""
    return [{name: float(number)} for number in (candidates if value == "auto" else [value])]
