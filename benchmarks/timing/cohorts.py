"""A meta-analysis of many cohorts beside one of few."""

from functools import partial

import numpy as np
from tables import print_table

import skda

from .clock import in_turn

NOTE = (
    "Cohorts of one size, drawn from the study and adjusted for its covariates. The ratio is over the fewest "
    "cohorts, and would equal the ratio of their numbers if time were in proportion to them."
)


def report(study, args):
    counts, n_samples, n_taxa = ((2, 4), 40, 20) if args.quick else ((10, 20, 40), 100, 1000)
    workload = study.workload().resize(n_taxa)
    calls = {count: meta_analysis(workload, count, n_samples) for count in counts}
    calls[counts[0]]()
    times = in_turn(calls, args.repeats)
    rows = [{"Cohorts": count, "Seconds": s, "Ratio": s / times[counts[0]]} for count, s in times.items()]
    print_table(f"A meta-analysis of {n_taxa:,} taxa, with {n_samples} samples in each cohort", rows, NOTE)


def meta_analysis(workload, n_cohorts, n_samples):
    """Each count is halved at random, so that a sample in two cohorts is no duplicate."""
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.permutation(len(workload.counts))[:n_samples] for _ in range(n_cohorts)])
    counts, metadata = (
        frame.iloc[rows].reset_index(drop=True) for frame in (workload.counts, workload.metadata)
    )
    counts[:] = rng.binomial(counts, 0.5)
    metadata["cohort"] = [f"c{k}" for k in np.arange(n_cohorts).repeat(len(rows) // n_cohorts)]
    tester = skda.MultiTaxonTester(cohort="cohort", depth="depth", progress=False, **workload.design)
    return partial(tester.fit, counts, metadata=metadata)
