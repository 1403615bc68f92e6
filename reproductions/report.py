"""A study's measurements as Markdown: its claims with their verdicts, then its means."""

from collections.abc import Iterable, Sequence

import pandas as pd

from reproductions.study import Study


def markdown(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Return a table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def claims_table(study: Study, table: pd.DataFrame) -> str:
    """Judge every claim; for each set of estimators, if the study has several."""
    sets = dict(list(table.groupby("estimators", sort=False))) if "estimators" in table else {"figure": table}
    rows = []
    for claim in study.claims:
        findings = [claim.judge(own) for own in sets.values()]
        rows.append([claim.text, *(f"**{finding.verdict}**: {finding.figure}" for finding in findings)])
    return markdown(["claim", *sets], rows)


def means_table(study: Study, table: pd.DataFrame, measure: str) -> str:
    """Lay out a measure's means by setting and method."""
    columns = [name for name in ("estimators", "method") if name in table]
    means = table.pivot_table(measure, list(study.settings), columns, sort=False)
    settings = means.index.to_frame().map(lambda value: value if isinstance(value, str) else f"{value:g}")
    cells = means.map(lambda value: "" if pd.isna(value) else f"{value:.3f}")
    header = [*study.settings, *(" ".join(names) for names in means.columns.to_frame().to_numpy())]
    return markdown(header, ([*left, *right] for left, right in zip(settings.values, cells.values, strict=True)))


def section(study: Study, table: pd.DataFrame) -> str:
    """Return all there is to say about a study."""
    parts = [f"## {study.title}", f"Mode: {table['mode'].iloc[0]}. Repeats: {table['repeat'].nunique()}."]
    parts.append(claims_table(study, table))
    for measure in study.measures:
        parts += [f"Mean {measure.replace('_', ' ')}:", means_table(study, table, measure)]
    return "\n\n".join(parts) + "\n"
