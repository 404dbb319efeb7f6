"""Wall-clock timing."""

import statistics
import timeit


def seconds(call, repeats=1, warm_up=None):
    """Return the median time of `call`, after one untimed call of `warm_up` if there is one."""
    if warm_up:
        warm_up()
    return statistics.median(timeit.repeat(call, setup="gc.enable()", number=1, repeat=repeats))


def table_seconds(workload, estimator, repeats=1, **settings):
    """Time a whole-table call, once a few of its taxa have compiled the kernels."""
    few = workload.resize(3)
    return seconds(
        lambda: workload.analyse(estimator, **settings), repeats, lambda: few.analyse(estimator, **settings)
    )
