"""What a cohort is like, and what in it could mislead a classifier."""

import textwrap
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from countclass._data import Cohort, Record
from countclass._diagnosis.confounding import Association, cross_table
from countclass._diagnosis.samples import Samples
from countclass._stats.likelihood.count_model import fit_count_model
from countclass._stats.screening import best_genes

_WIDTH = 100
_EXPRESSED_MEAN = 1.0
_ENOUGH_GENES, _ENOUGH_VALUES = 2000, 500_000
_FEW_SAMPLES = 5
_IMBALANCE = 4
_SHALLOW_SHARE = 0.1
_MAX_BATCHES_SHOWN = 12
# Size factors absorb a smaller ratio of median depths, and it hardly changes which genes are detected.
_NOTABLE_DEPTH_RATIO = 1.5


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Record, tag="diagnosis"):
    """The result of :func:`countclass.tl.diagnose`. It prints as a summary.

    Attributes
    ----------
    n_samples, n_genes
        The size of the cohort, without unlabelled and empty samples.
    dispersion, excess_zeros
        Over the expressed genes (mean count of 1 or more): the median dispersion within classes, and the mean
        probability of a zero beyond the negative binomial's own.
    zeros
        The share of all counts that are zero.
    depth, batch
        How closely the label follows each: `strength` from 0 to 1, `p_value` and `confounded`. `batch` is None
        without a `batch_key`.
    found_groups
        What showed that some samples belong together, if no `group_key` was given.
    """

    label_key: str
    batch_key: str | None
    class_names: list
    class_sizes: np.ndarray
    class_groups: np.ndarray | None
    #: The smallest, median and largest total count, classes x 3.
    class_depths: np.ndarray
    n_genes: int
    n_expressed: int
    n_shallow: int
    dispersion: float
    zeros: float
    excess_zeros: float
    depth: Association
    batch: Association | None
    batch_names: list[str]
    batch_counts: np.ndarray | None
    found_groups: str | None = None

    @classmethod
    def of(
        cls,
        samples: Samples,
        classes: np.ndarray,
        depth: np.ndarray,
        cohort: Cohort,
        batches: pd.Categorical | None,
        rng: np.random.Generator,
        **keys: Any,
    ) -> Self:
        """Describe all samples by their labels, depths and batches, and the genes by a cohort drawn from them."""
        mean = cohort.class_totals.sum(axis=0) / cohort.size.sum()
        is_expressed, genes = mean >= min(_EXPRESSED_MEAN, mean.max()), _spanning_genes(cohort, mean)
        model = fit_count_model(cohort.take_genes(genes), "empirical_bayes", inflated=True)
        assert model.dispersion is not None and model.zero_inflation is not None
        expressed = is_expressed[genes]
        members = [samples.labels == code for code in range(len(classes))]
        n_groups = np.array([len(np.unique(samples.units[own])) for own in members])
        codes = None if batches is None else batches.codes.astype(int)
        depths = np.array([np.quantile(depth[own], [0, 0.5, 1]) for own in members])
        is_even = bool(depths[:, 1].max() < _NOTABLE_DEPTH_RATIO * depths[:, 1].min())
        return cls(
            class_names=classes.tolist(),
            class_sizes=np.bincount(samples.labels),
            class_groups=None if samples.groups is None else n_groups,
            class_depths=depths,
            n_genes=cohort.n_genes,
            n_expressed=int(is_expressed.sum()),
            n_shallow=int((depth < _SHALLOW_SHARE * np.median(depth)).sum()),
            dispersion=float(np.median(model.dispersion[expressed])),
            zeros=1 - cohort.detected.sum() / (cohort.n_samples * cohort.n_genes),
            excess_zeros=float(model.zero_inflation[expressed].mean()),
            depth=replace(Association.of(samples, depth, rng, categorical=False), is_negligible=is_even),
            batch=None if codes is None else Association.of(samples, codes, rng, categorical=True),
            batch_names=[] if batches is None else [str(name) for name in batches.categories],
            batch_counts=None if codes is None else cross_table(samples.labels, codes),
            **keys,
        )

    @property
    def n_samples(self) -> int:
        return int(self.class_sizes.sum())

    @property
    def classes(self) -> pd.DataFrame:
        """Per class: samples, groups if there are any, and the smallest, median and largest depth."""
        columns = {"samples": self.class_sizes, "groups": self.class_groups}
        columns |= dict(zip(("min_depth", "median_depth", "max_depth"), self.class_depths.T, strict=True))
        return pd.DataFrame({name: values for name, values in columns.items() if values is not None}, self.class_names)

    @property
    def batches(self) -> pd.DataFrame | None:
        """Samples per batch and class."""
        return None if self.batch is None else pd.DataFrame(self.batch_counts, self.batch_names, self.class_names)

    @property
    def findings(self) -> list[str]:
        """What could mislead, and what to do about it."""
        found = []
        if self.batch is not None and self.batch_counts is not None and self.batch.confounded:
            is_complete = ((self.batch_counts > 0).sum(axis=1) == 1).all()
            found.append(
                f"Batch ({self.batch_key!r}) and class are {'completely ' * int(is_complete)}confounded: the batch "
                f"alone gives the class of {self.batch_counts.max(axis=1).sum() / self.n_samples:.0%} of the samples. "
                "A classifier may learn the batch, and cross-validation would not show it. "
                + (
                    "No adjustment can separate the two: test on samples from new batches."
                    if is_complete
                    else f"Adjust with covariates={self.batch_key!r}, or hold whole batches out with "
                    f"holdout_key={self.batch_key!r}."
                )
            )
        if self.depth.confounded:
            medians = self.class_depths[:, 1]
            deep, shallow = (str(self.class_names[code]) for code in (medians.argmax(), medians.argmin()))
            found.append(
                f"Depth and class are confounded: the median depth of {deep!r} is {medians.max() / medians.min():,.1f} "
                f"times that of {shallow!r}. Size factors correct the means, but not which genes are detected. Check "
                "that the classes were prepared and sequenced alike."
            )
        sizes, unit = (self.class_sizes, "samples") if self.class_groups is None else (self.class_groups, "groups")
        if few := [repr(str(name)) for name, size in zip(self.class_names, sizes, strict=True) if size < _FEW_SAMPLES]:
            found.append(f"Fewer than {_FEW_SAMPLES} {unit} in {', '.join(few)}: sensitivity there is very uncertain.")
        if self.class_sizes.max() >= _IMBALANCE * self.class_sizes.min():
            found.append(
                f"The classes are unbalanced, from {self.class_sizes.min():,} to {self.class_sizes.max():,} samples, "
                "so accuracy says little about the small ones. Judge by balanced accuracy."
            )
        if self.n_shallow:
            found.append(f"Samples with under a tenth of the median depth: {self.n_shallow:,}. Check their quality.")
        return found

    def __repr__(self) -> str:
        lines = [
            f"{self.n_samples:,} samples x {self.n_genes:,} genes, {len(self.class_names)} classes in "
            f"{self.label_key!r}",
            "",
            self.classes.to_string(float_format="{:,.0f}".format),
            "",
            f"Dispersion    {self.dispersion:.3g} (median of {self.n_expressed:,} expressed genes; 0 is Poisson)",
            f"Zeros         {self.zeros:.1%} of all counts",
            f"Excess zeros  {self.excess_zeros:.1%} of the expressed genes' counts",
            f"Depth         {_verdict(self.depth)}",
            f"Batch         {'not checked: give a batch_key' if self.batch is None else _verdict(self.batch)}",
        ]
        if self.found_groups is not None:
            lines.append(f"Groups        found from {self.found_groups}")
        if (batches := self.batches) is not None:
            lines += ["", batches.rename_axis(columns=self.batch_key).to_string(max_rows=_MAX_BATCHES_SHOWN)]
        findings = [textwrap.fill(text, _WIDTH, initial_indent="- ", subsequent_indent="  ") for text in self.findings]
        return "\n".join([*lines, "", *(findings or ["Nothing stands out."])])


def _spanning_genes(cohort: Cohort, mean: np.ndarray) -> np.ndarray:
    """Return genes of evenly spaced abundance, from the highest. A median needs no more."""
    step = int(
        np.clip(
            cohort.detected.sum() / _ENOUGH_VALUES, 1, max(np.count_nonzero(mean >= _EXPRESSED_MEAN) / _ENOUGH_GENES, 1)
        )
    )
    return best_genes(cohort, mean, cohort.n_genes)[::step]


def _verdict(association: Association) -> str:
    words = "within chance" if association.is_strong else "weak"
    words = "too small to matter" if association.is_negligible else words
    words = "confounded with class" if association.confounded else f"association with class is {words}"
    return f"{words} (strength {association.strength:.2f}, p = {association.p_value:.2g})"
