"""Judging a paper's claim from paired measurements, without claiming more than the noise allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"
#: How far apart two errors or accuracies may be, and still be "similar".
MARGIN = 0.02

#: Rows of a table: for some columns, the value or the list of values to keep.
Where = Mapping[str, Any]


class Finding(NamedTuple):
    """A verdict, and the figures behind it in words."""

    verdict: str
    figure: str


def select(table: pd.DataFrame, where: Where) -> pd.DataFrame:
    """Return the rows that match; there must be some."""
    for column, wanted in where.items():
        table = table[table[column].isin(wanted if isinstance(wanted, list) else [wanted])]
    if table.empty:
        raise ValueError(f"No measurement matches {dict(where)}.")
    return table


def half_width(values: pd.Series) -> float:
    """Return half the width of the 95% interval of a mean of independent values."""
    return float(stats.t.ppf(0.975, len(values) - 1) * values.sem()) if len(values) > 1 else np.inf


@dataclass(frozen=True)
class Claim:
    """Each of `these` is lower than, higher than or similar to each of `those`, averaged over the rows of `where`.

    Both are values of the column `of`; `those` may instead be the paper's own figure. Differences are paired within
    each combination of `units`, and those combinations are taken as independent.
    """

    text: str
    these: Sequence[Any]
    relation: Literal["lower", "higher", "similar"]
    those: Sequence[Any] | float
    where: Where = field(default_factory=dict)
    of: str = "method"
    measure: str = "error"
    units: Sequence[str] = ("repeat",)

    def judge(self, table: pd.DataFrame) -> Finding:
        """Return the verdict and figures of the comparison that is least favourable to the claim."""
        rows = select(table, self.where)

        def side(value: Any) -> pd.Series:
            return select(rows, {self.of: value}).groupby(list(self.units))[self.measure].mean()

        findings = []
        for this in self.these:
            ours = side(this)
            rivals = (
                {"paper": pd.Series(self.those, ours.index)}
                if isinstance(self.those, float | int)
                else {self._name(that): side(that) for that in self.those}
            )
            for name, theirs in rivals.items():
                difference = (ours - theirs).dropna()
                mean, half = float(difference.mean()), half_width(difference)
                verdict, room = self._verdict(mean, half)
                figure = f"{self._name(this)} {ours.mean():.3f}, {name} {theirs.mean():.3f} ({mean:+.3f} ± {half:.3f})"
                findings.append(([FAILS, UNDECIDED, HOLDS].index(verdict), room, Finding(verdict, figure)))
        return min(findings)[2]

    def _name(self, value: Any) -> str:
        return str(value) if isinstance(value, str) else f"at {value:g}:"

    def _verdict(self, mean: float, half: float) -> tuple[str, float]:
        room = {"lower": -mean, "higher": mean, "similar": MARGIN - abs(mean)}[self.relation]
        return HOLDS if room > half else FAILS if room < -half else UNDECIDED, room
