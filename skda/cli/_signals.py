"""What Ctrl-C does."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import typer


@contextmanager
def _handled_by(handler: Any) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, restored in earlier.items():
            signal.signal(number, restored)


def exit_on_interrupt(clean_up: Callable[[], object] = lambda: None) -> AbstractContextManager[None]:
    """Exit at once: numba's compiler can swallow a KeyboardInterrupt, or turn it into another error."""

    def leave(number: int, frame: object) -> None:
        try:
            clean_up()
            typer.echo("Interrupted.", err=True)
        finally:
            os._exit(128 + number)

    return _handled_by(leave)


def uninterrupted() -> AbstractContextManager[None]:
    return _handled_by(signal.SIG_IGN)
