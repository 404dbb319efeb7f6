"""Time and memory on a large sparse table, with threads and Dask. Each run has a process of its own."""

import multiprocessing
import os
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import anndata
import joblib
import numpy as np
import psutil
from methods import analyse
from scipy import sparse
from tables import print_table

from .clock import seconds

RARE_PREVALENCE = 0.01
NOTE = (
    "The default test on the study's samples, drawn with replacement. 95% of the taxa are made up, are in "
    "{rare:.0%} of the samples and fall to the prevalence filter. Extra memory is the peak resident size "
    "above that before the call, polled every 10 ms. A dense copy of the table would take {dense:,.0f} MB."
)


class Run(NamedTuple):
    name: str
    n_jobs: int = 1
    backed: bool = False
    dask: bool = False


RUNS = (
    Run("CSR, 1 thread"),
    Run("Backed h5ad, 1 thread", backed=True),
    Run("CSR, 2 threads", 2),
    Run("CSR, 2 Dask workers", 2, dask=True),
)


def report(study, args):
    n_samples, n_taxa = (500, 1000) if args.quick else (10_000, 20_000)
    common, rows = study.workload().resize(n_taxa // 20).resample(n_samples), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.h5ad")
        write_table(path, common, n_taxa)
        for run in RUNS:
            if run.dask and not find_spec("distributed"):
                print("Skipped Dask: it is not installed.\n")
                continue
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                rows.append(child.submit(measure, run, path, common.resample(300)).result())
    rows = [row | {"Speed-up": rows[0]["Seconds"] / row["Seconds"]} for row in rows]
    note = NOTE.format(rare=RARE_PREVALENCE, dense=8e-6 * n_samples * n_taxa)
    print_table(f"A sparse table of {n_samples:,} samples × {n_taxa:,} taxa", rows, note)


def write_table(path, common, n_taxa):
    rng, shape = np.random.default_rng(0), (len(common.counts), n_taxa - common.n_taxa)
    n_cells = round(RARE_PREVALENCE * shape[0] * shape[1])
    positions = tuple(rng.integers(size, size=n_cells) for size in shape)
    rare = sparse.coo_matrix((rng.geometric(0.3, n_cells), positions), shape)
    counts = sparse.hstack([sparse.csr_matrix(common.counts.to_numpy()), rare], format="csr")
    obs = common.metadata.assign(depth=np.asarray(counts.sum(axis=1)).ravel())
    anndata.AnnData(counts[:, rng.permutation(n_taxa)], obs=obs).write_h5ad(path)


@contextmanager
def dask_workers(n):
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=n, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        yield client


def warm_worker(few):
    few.analyse()
    return os.getpid()


def measure(run, path, few):
    """A few of the samples load the kernels first, in each worker too."""
    adata = anndata.read_h5ad(path, backed="r" if run.backed else None)
    with dask_workers(run.n_jobs) if run.dask else nullcontext() as client:
        few.analyse(n_jobs=run.n_jobs)
        workers = client.run(warm_worker, few).values() if client else ()
        with extra_memory([os.getpid(), *workers]) as extra:
            elapsed = seconds(lambda: analyse(None, adata, n_jobs=run.n_jobs, **few.design))
    row = {"Input": run.name, "Seconds": elapsed, "Extra MB": extra[0] / 1e6}
    return row | {"In each worker, MB": extra[1:].mean() / 1e6 if client else ""}


@contextmanager
def extra_memory(pids):
    """Yield an array that follows each process's peak resident bytes above those at the start."""
    processes, done = [psutil.Process(pid) for pid in pids], threading.Event()

    def resident():
        return np.array([process.memory_info().rss for process in processes])

    def watch():
        while not done.wait(0.01):
            np.maximum(extra, resident() - before, out=extra)

    before, extra = resident(), np.zeros(len(pids))
    threading.Thread(target=watch, daemon=True).start()
    yield extra
    done.set()
