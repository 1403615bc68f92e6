"""From a large count table to a model and a report, on the command line."""

import os
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import in_new_process, megabytes, print_table

N_SAMPLES, N_GENES = 1000, 60_000


def _write_tables(folder: Path) -> None:
    """Simulate what a quantifier gives: many rare genes, ten shared factors, and 2% of genes that differ a little."""
    rng, labels = np.random.default_rng(0), np.arange(N_SAMPLES) % 2
    changes = rng.normal(0, 0.25, N_GENES) * (rng.random(N_GENES) < 0.02)
    log_mean = rng.normal(size=(N_SAMPLES, 10)) @ rng.normal(0, 0.12, (10, N_GENES)) + np.outer(labels, changes)
    log_mean += np.minimum(rng.normal(0.5, 3.2, N_GENES), 11) + rng.normal(0, 0.3, (N_SAMPLES, 1))
    counts = rng.poisson(np.exp(log_mean) * rng.gamma(5, 0.2, log_mean.shape))
    genes = pd.Index([f"ENSG{number:011d}" for number in range(N_GENES)], name="gene")
    samples = [f"S{number}" for number in range(N_SAMPLES)]
    pd.DataFrame(counts.T, genes, samples).to_csv(folder / "counts.csv")
    pd.DataFrame({"sample": samples, "label": np.array(["a", "b"])[labels]}).to_csv(folder / "sheet.csv", index=False)


def _fit(python: str, folder: Path, jobs: int) -> list[float]:
    """Return the seconds on the clock and of CPU, and the peak memory."""
    command = f"-m countclass fit counts.csv -s sheet.csv -o model.h5ad --report report.html --force --jobs {jobs}"
    start = time.perf_counter()
    process = subprocess.Popen([python, *command.split()], cwd=folder, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return [time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes(usage)]


def run(folder: Path, options: Namespace) -> None:
    """Print the table. The quicker of two runs counts, since the first may compile."""
    in_new_process(_write_tables, folder)
    cases = [("one core", sys.executable, 1), ("two cores", sys.executable, 2)]
    cases += [("the other version, one core", options.other_version, 1)] if options.other_version else []
    rows = ([name, *min(_fit(python, folder, jobs) for _ in range(2))] for name, python, jobs in cases)
    print_table(["`fit --report`", "seconds", "CPU seconds", "peak MB"], rows)
