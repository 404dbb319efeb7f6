"""Threads for the passes over a table, and linear algebra on one thread.

skda's matrices are small. On a busy machine, threads that wait for one another make them several times
slower, and one thread gives the same last digits on any number of cores.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  # the controller finds only the libraries that are loaded
from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def one_blas_thread() -> AbstractContextManager[object]:
    return _controller().limit(limits=1, user_api="blas")


def map_in_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], n_jobs: int | None
) -> Iterator[_Result]:
    """The results in order. joblib looks for its results only every 10 ms, which is long for a short pass."""
    threads = min(len(items), effective_n_jobs(n_jobs), cpu_count()) if len(items) > 1 else 1
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items)
