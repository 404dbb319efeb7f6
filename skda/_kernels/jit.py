"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

import numba
from numba.extending import register_jitable

try:
    _internals: Any = import_module("skda._kernels.internals")
except (ImportError, AttributeError):  # results are the same without them, but a first run takes longer
    _internals = None

# Sums may be reordered, which lets loops vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
KERNEL_OPTIONS: dict[str, Any] = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}
_UNCOUNTED = _internals.UNCOUNTED if _internals else {}
_COUNTED = _internals.COUNTED if _internals else {}
_OPTIMISED_LATE = _internals.OPTIMISED_LATE if _internals else {}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It is serial and releases the GIL, for joblib's threads.

    Its attribute `files` is its cache, or None where that is numba's.
    """
    compiled: Any = numba.njit(cache=_internals is None, **KERNEL_OPTIONS)(function)
    compiled.files = _internals.keep_on_disk(compiled) if _internals else None
    return compiled


def on_compile(announce: Callable[[Any], None]) -> AbstractContextManager[object]:
    """Within this block, `announce` gets each function that numba begins to compile."""
    return _internals.on_compile(announce) if _internals else nullcontext()


def _part(**options: Any) -> Any:
    return register_jitable(**(_OPTIONS | {"forceinline": True} | options))


# Parts of kernels are inlined. A call would reach one of several differently optimised copies,
# and the last bits of a result would then depend on whether the code was compiled or read from the cache.
inline = _part(**_UNCOUNTED, **_OPTIMISED_LATE)
#: For a part on a few numbers. Strict arithmetic makes all copies agree, so it need not be inlined.
small = _part(forceinline=False, fastmath=False, **_UNCOUNTED)
#: Parts count no references, which keeps them quick to compile, unless they make arrays.
allocating_inline = _part(**_COUNTED, **_OPTIMISED_LATE)
#: For a loop that may read one row of an array and write another. In a loop over rows it would not vectorise.
early_inline = _part(**_UNCOUNTED)
#: For a part that sees only finite numbers, which lets minima and maxima vectorise too.
finite_inline = _part(fastmath=True, **_UNCOUNTED)
