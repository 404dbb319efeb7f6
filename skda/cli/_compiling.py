"""A word of explanation before the wait of a first run."""

from contextlib import AbstractContextManager
from threading import Lock

import typer
from numba.core import event


class _Notice(event.Listener):
    def __init__(self) -> None:
        self._said = Lock()

    def on_start(self, started: event.Event) -> None:
        # numba compiles helpers of its own in every process, also when all kernels are cached.
        ours = started.data["dispatcher"].py_func.__module__.startswith("skda.")
        if ours and self._said.acquire(blocking=False):
            typer.echo("First run: compiling skda's kernels, which takes some seconds.", err=True)

    def on_end(self, ended: event.Event) -> None:
        """The end needs no announcement."""


def compile_notice() -> AbstractContextManager[object]:
    """Print one line if a kernel has to be compiled within this block."""
    return event.install_listener("numba:compile", _Notice())
