"""The cost of many variables, and of a factor's levels."""

from functools import partial

import numpy as np
import pandas as pd
from tables import print_table

import skda

from .clock import in_turn

NOTE = (
    "Made-up variables on the study, adjusted for its covariates. Each is tested alone, with its effects. "
    "Times include `associations()`."
)


def report(study, args):
    workload = study.workload().resize(30) if args.quick else study.workload()
    n_scanned, levels = (5, (2, 3)) if args.quick else (200, (2, 3, 5, 10))
    rng, n = np.random.default_rng(0), len(workload.counts)
    scans = {
        "continuous": pd.DataFrame(rng.normal(size=(n, n_scanned))).add_prefix("metabolite"),
        "two-level": pd.DataFrame(rng.choice(["absent", "present"], (n, n_scanned))).add_prefix("symptom"),
    }
    rows = []
    for kind, frame in scans.items():
        cases = {f"1 {kind} variable": frame.iloc[:, :1], f"{n_scanned} in turn": frame}
        rows += compare(workload, cases, args.repeats, once=[f"{n_scanned} in turn"])
    factors = {
        f"A factor of {k} levels": pd.DataFrame({"factor": [chr(97 + j % k) for j in rng.permutation(n)]})
        for k in levels
    }
    rows += compare(workload, factors, args.repeats)
    print_table(f"Variables and levels, on {n:,} samples × {workload.n_taxa:,} taxa", rows, NOTE)


def compare(workload, cases, repeats, once=()):
    """Time each frame of variables, relative to the first. Those in `once` are too slow to repeat."""
    calls = {name: partial(analyse, workload, variables) for name, variables in cases.items()}
    first = next(iter(calls))
    calls[first]()
    times = in_turn({name: call for name, call in calls.items() if name not in once}, repeats)
    times |= in_turn({name: calls[name] for name in once}, 1)
    return [{"Tested": name, "Seconds": s, "Ratio": s / times[first]} for name, s in times.items()]


def analyse(workload, variables):
    design = workload.design | {"variable": list(variables), "mutually_adjusted": False}
    metadata = workload.metadata.join(variables.set_axis(workload.metadata.index))
    tester = skda.MultiTaxonTester(depth="depth", progress=False, **design)
    return tester.fit(workload.counts, metadata=metadata).associations()
