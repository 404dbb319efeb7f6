"""Timing, by the wall clock unless another is given."""

import statistics
import time
import timeit


def seconds(call, repeats=1, warm_up=None, clock=time.perf_counter):
    """Return the median time of `call`, after one untimed call of `warm_up` if there is one."""
    if warm_up:
        warm_up()
    return statistics.median(timeit.repeat(call, setup="gc.enable()", timer=clock, number=1, repeat=repeats))


def in_turn(calls, repeats):
    """Return each named call's median time. They take turns, so that a drift in speed touches all alike."""
    rounds = [{name: seconds(call) for name, call in calls.items()} for _ in range(repeats)]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}
