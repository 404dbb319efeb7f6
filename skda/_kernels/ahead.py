"""Compiling the default test's kernels on idle cores, while a first run imports and reads.

numba compiles one function at a time in a process, so other processes fill the cache. ``ahead.json`` lists
the kernels, and ``python tests/kernels/test_ahead.py`` writes it. An outdated list costs only time.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from threading import Thread
from typing import Any

from numba import NumbaError, types

LIST = Path(__file__).with_suffix(".json")
#: By full name, the costliest first: the seconds that it takes to compile, and its arguments' types.
NEEDED: dict[str, tuple[float, str]] = json.loads(LIST.read_text())
_HEAD_START = 1.5  # the seconds that the main process spends on imports, beyond a worker's
_MOST_PROCESSES = 4
#: The seconds that workers are waited for, once the main process has compiled its own batch.
_LONGEST_WAIT = 30.0


def _find_kernel(name: str) -> Any:
    module, function = name.rsplit(".", 1)
    return getattr(import_module(module), function)


def argument_type(text: str) -> Any:
    """``float64`` is a number, ``float64:2`` a C-ordered matrix and ``none`` None."""
    name, _, ndim = text.partition(":")
    return types.Array(getattr(types, name), int(ndim), "C") if ndim else getattr(types, name)


def _is_missing(name: str) -> bool:
    try:
        files = _find_kernel(name).files
    except (ImportError, AttributeError):
        return False
    return files is not None and files.need_filling()


def _compile(names: list[str]) -> None:
    for name in names:
        _, arguments = NEEDED[name]
        with suppress(NumbaError, TypeError):
            _find_kernel(name).compile(tuple(map(argument_type, arguments.split())))


def _work(names: list[str]) -> None:
    """Compile in a worker process. Its output is a pipe, which breaks when the main process ends."""

    def end_with_main_process() -> None:
        # It writes, since on Windows a thread that waits for input keeps other libraries from loading.
        with suppress(OSError):
            while os.write(1, b"."):
                time.sleep(0.1)
        os._exit(1)

    Thread(target=end_with_main_process, daemon=True).start()
    _compile(names)


def _start_worker(names: list[str]) -> Popen[bytes]:
    root = str(Path(__file__).parents[2])
    program = f"import sys; sys.path[0] = {root!r}; from {__name__} import _work; _work(sys.argv[1:])"
    return Popen([sys.executable, "-c", program, *names], stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)


def _distribute(names: list[str], processes: int) -> list[list[str]]:
    """The main process's batch first. Each kernel goes to whichever process is least busy."""
    batches: list[list[str]] = [[] for _ in range(processes)]
    loads = [0.0] * processes
    loads[0] = _HEAD_START
    for name in names:
        seconds, _ = NEEDED[name]
        idlest = loads.index(min(loads))
        batches[idlest].append(name)
        loads[idlest] += seconds
    return batches


@contextmanager
def compiling_ahead(cores: int) -> Iterator[Callable[[], None]]:
    """Other processes compile what the cache lacks. Yields a function that does this one's batch, and waits.

    A kernel that a worker fails to store in time is compiled when it is first called.
    """
    missing = list(filter(_is_missing, NEEDED)) if cores > 1 else []
    main_batch, *other_batches = _distribute(missing, min(cores, _MOST_PROCESSES))
    workers = [_start_worker(names) for names in other_batches if names]

    def finish() -> None:
        _compile(main_batch)
        deadline = time.monotonic() + _LONGEST_WAIT
        for worker in workers:
            with suppress(TimeoutExpired):
                worker.wait(deadline - time.monotonic())

    try:
        yield finish
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
