"""Row blocks of a count matrix. Only this package knows about dense, sparse, on-disk and Dask storage."""

from countclass._matrix._blocks import (
    Block,
    InvalidCountError,
    add_up,
    dense_columns,
    grouped_sums,
    row_sums,
    take_columns,
    take_rows,
    with_values,
)
from countclass._matrix._compile import kernel, scalar
from countclass._matrix._parallel import progress, single_threaded_blas, thread_map
from countclass._matrix._source import CountSource, is_lazy

__all__ = [
    "Block",
    "CountSource",
    "InvalidCountError",
    "add_up",
    "dense_columns",
    "grouped_sums",
    "is_lazy",
    "kernel",
    "progress",
    "row_sums",
    "scalar",
    "single_threaded_blas",
    "take_columns",
    "take_rows",
    "thread_map",
    "with_values",
]
