"""Classify samples and cells from raw sequencing counts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from countclass import datasets, get, io, models, pl, pp, tl, transforms

__all__ = ["datasets", "get", "io", "models", "pl", "pp", "tl", "transforms"]


def __getattr__(name: str) -> Any:
    # Namespaces load on first use, so `import countclass` and `countclass --help` skip the numerical stack.
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
