"""Clocks, memory and tables."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def seconds(call: Callable[[], Any], repeats: int = 1) -> float:
    """Return the shortest wall-clock time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(usage: resource.struct_rusage) -> float:
    """Return the most memory that a process has held."""
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def peak_megabytes() -> float:
    """Return the most memory that this process has held."""
    return megabytes(resource.getrusage(resource.RUSAGE_SELF))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a process that has imported the libraries and done nothing else."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["countclass.tl", "countclass.pp", "countclass.pl", "countclass.io"])
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        return pool.submit(function, *arguments).result()


def print_table(header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    """Print each row as it arrives. NaN, which stands for a peer that is not installed, prints as a dash."""

    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return "–" if value != value else f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"

    print("|", " | ".join(header), "|\n|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(map(cell, row)), "|", flush=True)
    print()
