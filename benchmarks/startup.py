"""What a new process and a new installation cost."""

import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from benchmarks.measure import print_table, seconds

_FIRST_FIT = """
import time
import countclass as cc
adata, fit = cc.datasets.simulate(), cc.tl.fit
start = time.perf_counter()
fit(adata)
print(time.perf_counter() - start)
"""


def run(folder: Path, options: Namespace) -> None:
    """Print the table."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "empty cache")}

    def python(*arguments: str) -> str:
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True).stdout

    scanpy = seconds(lambda: python("-c", "import scanpy"), 3)
    rows = {
        '`python -c "import scanpy"`': scanpy,
        "`countclass --help`": seconds(lambda: python("-m", "countclass", "--help"), 3),
        "`countclass demo`, compiling": seconds(lambda: python("-m", "countclass", "demo")),
        "`countclass demo` again": seconds(lambda: python("-m", "countclass", "demo", "--force"), 2),
        "first `tl.fit` in a process, after the imports": min(float(python("-c", _FIRST_FIT)) for _ in range(3)),
    }
    print_table(["", "seconds", "times importing scanpy"], ((name, time, time / scanpy) for name, time in rows.items()))
