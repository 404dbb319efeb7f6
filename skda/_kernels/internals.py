"""All that skda takes from outside numba's public interface.

Each name is looked up on import. If a release of numba drops one, the import fails, and `jit` does without.
"""

import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import numba
from numba.core import caching, codegen, compiler, cpu, event, serialize
from numba.core.runtime import rtsys

from skda._kernels.cache import KernelFiles

_reduce = compiler.CompileResult._reduce
_rebuild = compiler.CompileResult._rebuild
_dumps = serialize.dumps
_start_runtime = rtsys.initialize
_listen = event.install_listener
_processor = codegen.JITCPUCodegen.magic_tuple
_USED_IMPLICITLY = (cpu.CPUTargetOptions._nrt, numba.njit(lambda: None)._cache)  # type: ignore[attr-defined]

#: Options for a part that makes no arrays, and so need count no references.
UNCOUNTED = {"_nrt": False}
COUNTED = {"_nrt": True}


class _PartCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        with suppress(AttributeError):
            state.library = state.targetctx.codegen().create_library(state.func_id.func_qualname)
            state.library._optimize_final_module = lambda: None
        return super().define_pipelines()


#: Options that leave a part to be optimised with the kernel that takes it in, and not also by itself.
OPTIMISED_LATE = {"pipeline_class": _PartCompiler}


class _Cache(caching.NullCache):
    def __init__(self, files: KernelFiles) -> None:
        self.files = files

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (stored := self.files.read(_argument_types(signature))) is None:
            return None
        # numba's cache would import all that compiling needs, which takes a third of a second.
        _start_runtime(context)
        return _rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self.files.write(_argument_types(signature), _dumps(_reduce(compiled)))


def _argument_types(signature: Any) -> str:
    return repr(tuple(signature))


def keep_on_disk(kernel: Any) -> KernelFiles:
    """Give a kernel skda's cache in place of numba's."""
    files = KernelFiles(kernel.py_func, processor=repr(_processor(kernel.targetctx.codegen())))
    kernel._cache = _Cache(files)
    return files


class _Listener(event.Listener):
    def __init__(self, announce: Callable[[Any], None]) -> None:
        self.announce = announce

    def on_start(self, started: Any) -> None:
        self.announce(started.data["dispatcher"].py_func)

    def on_end(self, ended: Any) -> None:
        """The end needs no announcement."""


def on_compile(announce: Callable[[Any], None]) -> AbstractContextManager[object]:
    """Within this block, `announce` gets each function that numba begins to compile."""
    return _listen("numba:compile", _Listener(announce))
