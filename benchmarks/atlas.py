"""A million cells from disk. Needs 7 GB in the temporary folder."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata as ad

import countclass as cc
from benchmarks.cohorts import write_cells
from benchmarks.measure import in_new_process, peak_megabytes, print_table, seconds

SIZES = (100_000, 1_000_000)
CASES = [*(("backed", method) for method in ("poisson", "nb", "zinb", "nb_glm", "auto")), ("read_lazy", "auto")]


def _fit_and_predict(path: Path, opened: str, method: str) -> tuple[float, float]:
    cc.tl.fit(cc.datasets.simulate(), method=method)  # loads the kernels

    def work() -> None:
        adata = ad.read_h5ad(path, backed="r") if opened == "backed" else ad.experimental.read_lazy(path)
        cc.tl.fit(adata, method=method, n_jobs=1)
        cc.tl.predict(adata, n_jobs=1)

    return seconds(work), peak_megabytes()


def _rows(folder: Path) -> Iterator[list[Any]]:
    paths = [folder / f"{size}.h5ad" for size in SIZES]
    for size, path in zip(SIZES, paths, strict=True):
        in_new_process(write_cells, size, path)
    for opened, method in CASES:
        (small, _), (large, peak) = (in_new_process(_fit_and_predict, path, opened, method) for path in paths)
        yield [f"`{method}`, {opened}", small, large, large / small, peak]


def run(folder: Path, options: Namespace) -> None:
    """Print the table."""
    print_table(["fit and predict", "100,000 cells, s", "1,000,000, s", "ratio", "peak MB"], _rows(folder))
