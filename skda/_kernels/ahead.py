"""Compiling the default test's kernels on idle cores, while a first run imports and reads.

numba compiles one function at a time in a process, so other processes fill the cache.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any, NamedTuple

from numba import types


class Needed(NamedTuple):
    module: str
    #: About how long it takes to compile, in seconds.
    cost: float
    arguments: tuple[Any, ...]


_INT, _FLOAT, _NONE = types.int64, types.float64, types.none
_1D, _2D, _3D = (types.Array(_FLOAT, ndim, "C") for ndim in (1, 2, 3))
_INTS, _INTS_2D = (types.Array(_INT, ndim, "C") for ndim in (1, 2))
NEEDED = {
    "fit_tobit": Needed("tobit", 3.8, (_2D, _2D, _NONE, _INT, _2D, _3D, _INTS, _1D, _1D, _FLOAT, _INT, _2D)),
    "relabel": Needed("relabel", 3.3, (_3D, _1D, _2D, _2D, _3D, _1D, _1D, _3D)),
    "fit_quantiles": Needed("quantile", 2.2, (_2D, _2D, _3D, _1D, _1D, types.boolean)),
    "invert_gehan": Needed("gehan", 1.3, (_2D, _2D, _1D, _2D, _FLOAT)),
    "fit_logistic": Needed("logistic", 1.2, (_2D, _2D, _3D, _FLOAT, _2D, _FLOAT)),
    "fit_quasi": Needed("quasi", 1.2, (_2D, _1D, _2D, _3D, _INT, _NONE, _INT, _FLOAT)),
    "residualise": Needed("residuals", 0.9, (_2D, _2D, _2D, _3D)),
    "rank_above_zeros": Needed("ranks", 0.3, (_2D, _INTS_2D)),
}
_HEAD_START = 1.5  # the seconds that the main process spends on imports, beyond a helper's


def find_kernel(name: str) -> Any:
    return getattr(import_module(f"skda._kernels.{NEEDED[name].module}"), name)


def _compile(names: list[str]) -> None:
    for name in names:
        find_kernel(name).compile(NEEDED[name].arguments)


def _share_out(names: list[str], cores: int) -> list[list[str]]:
    """The main process's share first. Each kernel goes to whichever process is least busy."""
    shares: list[list[str]] = [[] for _ in range(cores)]
    loads = [_HEAD_START] + [0.0] * (cores - 1)
    for name in names:
        k = loads.index(min(loads))
        shares[k].append(name)
        loads[k] += NEEDED[name].cost
    return shares


@contextmanager
def compiling_ahead(cores: int) -> Iterator[Callable[[], None]]:
    """Other processes compile what the cache lacks. Yields a function that does this one's share, and waits.

    A kernel that a helper fails to store is compiled when it is first called.
    """
    missing = [name for name in NEEDED if cores > 1 and find_kernel(name)._cache.needs_filling()]
    own, *others = _share_out(missing, min(cores, len(NEEDED) // 2))
    root = str(Path(__file__).parents[2])
    program = f"import sys; sys.path[0] = {root!r}; from {__name__} import _compile; _compile(sys.argv[1:])"
    helpers = [
        Popen([sys.executable, "-c", program, *names], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
        for names in others
        if names
    ]

    def finish() -> None:
        _compile(own)
        for helper in helpers:
            helper.wait()

    try:
        yield finish
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()
