"""What a user of the command waits for, beside the imports that it cannot avoid and beside R tools."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from tables import print_table

from .clock import in_turn, seconds
from .peers import PeerUnavailable, rscript
from .processes import run_python, run_skda, without_kernels
from .workloads import write_tables

IMPORTS = "import sklearn.feature_selection, anndata, numba, matplotlib.figure"
WARM = "`skda test`, with its report"
USAGE_ERROR = 2
NOTE = (
    f'Whole processes. Imports is `python -c "{IMPORTS}"`. A first run has no compiled kernels. The R tools '
    "read the same files, test the taxa in a tenth of the samples and write tables, but draw no plots."
)


def report(study, args):
    if args.quick:
        study = replace(study, counts=study.counts[study.counts.sum().nlargest(20).index])
    with tempfile.TemporaryDirectory() as folder:
        table, metadata = write_tables(study, Path(folder))
        test = ["test", table, "--metadata", metadata, "--output", "out", "--independent"]
        test += ["--variable", study.variable, *(f"--covariates={name}" for name in study.covariates)]
        calls = warm_calls(test, args.environment)
        calls[WARM]()
        times = in_turn(calls, args.repeats)
        cold = without_kernels(args.environment, folder)
        times["`skda test`, first run"] = seconds(partial(run_skda, *test, environment=cold))
        for name, package in {"LinDA": "LinDA", "MaAsLin 3": "maaslin3"}.items():
            try:
                times[name] = seconds(partial(rscript, "whole.R", package, folder, env=args.environment))
            except PeerUnavailable as reason:
                print(f"Skipped {name}: {reason}.\n")
    rows = [
        {"Process": name, "Seconds": s, "× imports": s / times["Imports"], "× `skda test`": s / times[WARM]}
        for name, s in times.items()
    ]
    print_table("The command", rows, NOTE)


def warm_calls(test, environment):
    skda = partial(run_skda, environment=environment)
    return {
        "Imports": partial(run_python, "-c", IMPORTS, environment=environment),
        "`skda --help`": partial(skda, "--help"),
        "`skda --version`": partial(skda, "--version"),
        "A mistyped option": partial(skda, "test", "--varaible", "x", status=USAGE_ERROR),
        WARM: partial(skda, *test),
        "`skda test --jobs 1`": partial(skda, *test, "--jobs", "1"),
    }
