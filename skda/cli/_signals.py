"""What Ctrl-C does."""

import os
import signal
from collections.abc import Iterator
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


def _leave(number: int, frame: object = None) -> None:
    try:
        typer.echo("Interrupted.", err=True)
    finally:
        os._exit(128 + number)


def exit_on_interrupt() -> AbstractContextManager[None]:
    """Exit at once: numba's compiler can swallow a KeyboardInterrupt, or turn it into another error."""
    return _handled_by(_leave)


@contextmanager
def unwind_on_interrupt() -> Iterator[None]:
    """Leave the block by an exception, and then exit. Windows removes only files that have been closed."""
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second Ctrl-C must not stop the cleaning up
            raise KeyboardInterrupt

    try:
        with _handled_by(interrupt):
            yield
    finally:
        if received:
            _leave(received[0])


def uninterrupted() -> AbstractContextManager[None]:
    return _handled_by(signal.SIG_IGN)
