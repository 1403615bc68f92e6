"""A count table's layout: which way round it is, and which columns hold names, annotation and counts."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from countclass._annotated import some, warn
from countclass.io import _vocabulary as words
from countclass.io._cells import Cells
from countclass.io._numbers import is_number
from countclass.io._sheet import Sheet

log = logging.getLogger("countclass")
_ENSEMBL = re.compile(r"ENS[A-Z]*[GT]\d{11}")
_SETTLE = "Name the columns with annotation_columns or count_columns."


@dataclass(frozen=True)
class Hints:
    """What the caller knows about a table."""

    sheet: Sheet | None
    orientation: str
    strand: str | None
    genes: set[str]
    name_column: str | None
    annotation_columns: Sequence[str]
    count_columns: Sequence[str] | None


def number_share(column: np.ndarray) -> float:
    """Return the share of numbers among up to 200 filled cells, spread over a column."""
    if column.dtype != object:
        return 1.0
    filled = column[column != ""]
    cells = [cell for cell in filled[:: len(filled) // 200 + 1] if cell not in words.MISSING]
    return sum(map(is_number, cells)) / max(len(cells), 1)


def with_header(cells: Cells, hints: Hints) -> Cells:
    """Name the columns of HTSeq's and STAR's files, whose first row is already counts."""
    header, columns, _ = cells
    numeric = [name for name, column in zip(header[1:], columns[1:], strict=True) if number_share(column) > 0.5]
    is_counts = all(is_number(cell) or cell in words.MISSING for cell in numeric)
    if len(header) == 2 and set(columns[0][-10:]) & set(words.SUMMARY_ROWS):  # HTSeq's, even if a count is damaged
        is_counts |= any(map(str.isdigit, header[0]))
    if header[0] == words.STAR_ROWS[0] and len(header) == 4:
        names = ["gene_id", *words.STRANDS.values()]
    elif (
        not (header[0] and numeric and is_counts)
        or header[0] in words.ANY_ID
        or hints.name_column in header
        or (hints.sheet and len(hints.sheet.closest(numeric)[1]) == len(numeric) > 1)
    ):
        return cells
    elif numeric == header[-1:]:
        names = ["gene_id", *(f"attribute_{i}" for i in range(1, len(header) - 1)), "count"]
        if not set(columns[0][-10:]) & set(words.SUMMARY_ROWS):
            warn(f"The first row ({some(header)}) was read as a gene and its count, not as a header.")
    else:
        raise ValueError(
            f"its first row ({some(header)}) looks like counts, not a header. Add a header, or if this is one, "
            f"set name_column={header[0]!r}."
        )
    columns = [
        np.insert(column, 0, float(cell))
        if column.dtype != object and cell.isdecimal()
        else np.insert(column.astype(str).astype(object), 0, cell)
        for cell, column in zip(header, columns, strict=True)
    ]
    return cells._replace(header=names, columns=columns)


def find_names(cells: Cells, hints: Hints) -> int:
    """Return the position of the column that names the rows."""
    header, columns, _ = cells
    for name in [hints.name_column, *hints.annotation_columns, *(hints.count_columns or ())]:
        if name is not None and name not in header:
            raise ValueError(f"there is no column {name!r}, only {some(header, 12)}.")
    if hints.name_column is not None:
        return header.index(hints.name_column)
    if number_share(columns[0]) <= 0.5:
        return 0
    others = [i for i in range(1, len(header)) if header[i] in words.ANY_ID]
    if not header[0] or header[0] == "Unnamed: 0":
        has_names = len(header) > 1 and (1 in others or (number_share(columns[1]) <= 0.5 and _distinct(columns[1])))
        return 1 if has_names and _counts_rows(columns[0]) else 0
    if header[0] in words.ANY_ID:
        return 0
    if not others and _distinct(columns[0]):
        warn(f"The numbers in the first column, {header[0]!r}, were read as the rows' names, not as counts.")
        return 0
    if others and header[0] not in words.GENE_ANNOTATION and hints.sheet and hints.sheet.closest(header[:1])[1]:
        return others[0]
    raise ValueError(
        f"its first column, {header[0]!r}, holds numbers that may not be names. Put the names of the rows first, or "
        "name their column with name_column."
    )


def _distinct(column: np.ndarray) -> bool:
    return len(set(column)) == len(column)


def _counts_rows(column: np.ndarray) -> bool:
    return any(all(cell == str(i) for i, cell in enumerate(column, start)) for start in (0, 1))


def has_samples_in_rows(header: list[str], corner: str, row_names: list[str], hints: Hints) -> bool:
    """Decide by the option, then the sample sheet, then the known genes. Otherwise rows are genes."""
    if hints.orientation != "auto":
        return hints.orientation == "samples_in_rows"
    if hints.sheet and not any(name in words.COUNT or name in words.STRANDS.values() for name in header):
        by_row, by_column = hints.sheet.closest(row_names)[0], hints.sheet.closest(header)[0]
        if by_row != by_column:
            return by_row > by_column
        if by_row:
            raise ValueError("the sample sheet's ids match its rows and its columns equally well. Set orientation.")
    if hints.genes:
        by_row, by_column = (len(hints.genes & {stem(name) for name in names}) for names in (row_names, header))
        if by_row != by_column:
            return by_column > by_row
    if corner in words.SAMPLE_ID or _ENSEMBL.match(header[-1]) or len(header) > max(500, 5 * len(row_names)):
        warn(
            f"The table's rows ({some(row_names, 2)}) were read as genes, but may be samples. "
            "Set orientation to 'samples_in_rows' or 'genes_in_rows'."
        )
    return False


def stem(gene: str) -> str:
    """Drop whatever may be a version: close enough to tell genes from samples."""
    return gene.partition(".")[0]


def find_counts(table: Cells, samples_in_rows: bool, hints: Hints) -> list[int]:
    """Return the positions of the columns of counts, in a table without its column of names."""
    header, columns, _ = table
    if hints.count_columns is not None:
        return [i for i, name in enumerate(header) if name in hints.count_columns]
    if set(words.STRANDS.values()) <= set(header):
        return [_strand_column(table, hints.strand)]
    if samples_in_rows:
        annotation, listed = words.SAMPLE_ANNOTATION, {name for name in header if stem(name) in hints.genes}
    else:
        annotation, listed = words.GENE_ANNOTATION, hints.sheet.closest(header)[1] if hints.sheet else set()
    declared = {*hints.annotation_columns, *(hints.sheet.table if hints.sheet and samples_in_rows else ())}

    counts, guessed, surprising = [], [], []
    for i, name in enumerate(header):
        if name in declared:
            continue
        share = number_share(columns[i])
        if name in listed or (share > 0.5 and name not in annotation):
            counts.append(i)
            guessed += [] if name in listed else [i]
        elif (
            (share and (samples_in_rows or name in words.MAYBE_SAMPLE))
            if name in annotation
            else (share or counts or not any(columns[i]))
        ):
            surprising.append(name)
        elif share and name in words.POSITION and not any(other in words.CHROMOSOME for other in header):
            raise ValueError(f"the column {name!r} could be a sample or the genes' positions. {_SETTLE}")
    if not counts:
        raise ValueError(f"none of its columns ({some(header)}) holds counts. {_SETTLE}")
    if unnamed := [i for i in counts if not header[i]]:
        raise ValueError(
            f"the column that starts with {some(columns[unnamed[0]][:3])} has no name. Give it one, or if the header "
            "is shifted, insert a cell at its start."
        )
    if surprising:
        warn(f"The columns {some(surprising, 10)} were read as annotation, not as counts. {_SETTLE}")
    if not hints.sheet or samples_in_rows:  # joining the sheet shows up any column that is not a sample
        _refuse_doubtful(header, counts, [header[i] for i in guessed], declared)
    return counts


def _refuse_doubtful(header: list[str], counts: list[int], guessed: list[str], declared: set[str]) -> None:
    normalised = [name for name in guessed if words.NORMALISED.search(name)]
    if 0 < len(normalised) < len(counts):
        raise ValueError(f"the columns {some(normalised)} look like normalised values beside the counts. {_SETTLE}")
    between = sorted(i for i in set(range(counts[0], counts[-1])) - set(counts) if header[i] not in declared)
    if between and (before := [name for name in header[: between[-1]] if name in set(guessed[:50])]):
        raise ValueError(
            f"the numbers in {some(before)} stand apart from the other counts, before {header[between[-1]]!r}, so "
            f"they may be annotation. {_SETTLE}"
        )


def _strand_column(table: Cells, strand: str | None) -> int:
    position = {key: table.header.index(name) for key, name in words.STRANDS.items()}
    if strand is None:
        genes = slice(len(words.STAR_ROWS), None)
        totals = ", ".join(
            f"{key!r} ({table.columns[i][genes].astype(float).sum():,.0f})" for key, i in position.items()
        )
        raise ValueError(
            f"STAR counts each gene in three ways. Set strand to the library's; the reads in genes are: {totals}. "
            "It is 'unstranded' if the other two are about equal, and otherwise the larger of them."
        )
    return position[strand]
