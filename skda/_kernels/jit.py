"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

from skda._kernels.cache import KernelCache

# Sums may be reordered, which lets loops vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_KERNEL_OPTIONS: dict[str, Any] = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It is serial and releases the GIL, for joblib's threads."""
    compiled: Any = numba.njit(**_KERNEL_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return compiled


# Parts of kernels are inlined. A call would reach one of several differently optimised copies,
# and the last bits of a result would then depend on whether the code was compiled or read from the cache.
inline: Any = register_jitable(forceinline=True, _nrt=False, **_OPTIONS)
#: For a part on a few numbers. Strict arithmetic makes all copies agree, so it need not be inlined.
small: Any = register_jitable(_nrt=False, forceinline=False, **(_OPTIONS | {"fastmath": False}))
#: Parts count no references, which keeps them quick to compile, unless they make arrays.
allocating_inline: Any = register_jitable(forceinline=True, _nrt=True, **_OPTIONS)
#: For a part that sees only finite numbers, which lets minima and maxima vectorise too.
finite_inline: Any = register_jitable(forceinline=True, _nrt=False, **(_OPTIONS | {"fastmath": True}))
