"""What the command sets for its whole process."""

import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def granted_cores(jobs: int) -> int:
    """The number that ``--jobs`` stands for. joblib heeds the affinity mask and the cgroup's quota."""
    from joblib import cpu_count

    return jobs if jobs > 0 else max(1, cpu_count() + 1 + jobs)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Modules live until exit, so the garbage collector need not search them, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def forgive_encoding() -> None:
    """Print an escape for a character that the output's encoding lacks, as standard error does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
