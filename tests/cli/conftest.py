import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from cohorts import make_split
from countclass.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COUNTCLASS_TRACEBACK", raising=False)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def refused(run):
    """Run a command line that must fail with one message and change no file; return the message."""

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def refused(line):
        before, outcome = files(), run(line, status=1)
        assert files() == before and not outcome.out
        assert outcome.err.count("Error: ") == 1 and "unexpectedly" not in outcome.err
        return outcome.err.partition("Error: ")[2].strip()

    return refused


@pytest.fixture
def cohort(run):
    """Write counts.csv, sheet.csv, new.csv and new-sheet.csv; return the two AnnData objects behind them."""
    parts = make_split(24, 6, n_genes=40, classes=("female", "male"))
    for adata, counts, sheet in zip(parts, ("counts", "new"), ("sheet", "new-sheet"), strict=True):
        adata.obs = adata.obs.rename(columns={"label": "sex"})
        adata.obs["patient"] = [f"p{i % 12}" for i in range(adata.n_obs)]
        adata.obs["age"] = np.random.default_rng(0).integers(20, 70, adata.n_obs)
        adata.to_df().T.astype(int).to_csv(f"{counts}.csv", index_label="gene")
        adata.obs.iloc[::-1].to_csv(f"{sheet}.csv", index_label="id")
    return parts
