"""Spreading jobs over the cores in the way that suits their size."""

from collections.abc import Sequence
from dataclasses import replace

import joblib

from countclass._data import CountSource, progress, thread_count, thread_map
from countclass.evaluation._fold import FoldRunner, Job, Outcome

_MAX_HELD_VALUES = 20_000_000
# From this many non-zero counts on, a fit spends its time in kernels that release the GIL.
_MIN_VALUES_FOR_THREADS = 500_000
# Smaller fits hold the GIL, so only processes help. They take seconds to start, which pays from this much work on:
# the jobs times their non-zero counts, where even the smallest fit costs as much as `_VALUES_PER_FIT` more.
_MIN_WORK_FOR_PROCESSES = 15_000_000
_VALUES_PER_FIT = 50_000


def in_memory_if_small(source: CountSource, n_jobs: int | None) -> CountSource:
    """Read a small matrix once, instead of several times in every fold."""
    return source.alone(n_jobs) if _is_small(source) else source


def _is_small(source: CountSource) -> bool:
    return source.shape[0] * source.shape[1] <= _MAX_HELD_VALUES


def run_jobs(runner: FoldRunner, jobs: Sequence[Job], description: str) -> list[Outcome]:
    """Return the jobs' outcomes in order. They do not depend on how the jobs were spread."""
    workers = thread_count(runner.n_jobs)
    if not _is_small(runner.source):
        # One fold at a time bounds memory, and each has enough blocks to keep the threads busy.
        return list(progress(map(runner, jobs), len(jobs), description))
    if len(jobs) == 1:
        return [runner(jobs[0])]
    runner = replace(runner, n_jobs=1)
    n_values = runner.source.survey().detected.sum()
    if workers == 1 or n_values >= _MIN_VALUES_FOR_THREADS:
        return list(thread_map(runner, jobs, workers, description))
    if len(jobs) * (n_values + _VALUES_PER_FIT) < _MIN_WORK_FOR_PROCESSES:
        return list(progress(map(runner, jobs), len(jobs), description))
    pool = joblib.Parallel(min(workers, len(jobs)), return_as="generator", max_nbytes=None)
    return list(progress(pool(joblib.delayed(runner)(job) for job in jobs), len(jobs), description))
