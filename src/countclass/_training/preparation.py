"""The steps between raw counts and a rule: a power, size factors, and perhaps a panel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from countclass._data import Batch, Block, Cohort, Counts, Record
from countclass._stats.normalization.power import raise_to
from countclass._stats.normalization.size_factors import Normalizer, fit_normalizer
from countclass._stats.thinning import gene_keys
from countclass._training.method import Method, Rule
from countclass._training.panel import Panel, PanelRules, total_over


@dataclass(frozen=True, eq=False)
class Preparation(Record, tag="preparation"):
    """What is stored of those steps."""

    #: The input genes that the rule's columns stand for: all, or a panel.
    columns: np.ndarray
    power: float
    normalizer: Normalizer
    #: Where the power is not 1.
    raw_normalizer: Normalizer | None = None

    def raw_size(self, counts: Block, batch: Batch) -> np.ndarray:
        """Return the size factors of the raw counts behind a batch."""
        return batch.size if self.raw_normalizer is None else self.raw_normalizer(counts, batch.present)

    def batch(self, counts: Counts, design: np.ndarray, present: np.ndarray | None = None) -> Batch:
        """Prepare counts that are already cut down to `columns`."""
        counts = raise_to(counts, self.power)
        present = np.ones(len(self.columns), bool) if present is None else present
        size = self.normalizer(counts, present)
        return Batch(stored=counts, size=size, design=design, present=present, gene_ids=self.columns)


@dataclass(frozen=True, eq=False)
class Prepared:
    """The samples in memory, at each step."""

    #: As the method tunes on them, on all genes; and as its final rule sees them, on the panel if there is one.
    cohort: Cohort
    final: Cohort
    #: Their raw counts on the final genes.
    raw: Cohort
    #: For raw counts on all genes.
    raw_normalizer: Normalizer
    panel: Panel | None
    preparation: Preparation

    @classmethod
    def of(
        cls,
        method: Method,
        normalization: str,
        screening: str,
        rules: PanelRules | None,
        raw: Counts,
        labels: np.ndarray,
        design: np.ndarray,
    ) -> Self:
        """Learn the steps from raw counts."""
        counts = raise_to(raw, power := method.choose_power(raw))
        panel = None if rules is None else Panel(rules, screening, method, power)
        normalizer, size = fit_normalizer(counts, normalization)
        normalizer, cohort = method.corrected_for_zeros(normalizer, Cohort.of(counts, size, labels, design))
        columns, own, final = (cohort.gene_ids, normalizer, cohort) if panel is None else panel.fit(cohort)
        if power == 1:
            return cls(cohort, final, final, normalizer, panel, Preparation(columns, power, own))
        raw_normalizer, raw_size = fit_normalizer(raw, normalization)
        raw_cohort, own_raw = replace(cohort, stored=raw, size=raw_size), raw_normalizer
        if panel is not None:
            raw_cohort = raw_cohort.take_genes(columns)
            own_raw = total_over(raw_cohort, own.reference > 0)
            raw_cohort = replace(raw_cohort, size=own_raw(raw_cohort.stored))
        return cls(cohort, final, raw_cohort, raw_normalizer, panel, Preparation(columns, power, own, own_raw))

    @cached_property
    def keys(self) -> np.ndarray:
        """What seeds each final gene's draws in thinning."""
        return gene_keys(self.raw.gene_fingerprint)

    def needed(self, rule: Rule) -> np.ndarray:
        """Return which of the final genes must be measured: all, or the part of a panel that ended up in use."""
        if self.panel is None:
            return np.ones(self.final.n_genes, bool)
        asked_for = np.isin(self.preparation.columns, self.panel.rules.include)
        return (rule.importance > 0) | (self.preparation.normalizer.reference > 0) | asked_for

    def raw_on(self, needed: np.ndarray) -> Cohort:
        """Return the raw counts as they would be had only some of the final genes been measured."""
        if needed.all():
            return self.raw
        return replace(self.raw.take_genes(np.where(needed, np.arange(len(needed)), -1)), present=needed)
