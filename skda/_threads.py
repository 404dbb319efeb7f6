"""Linear algebra on one thread.

skda's matrices are small. On a busy machine, threads that wait for one another make them several times
slower, and one thread gives the same last digits on any number of cores.
"""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  # the controller finds only the libraries that are loaded
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    return _controller().limit(limits=1, user_api="blas")
