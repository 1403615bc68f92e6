"""Notices, warnings and errors as plain lines on stderr."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from countclass.cli._wording import for_command_line

log = logging.getLogger("countclass")


def _tell(text: str) -> None:
    from tqdm import tqdm

    tqdm.write(for_command_line(text), file=sys.stderr)  # above any progress bar


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(record.getMessage())


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Large h5ad files are read from disk in blocks; tables are not."
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"countclass failed unexpectedly, with {error!r}. Set COUNTCLASS_TRACEBACK=1 to see where."


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show the package's notices and each warning once, and turn an exception into a message and status 1."""
    told: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        # Fitting, diagnosing and validating all read the same input, and warn alike.
        if str(message) not in told:
            told.add(str(message))
            _tell(f"Warning: {message}")

    handler, level = _Notices(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show
            yield
    except Exception as error:
        if os.environ.get("COUNTCLASS_TRACEBACK"):
            raise
        _tell(f"Error: {_explain(error)}")
        sys.exit(1)
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
