"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.compiler import Compiler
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


class _PartCompiler(Compiler):
    """Leaves a part to be optimised with the kernel that takes it in, and not also on its own."""

    def define_pipelines(self) -> Any:
        self.state.library = self.state.targetctx.codegen().create_library(self.state.func_id.func_qualname)
        self.state.library._optimize_final_module = lambda: None
        return super().define_pipelines()


def _inlined(**options: Any) -> Any:
    defaults = {"forceinline": True, "_nrt": False, "pipeline_class": _PartCompiler}
    return register_jitable(**(_OPTIONS | defaults | options))


# Parts of kernels are inlined. A call would reach one of several differently optimised copies,
# and the last bits of a result would then depend on whether the code was compiled or read from the cache.
inline = _inlined()
#: For a part on a few numbers. Strict arithmetic makes all copies agree, so it need not be inlined.
small: Any = register_jitable(_nrt=False, forceinline=False, **(_OPTIONS | {"fastmath": False}))
#: Parts count no references, which keeps them quick to compile, unless they make arrays.
allocating_inline = _inlined(_nrt=True)
#: For a loop that may read one row of an array and write another. In a loop over rows it would not vectorise.
early_inline = _inlined(pipeline_class=Compiler)
#: For a part that sees only finite numbers, which lets minima and maxima vectorise too.
finite_inline = _inlined(fastmath=True, pipeline_class=Compiler)
