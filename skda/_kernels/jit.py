"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, which lets loops vectorise, but NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "arcp", "nsz"}


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    # Kernels are serial and release the GIL: joblib's threads supply the parallelism.
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def compile_lazily(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the package nor the user's cache folder is writable
            return numba.njit(**options)(function)

    return compile_lazily


kernel = _compiler(fastmath=_REORDER)
#: For small functions in inner loops, which vectorise only once the call is gone.
inline = _compiler(fastmath=_REORDER, forceinline=True)
#: For code that sees only finite numbers, which lets minima and maxima vectorise too.
finite_kernel = _compiler(fastmath=True)
