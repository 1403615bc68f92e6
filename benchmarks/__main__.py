"""Run the benchmarks and print Markdown tables."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

SECTIONS = ("bulk", "table", "cells", "atlas", "annotate", "startup", "functions", "accuracy", "yardstick", "tasks")


def main() -> None:
    """Run the sections asked for."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--rscript", action="append", help="an Rscript with some of the R peers; repeatable")
    parser.add_argument("--celltypist", help="a Python that has CellTypist")
    parser.add_argument("--other-version", help="in the section `table`, a Python with another version of countclass")
    parser.add_argument("--tasks", type=Path, help="a folder of real-data tasks, for `tasks` and `yardstick`")
    parser.add_argument("--methods", nargs="*", default=["auto"], help="in the section `tasks`, the methods to score")
    parser.add_argument("--only", default="", help="in the section `functions`, only names that contain this")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")
    if "tasks" in options.sections and options.tasks is None:
        parser.error("the section tasks needs --tasks")
    # Before NumPy loads, and inherited by the peers: one core each, unless a row says otherwise.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", TQDM_DISABLE="1")
    for section in options.sections or SECTIONS[: None if options.tasks else -1]:
        with tempfile.TemporaryDirectory() as folder:
            print(f"\n## {section}\n", flush=True)
            import_module(f"benchmarks.{section}").run(Path(folder), options)


if __name__ == "__main__":
    main()
