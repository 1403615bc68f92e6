"""Every public function, method and command, on a small and a large cohort, each in a process of its own."""

import contextlib
import csv
import inspect
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
from anndata import AnnData
from matplotlib.figure import Figure

import countclass as cc
from benchmarks.cohorts import bulk
from benchmarks.measure import in_new_process, peak_megabytes, seconds

SHAPES = {"small": (40, 1000), "large": (300, 20_000)}
#: What a function takes after the AnnData. Studies that fit many models use the quickest method.
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "tl.cross_validate": {"n_repeats": 1},
    "tl.permutation_test": {"method": "poisson", "n_permutations": 9},
    "tl.learning_curve": {"method": "poisson", "n_repeats": 1},
    "tl.panel_curve": {"method": "poisson", "n_repeats": 1},
    "get.clusters": {"groupby": "label"},
    "pl.clusters": {"groupby": "label"},
    "get.contributions": {"sample": 0},
    "pl.contributions": {"sample": 0},
    "pl.coefficient_path": {"key": "regression"},
}
_COMMANDS = {
    "countclass fit": "fit counts.csv --samples sheet.csv --label label -o fitted.h5ad --force",
    "countclass predict": "predict model.h5ad counts.csv -o calls.csv --force",
    "countclass fit --report": "fit counts.csv -s sheet.csv -o fitted.h5ad --report report.html --repeats 1 --force",
    "countclass annotate": "annotate model.h5ad counts.csv -o calls.csv --force",
    "countclass recalibrate": "recalibrate model.h5ad counts.csv --samples sheet.csv -o local.h5ad --force",
    "countclass evaluate": "evaluate counts.csv --samples sheet.csv --label label --method poisson",
    "countclass demo": "demo --force",
    "countclass methods": "methods",
}


def _names() -> list[str]:
    functions = [
        f"{space}.{name}"
        for space in ("pp", "tl", "get", "pl", "io", "datasets")
        for name in getattr(cc, space).__all__
        if inspect.isfunction(getattr(getattr(cc, space), name))
    ]
    return [*functions, *(f"estimator {method}" for method in cc.models.METHODS), *_COMMANDS]


def _prepare(folder: Path, shape: tuple[int, int]) -> None:
    """Write a cohort that has every result, so that any function can start from it."""
    folder.mkdir()
    adata = bulk(*shape)
    adata.to_df().T.to_csv(folder / "counts.csv")
    adata.obs[["label"]].to_csv(folder / "sheet.csv")
    cc.tl.fit(adata, method="nb_glm", key_added="regression")
    cc.tl.fit(adata)
    cc.tl.predict(adata)
    cc.tl.cross_validate(adata, method=["poisson", "nb"], n_repeats=1)
    for name in ("permutation_test", "learning_curve", "panel_curve", "diagnose", "recommend", "poisson_distance"):
        getattr(cc.tl, name)(adata, **_ARGUMENTS.get(f"tl.{name}", {}))
    cc.io.write_model(adata, folder / "model.h5ad")
    adata.write_h5ad(folder / "cohort.h5ad")


def _run_command(line: str) -> None:
    from countclass.cli import main

    sys.argv = ["countclass", *line.split()]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as messages:
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(messages.getvalue()) from None


def _call_for(name: str, adata: AnnData) -> Callable[[], Any]:
    if name in _COMMANDS:
        return partial(_run_command, _COMMANDS[name])
    if name.startswith("estimator"):
        estimator = cc.models.make_estimator(name.split()[1])
        return lambda: estimator.fit(adata.X, adata.obs["label"]).predict_proba(adata.X)
    space, function_name = name.split(".")
    function = partial(getattr(getattr(cc, space), function_name), **_ARGUMENTS.get(name, {}))
    if space == "pl":
        return lambda: function(adata, ax=Figure().subplots()).figure.savefig(io.BytesIO())
    return {
        "pp.recover_counts": lambda: function(AnnData(np.log1p(adata.X / adata.X.sum(axis=1, keepdims=True) * 1e4))),
        "tl.annotate": lambda: function(adata.copy(), adata),
        "tl.recalibrate": partial(function, adata, adata),
        "io.read_counts": partial(function, "counts.csv", "sheet.csv"),
        "io.read_model": partial(function, "model.h5ad"),
        "io.write_model": partial(function, adata, "written.h5ad"),
        "io.write_report": partial(function, adata, "report.html"),
        "datasets.simulate": partial(function, n_samples=adata.n_obs, n_genes=adata.n_vars),
    }.get(name, function if space == "datasets" else partial(function, adata))


def _measure(name: str, folder: Path) -> tuple[float, float, float]:
    os.chdir(folder)
    call = _call_for(name, ad.read_h5ad("cohort.h5ad"))
    return seconds(call), seconds(call), peak_megabytes()


def _rows(folder: Path, only: str) -> Iterator[list[Any]]:
    for size, shape in SHAPES.items():
        in_new_process(_prepare, folder / size, shape)
    for name in _names():
        if only in name:
            figures = (in_new_process(_measure, name, folder / size) for size in SHAPES)
            yield [
                name,
                *(text for cold, warm, peak in figures for text in (f"{cold:.3g}", f"{warm:.3g}", round(peak))),
            ]


def run(folder: Path, options: Namespace) -> None:
    """Print the table as CSV."""
    header = [f"{size}: {figure}" for size in SHAPES for figure in ("cold, s", "warm, s", "peak MB")]
    csv.writer(sys.stdout, lineterminator="\n").writerows(chain([["call", *header]], _rows(folder, options.only)))
