"""Counts in blocks, batches and cohorts. Only this package knows about dense, sparse, on-disk and Dask storage."""

from countclass._data._blocks import (
    Block,
    InvalidCountError,
    add_up,
    column_at,
    destinations,
    row_slices,
    row_sums,
    with_values,
)
from countclass._data._cohort import Batch, Cohort
from countclass._data._compile import by_precision, kernel, scalar
from countclass._data._counts import Counts, Dense, as_block, dense_columns, layout, take_columns, take_rows
from countclass._data._estimator_input import as_source
from countclass._data._parallel import progress, single_threaded_blas, thread_count, thread_map
from countclass._data._population import Population
from countclass._data._product import Table
from countclass._data._record import Record
from countclass._data._source import CountSource, is_lazy
from countclass._data._subsample import COHORT_LIMIT, choose_rows, load_subsample, stratified_subsample
from countclass._data._sums import Survey, class_averages, grouped_sums, weighted_totals

__all__ = [
    "COHORT_LIMIT",
    "Batch",
    "Block",
    "Cohort",
    "CountSource",
    "Counts",
    "Dense",
    "InvalidCountError",
    "Population",
    "Record",
    "Survey",
    "Table",
    "add_up",
    "as_block",
    "as_source",
    "by_precision",
    "choose_rows",
    "class_averages",
    "column_at",
    "dense_columns",
    "destinations",
    "grouped_sums",
    "is_lazy",
    "kernel",
    "layout",
    "load_subsample",
    "progress",
    "row_slices",
    "row_sums",
    "scalar",
    "single_threaded_blas",
    "stratified_subsample",
    "take_columns",
    "take_rows",
    "thread_count",
    "thread_map",
    "weighted_totals",
    "with_values",
]
