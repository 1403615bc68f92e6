"""Wording shared by errors and warnings."""

import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])


def some(names: Iterable[object], limit: int = 5) -> str:
    """Quote the first few names, and count the rest."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def warn(message: str) -> None:
    """Warn at the line of the user's own code."""
    level, caller = 1, inspect.currentframe()
    while caller is not None and caller.f_code.co_filename.startswith(_PACKAGE):
        level, caller = level + 1, caller.f_back
    warnings.warn(message, UserWarning, stacklevel=level)
