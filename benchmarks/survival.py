"""P-values for a time to event where events are few and taxa rare, beside Cox's Wald test.

The outcome is made up, so that no taxon bears on the hazard.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import false_discovery_control, rankdata
from statsmodels.duration.hazard_regression import PHReg
from tables import print_table

import skda

LEVELS = (0.05, 0.01, 0.001)
NOTE = (
    "The proportion of p-values under each level, over that level: 1 is right. A failed Cox fit has no "
    "p-value."
)


def follow_up(counts, events, rng, tied_to_taxa):
    """Age raises the hazard. Follow-up may be longer where more taxa are found, as in a later batch."""
    n = len(counts)
    age = rng.normal(size=n)
    event, end = rng.exponential(np.exp(-0.5 * age)), rng.uniform(0.3, 1, n)
    if tied_to_taxa:
        end *= 5 ** (rankdata((counts > 0).sum(axis=1)) / n)
    end *= np.sort(event / end)[events - 1 : events + 1].mean()
    return pd.DataFrame({"time": np.minimum(event, end), "event": 1 * (event < end), "age": age})


def wald(counts, totals, metadata):
    relative = counts / totals[:, None]
    logs = np.log(np.maximum(relative, np.where(relative > 0, relative, 1).min(axis=0) / 2))
    pvalues = []
    for column in logs.T:
        model = PHReg(
            metadata["time"], np.column_stack([column, metadata["age"]]), metadata["event"], ties="efron"
        )
        try:
            pvalues.append(model.fit().pvalues[0])
        except np.linalg.LinAlgError:
            pvalues.append(np.nan)
    return np.array(pvalues)


def trial(table, args, rng, events, prevalence, tied_to_taxa):
    table = table[rng.permutation(len(table))[: args.samples]]
    found = (table > 0).mean(axis=0)
    taxa = rng.permutation(np.flatnonzero((found >= prevalence[0]) & (found <= prevalence[1])))[: args.taxa]
    metadata = follow_up(table, events, rng, tied_to_taxa)
    counts = np.column_stack([table[:, taxa], np.delete(table, taxa, axis=1).sum(axis=1)])
    tester = skda.MultiTaxonTester(variable="Surv(time, event)", covariates=["age"], min_prevalence=0)
    ours = tester.fit(counts, metadata=metadata).pvalues_[:-1]
    return {
        "skda": ours,
        "Cox's Wald test": wald(table[:, taxa[: args.cox_taxa]], table.sum(axis=1), metadata),
    }


def rates(tables):
    tables = [pvalues[~np.isnan(pvalues)] for pvalues in tables]
    everything = np.concatenate(tables)
    return {f"p < {level}": (everything < level).mean() / level for level in LEVELS} | {
        "Tables with a discovery": np.mean([(false_discovery_control(p) <= 0.05).any() for p in tables])
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("table", nargs="?", help="a table of counts; otherwise one is simulated")
    parser.add_argument("--orientation", help="as for skda.read")
    parser.add_argument("--replicates", type=int, default=200, help="tables per design")
    parser.add_argument("--samples", type=int, default=150)
    parser.add_argument("--taxa", type=int, default=100)
    parser.add_argument("--cox-taxa", type=int, default=100, help="how many of them the slow Cox fits get")
    args = parser.parse_args()
    if args.table:
        values = skda.read(args.table, orientation=args.orientation).X
    else:
        values = skda.datasets.make_case_control_study(400, 600).X
    table = values.toarray() if sparse.issparse(values) else np.asarray(values)
    designs = {
        "15 events, taxa in 5–20% of samples": (15, (0.05, 0.2), False),
        "15 events, commoner taxa": (15, (0.2, 1), False),
        "60 events, follow-up tied to the taxa": (60, (0.1, 1), True),
        "15 events, follow-up tied to the taxa": (15, (0.1, 1), True),
        "130 events, follow-up tied to the taxa": (130, (0.1, 1), True),
    }
    rng, rows = np.random.default_rng(0), []
    for name, design in designs.items():
        with warnings.catch_warnings(action="ignore"):
            trials = [trial(table, args, rng, *design) for _ in range(args.replicates)]
        rows += [{"Design": name, "Test": test} | rates([t[test] for t in trials]) for test in trials[0]]
    print_table("A time to event that no taxon bears on", rows, NOTE)


if __name__ == "__main__":
    main()
