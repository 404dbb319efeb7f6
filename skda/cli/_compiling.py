"""The notice that a first run is compiling kernels."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from threading import Lock

import typer

from skda._kernels.jit import on_compile


def compile_notice() -> AbstractContextManager[object]:
    """Print one line if a kernel has to be compiled within this block."""
    said = Lock()

    def announce(function: Callable[..., object]) -> None:
        # numba compiles some of its helpers in every process, also when all kernels are cached.
        if function.__module__.startswith("skda.") and said.acquire(blocking=False):
            typer.echo("First run: compiling skda's kernels, which takes some seconds.", err=True)

    return on_compile(announce)
