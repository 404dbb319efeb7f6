"""Memory on a large sparse table, and how soon Ctrl-C stops a run. Each run has a process of its own."""

import multiprocessing
import signal
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import anndata
import numpy as np
import psutil
from methods import analyse
from scipy import sparse
from tables import print_table

from .clock import seconds
from .workloads import simulate_independent

N_SAMPLES, N_TAXA = 10_000, 20_000
RARE_PREVALENCE = 0.01
NOTE = (
    "The default test. Extra memory is the peak resident size above that before the call, polled every "
    f"2 ms; the target is under 500 MB, where a dense copy takes {8e-6 * N_SAMPLES * N_TAXA:,.0f} MB. Taxa "
    f"that are not tested are in {RARE_PREVALENCE:.0%} of the samples, and fall to the prevalence filter."
)


def report(workloads, args):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.h5ad")
        design = write_table(path, args.large_taxa)
        rows = [
            {"Input": name} | measure_memory(path, design, backed)
            for name, backed in {"CSR in memory": None, "backed h5ad": "r"}.items()
        ]
        print_table(f"A sparse table of {N_SAMPLES:,} samples and {N_TAXA:,} taxa", rows, NOTE)
        rows = [
            {"Threads": n, "Seconds to exit": measure_interrupt(path, design | {"n_jobs": n})} for n in (1, 2)
        ]
        print_table("Ctrl-C one second into that run", rows)


def write_table(path, n_common):
    common = simulate_independent(N_SAMPLES).resize(n_common)
    rng, shape = np.random.default_rng(0), (N_SAMPLES, N_TAXA - n_common)
    n_cells = round(RARE_PREVALENCE * shape[0] * shape[1])
    positions = tuple(rng.integers(size, size=n_cells) for size in shape)
    rare = sparse.coo_matrix((rng.geometric(0.3, n_cells), positions), shape)
    counts = sparse.hstack([sparse.csr_matrix(common.counts.to_numpy()), rare], format="csr")
    obs = common.metadata.assign(depth=np.asarray(counts.sum(axis=1)).ravel())
    anndata.AnnData(counts[:, rng.permutation(N_TAXA)], obs=obs).write_h5ad(path)
    return common.design


def analyse_in_child(connection, path, settings, backed):
    """Load and warm up, wait for the word, then analyse and send the number of taxa tested."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    adata = anndata.read_h5ad(path, backed=backed)
    simulate_independent().analyse(None)
    connection.send("ready")
    connection.recv()
    with suppress(KeyboardInterrupt):
        connection.send(int(analyse(None, adata, **settings)["pvalue"].notna().sum()))
        connection.recv()


@contextmanager
def ready_child(path, settings, backed=None):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=analyse_in_child, args=(theirs, path, settings, backed))
    child.start()
    theirs.close()
    try:
        ours.recv()
        yield child, ours
    finally:
        child.kill()
        child.join()


def measure_memory(path, settings, backed):
    with ready_child(path, settings, backed) as (child, connection):
        process = psutil.Process(child.pid)
        peak = before = process.memory_info().rss
        start = time.perf_counter()
        connection.send("start")
        while not connection.poll(0.002):
            peak = max(peak, process.memory_info().rss)
        elapsed = time.perf_counter() - start
        return {"Taxa tested": connection.recv(), "Seconds": elapsed, "Extra MB": (peak - before) / 1e6}


def measure_interrupt(path, settings):
    with ready_child(path, settings) as (child, connection):
        connection.send("start")
        if connection.poll(1):
            connection.recv()
            return "finished first"
        psutil.Process(child.pid).send_signal(signal.SIGINT)
        elapsed = seconds(lambda: child.join(60))
        return "did not stop" if child.is_alive() else elapsed
