"""A million cells from disk. Needs 7 GB in the temporary folder."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import anndata as ad

import countclass as cc
from benchmarks.cohorts import cells, write_cells
from benchmarks.measure import in_new_process, peak_megabytes, print_table, seconds

SMALL, LARGE = 100_000, 1_000_000
#: Cells, the file's compression, how it is opened, and the method.
CASES = [
    (SMALL, None, "backed", "auto"),
    *((LARGE, None, "backed", method) for method in ("auto", "poisson", "nb", "zinb", "nb_glm")),
    (LARGE, None, "read_lazy", "auto"),
    (LARGE, "gzip", "backed", "auto"),
]
_ROWS_PER_READ = 10_000


def _plain_pass(path: Path) -> None:
    counts = ad.read_h5ad(path, backed="r").X
    for first in range(0, counts.shape[0], _ROWS_PER_READ):
        counts[first : first + _ROWS_PER_READ]


def _fit_and_predict(path: Path, opened: str, method: str) -> list[float]:
    cc.tl.predict(cc.tl.fit(cells(300), method=method, copy=True))  # loads the kernels
    adata = ad.read_h5ad(path, backed="r") if opened == "backed" else ad.experimental.read_lazy(path)
    fit = seconds(lambda: cc.tl.fit(adata, method=method, n_jobs=1))
    return [fit, seconds(lambda: cc.tl.predict(adata, n_jobs=1)), peak_megabytes()]


def _rows(path: Path) -> Iterator[list[Any]]:
    for (size, compression), cases in groupby(CASES, lambda case: case[:2]):
        in_new_process(write_cells, size, path, compression)
        floor = in_new_process(seconds, partial(_plain_pass, path), 2)
        for *_, opened, method in cases:
            fit, predict, peak = in_new_process(_fit_and_predict, path, opened, method)
            name = ", ".join(filter(None, [f"`{method}`", opened, compression]))
            yield [name, f"{size:,}", floor, fit, fit / floor, predict, predict / floor, peak]


def run(folder: Path, options: Namespace) -> None:
    """Print the table."""
    header = ["", "cells", "plain pass, s", "fit, s", "passes", "predict, s", "passes", "peak MB"]
    print_table(header, _rows(folder / "cells.h5ad"))
