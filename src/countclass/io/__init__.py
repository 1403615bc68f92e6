"""Reading and writing files."""

from countclass.io._counts import read_counts
from countclass.io._model import read_model, write_model

__all__ = [
    "read_counts",
    "read_model",
    "write_model",
]
