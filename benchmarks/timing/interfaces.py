"""The cost of each way of calling skda."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

from methods import METHODS, analyse
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tables import print_table

import skda

from .clock import seconds, table_seconds

SHORT_REPEATS = 301


def report(workloads, args):
    rows = [
        {"Method": method, "Workload": name} | smallest_calls(workload.resize(1), estimator)
        for name, workload in workloads.items()
        for method, estimator in METHODS.items()
    ]
    note = "A table of one taxon bounds the fixed cost of a table call. The targets are 3 ms and 15 ms."
    print_table("One taxon", rows, note)

    table = workloads["independent"].resize(args.taxa)
    rows = [
        {"Input": name, "Seconds": seconds(call, args.repeats, call)} for name, call in table_calls(table)
    ]
    print_table(f"The default test on {args.taxa:,} taxa, independent samples", rows)
    print_table("The command line, start-up included", list(command_rows(table, args.repeats)))


def smallest_calls(workload, estimator):
    metadata = workload.metadata
    X, y = metadata[["x", *workload.covariates]], workload.counts.iloc[:, 0]
    samples = {name: metadata[name] for name in ("depth", "subject") if name in metadata}

    def fit_and_test():
        return estimator(variable="x").fit(X, y, **samples).test()

    return {
        "fit and test, ms": 1000 * seconds(fit_and_test, SHORT_REPEATS, fit_and_test),
        "Table call, ms": 1000 * table_seconds(workload, estimator(), SHORT_REPEATS),
    }


def table_calls(workload):
    dense, compressed = workload.to_anndata(), workload.to_anndata()
    compressed.X = sparse.csr_matrix(dense.X)
    pipeline = make_pipeline(
        skda.MultiTaxonTester(min_taxa=5, progress=False), LogisticRegression(solver="liblinear")
    )
    yield "DataFrame", partial(workload.analyse, None)
    yield "AnnData", partial(analyse, None, dense, **workload.design)
    yield "AnnData, sparse", partial(analyse, None, compressed, **workload.design)
    yield (
        "Pipeline with a classifier, no covariates",
        partial(pipeline.fit, workload.counts, workload.metadata["x"]),
    )


def command_rows(workload, repeats):
    program = shutil.which("skda", path=sysconfig.get_path("scripts")) or "skda"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}

        def run(*arguments):
            with tempfile.TemporaryDirectory() as scratch:
                done = subprocess.run(
                    [program, *arguments], env=environment, cwd=scratch, capture_output=True
                )
            if done.returncode:
                raise RuntimeError(f"skda {arguments[0]} failed:\n{done.stderr.decode()}")

        demo = partial(run, "demo")
        yield {"Command": "`skda demo`, empty compile cache", "Seconds": seconds(demo), "Target": 30}
        yield {"Command": "`skda demo`", "Seconds": seconds(demo, repeats), "Target": 3}
        table, metadata = workload.write(Path(folder))
        covariates = [word for name in workload.covariates for word in ("--covariates", name)]
        test = partial(
            run, "test", table, "--metadata", metadata, "--variable", "x", *covariates, "--output", "out"
        )
        yield {
            "Command": f"`skda test`, {workload.n_taxa:,} taxa, with its report",
            "Seconds": seconds(test, 1, test),
        }
