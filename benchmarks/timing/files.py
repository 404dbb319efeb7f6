"""A large study from its files: reading beside numpy, and the command beside the quickest Python peer."""

import compileall
import tempfile
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from tables import print_table

import skda

from .clock import in_turn
from .fits import draw
from .processes import run_python, run_skda

PEER = """
import sys
import pandas as pd
from skbio.stats.composition import ancombc

counts, metadata = (pd.read_csv(path, sep="\\t", index_col=0) for path in sys.argv[1:3])
common = counts.loc[:, (counts > 0).mean() >= 0.1]
ancombc(common + 1, metadata, sys.argv[3]).result.to_csv("results.tsv", sep="\\t")
"""
NOTE = (
    "The study's samples, drawn as in `fits`, as the rows of a TSV. `skda.read` also checks the table "
    "and matches the metadata. The command is a whole process. Its peer reads with pandas, keeps the taxa "
    "in a tenth of the samples, runs scikit-bio's `ancombc` and writes its table, but no report."
)


def report(study, args):
    counts, metadata = draw(study, 100 if args.quick else 8000)
    drawn = replace(study, counts=counts, metadata=metadata)
    with tempfile.TemporaryDirectory() as folder:
        table, samples = Path(folder, "table.tsv"), Path(folder, "metadata.tsv")
        metadata.to_csv(samples, sep="\t", index_label="sample")
        write_table(counts.div(counts.sum(axis=1), axis=0) * 100, table)
        rows = [reading("percentages", drawn, table, samples, args)]
        write_table(counts, table)
        rows.append(reading("counts", drawn, table, samples, args))
        if find_spec("skbio"):
            rows.append(command(drawn, table, samples, args))
        else:
            print("Skipped ancombc: the Python package scikit-bio is not installed.\n")
    print_table(f"Files of {len(counts):,} samples × {counts.shape[1]:,} taxa", rows, NOTE)


def write_table(frame, path):
    """The text that `to_csv` writes, in a fraction of its time."""
    with path.open("w", encoding="utf-8") as file:
        print("sample", *frame.columns, sep="\t", file=file)
        for name, row in zip(frame.index, frame.to_numpy(), strict=True):
            cells = np.full(len(row), str(row.dtype.type(0)), dtype=object)
            cells[row != 0] = list(map(str, row[row != 0].tolist()))
            print(name, "\t".join(cells), sep="\t", file=file)


def ratio(name, table, call, baseline, repeats):
    times = in_turn({"Seconds": call, "Baseline": baseline}, repeats)
    row = {"Work": name, "MB": table.stat().st_size / 1e6}
    return row | times | {"Ratio": times["Seconds"] / times["Baseline"]}


def reading(kind, study, table, samples, args):
    columns = range(1, study.counts.shape[1] + 1)
    bare = partial(np.loadtxt, table, delimiter="\t", skiprows=1, usecols=columns)
    read = partial(skda.read, table, samples)
    return ratio(f"Reading {kind}, over `np.loadtxt`", table, read, bare, args.repeats)


def command(study, table, samples, args):
    compileall.compile_dir(Path(skda.__file__).parent, quiet=1)  # as installing does, and did for the peer
    test = ["test", table, "--metadata", samples, "--output", "out", "--independent"]
    test += ["--variable", study.variable, *(f"--covariates={name}" for name in study.covariates)]
    own = partial(run_skda, *test, environment=args.environment)
    formula = " + ".join(study.metadata.columns)
    peer = partial(run_python, "-c", PEER, table, samples, formula, environment=args.environment)
    return ratio("`skda test` with its report, over pandas and `ancombc`", table, own, peer, args.repeats)
