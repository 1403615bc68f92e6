"""Reading and writing files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from countclass.io._counts import read_counts
from countclass.io._model import read_model, write_model

if TYPE_CHECKING:
    from countclass.report import write_report

__all__ = [
    "read_counts",
    "read_model",
    "write_model",
    "write_report",
]


def __getattr__(name: str) -> Any:
    # The report draws plots, so it sits above this package and loads on first use.
    if name == "write_report":
        return import_module("countclass.report").write_report
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
