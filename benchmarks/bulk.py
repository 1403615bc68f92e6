"""Bulk cohorts, beside the R packages. Warm, on one core unless stated."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import countclass as cc
from benchmarks.cohorts import bulk
from benchmarks.measure import print_table, seconds
from benchmarks.peers import r_seconds

_DESEQ2 = "DESeqDataSetFromMatrix(t(x), classes, ~class)"


def _rows(folder: Path, options: Namespace) -> Iterator[tuple[Any, ...]]:
    cohort, narrow, wide, cervical = bulk(100, 5000), bulk(100, 1000), bulk(100, 20_000), cc.datasets.cervical()
    few = cohort[:30].copy()
    in_r = partial(r_seconds, folder=folder, rscripts=options.rscript)
    classify = "`Classify.cv`, 100 x 5,000", in_r("PoiClaClu", "Classify.cv(x, y)", cohort)
    fit = partial(cc.tl.fit, n_jobs=1)
    regression = partial(fit, narrow, method="nb_glm", n_genes=None, inner_cv=10)
    compared = ["poisson", "nb", "zip", "zinb", "auto"]
    cases = [
        *((f"fit `{name}`, 100 x 5,000", partial(fit, cohort, method=name), classify) for name in compared),
        ("fit and predict `auto`, 100 x 20,000", lambda: (fit(wide), cc.tl.predict(wide, n_jobs=1)), classify),
        ("fit `nb_glm`, 100 x 1,000, 10 folds x 30 penalties", regression, classify),
        (
            "the same with two covariates and 15 x 5 penalties",
            partial(regression, covariates=["age", "sex"], n_class_penalties=15),
            classify,
        ),
        (
            "five methods on cervical, nested, 5 folds x 10 repeats, all cores",
            partial(cc.tl.cross_validate, cervical, method=compared, n_repeats=10),
            classify,
        ),
        (
            "`pp.vst`, 100 x 5,000",
            partial(cc.pp.vst, cohort, "label", n_jobs=1),
            ("DESeq2", in_r("DESeq2", f"varianceStabilizingTransformation({_DESEQ2}, blind = FALSE)", cohort)),
        ),
        (
            "`pp.rlog`, 30 x 5,000",
            partial(cc.pp.rlog, few, "label", n_jobs=1),
            ("DESeq2", in_r("DESeq2", f"rlog({_DESEQ2}, blind = FALSE)", few)),
        ),
        (
            "`tl.dispersion`, 100 x 5,000",
            partial(cc.tl.dispersion, bulk(100, 5000), n_jobs=1),
            ("edgeR", in_r("edgeR", "estimateDisp(DGEList(t(x)), model.matrix(~class, classes))", cohort)),
        ),
        (
            "`tl.poisson_distance`, 100 x 5,000",
            partial(cc.tl.poisson_distance, cohort, n_jobs=1),
            ("PoiClaClu", in_r("PoiClaClu", "PoissonDistance(x, transform = FALSE)", cohort)),
        ),
    ]
    for name, call, (peer, theirs) in cases:
        ours = seconds(call, 2 if "nested" in name else 5)
        yield name, ours, peer, theirs, theirs / ours


def run(folder: Path, options: Namespace) -> None:
    """Print the table."""
    print_table(["call", "seconds", "peer", "its seconds", "times faster"], _rows(folder, options))
