"""How numba kernels are compiled."""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, while NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL: numba's own threads do not survive Dask or a fork."""
    try:
        return numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(nogil=True, cache=_cache_for_this_run(), **_OPTIONS)(function)


def _cache_for_this_run() -> bool:
    """Point numba at a private temporary folder, which scanpy's kernels need too; return whether there is one."""
    try:
        folder = tempfile.mkdtemp(prefix="countclass-")
    except OSError:
        return False
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = folder
    numba.core.config.reload_config()
    logging.getLogger("countclass").info("Set NUMBA_CACHE_DIR to a writable folder, or every run compiles anew.")
    return True


def scalar(function: Function) -> Function:
    """Compile a scalar function for use inside kernels, inlined so that their loops still vectorise."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def by_precision(single: Callable[[Any], Any], double: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a scalar function for kernels that is `single` for a float32, and `double` for any other number."""

    def chosen(x: Any) -> Any:
        raise TypeError("This function is for kernels only.")

    @overload(chosen, jit_options={"forceinline": True, **_OPTIONS}, strict=False)
    def choose(x: Any) -> Any:
        return single if x == numba.float32 else double

    return chosen


class _CompileNotice(event.Listener):
    """Explains, once, why the first run after installing is slow."""

    told = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.told and compilation.data["dispatcher"].py_func.__module__.startswith("countclass"):
            self.told = True
            logging.getLogger("countclass").info("Compiling the numerical kernels; later runs reuse them.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
