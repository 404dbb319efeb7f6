"""The gain from a second thread, and from a second Dask worker."""

from functools import partial
from importlib.util import find_spec

import joblib
from tables import print_table

from .clock import seconds, table_seconds


def report(workloads, args):
    tables = {name: workload.resize(3 * args.taxa) for name, workload in workloads.items()}
    serial = {name: table_seconds(table, None, args.repeats) for name, table in tables.items()}
    modes = {
        "1 thread": serial,
        "2 threads": {
            name: table_seconds(table, None, args.repeats, n_jobs=2) for name, table in tables.items()
        },
    }
    if find_spec("distributed"):
        modes["2 Dask workers"] = dask_seconds(tables)
    else:
        print("Skipped Dask: it is not installed.\n")
    rows = [
        {"Workload": name, "Run on": mode, "Seconds": elapsed[name], "Speed-up": serial[name] / elapsed[name]}
        for name in tables
        for mode, elapsed in modes.items()
    ]
    print_table(f"The default test on {3 * args.taxa:,} taxa", rows, "The target for two threads is 1.7.")


def dask_seconds(tables):
    """Time the second call, since the first loads the kernels in each worker."""
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        calls = {name: partial(table.analyse, None, n_jobs=2) for name, table in tables.items()}
        return {name: seconds(call, warm_up=call) for name, call in calls.items()}
