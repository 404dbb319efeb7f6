"""One bad taxon or variable never stops the others."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from skda._arrays import Ints

_Result = TypeVar("_Result")


def retry_singly(
    work: Callable[[Ints], _Result], positions: Ints
) -> tuple[list[tuple[Ints, _Result]], dict[int, str]]:
    """Do `work` on all `positions` at once or, if that raises an error, on one at a time.

    Returns the results with their positions, and the error at each position that failed.
    """
    results = []
    errors = {}
    batches = [positions]
    while batches:
        batch = batches.pop()
        try:
            with np.errstate(all="ignore"):  # what cannot be computed comes out as NaN, with a status
                results.append((batch, work(batch)))
        except Exception as error:
            _reraise_if_fatal(error)
            if len(batch) == 1:
                errors[int(batch[0])] = f"{type(error).__name__}: {error}"
            else:
                batches += list(batch[::-1, None])
    return results, errors


def _reraise_if_fatal(error: BaseException | None) -> None:
    """Lack of memory is no taxon's fault. Ctrl-C in a compiled kernel arrives as a SystemError's cause."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt | MemoryError):
            raise error from None
        error = error.__cause__
