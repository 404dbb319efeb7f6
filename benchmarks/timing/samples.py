"""The default test as a cohort grows, beside the quickest tests in Python."""

import warnings
from importlib.util import find_spec

import numpy as np
from scipy.stats import mannwhitneyu
from tables import print_table

from .clock import in_turn
from .peers import ancombc
from .workloads import Workload

NOTE = (
    "The study's samples, drawn with replacement where it has too few. skda and `ancombc` adjust for the "
    "covariates. Wilcoxon is `scipy.stats.mannwhitneyu` on relative abundances that are already split into "
    "two groups. Taxa that differ take longer, and copies of samples make nearly all differ. A ratio over 1 "
    "means that skda is slower."
)


def report(study, args):
    whole = study.workload().resize(30) if args.quick else study.workload()
    if not find_spec("skbio"):
        print("Skipped ancombc: the Python package scikit-bio is not installed.\n")
    with warnings.catch_warnings(action="ignore"):
        for call in calls(whole.resample(150)).values():
            call()
        rows = [
            {"Labels": labels} | measure(with_labels(whole.resample(n)), args.repeats)
            for n in (150, 1000, 8000)
            for labels, with_labels in (("real", lambda workload: workload), ("shuffled", shuffled))
        ]
    print_table(f"The default test on {whole.n_taxa:,} taxa", rows, NOTE)


def shuffled(workload):
    x = np.random.default_rng(0).permutation(workload.metadata["x"])
    return Workload(workload.counts, workload.metadata.assign(x=x))


def calls(workload):
    relative, x = workload.counts.div(workload.metadata["depth"], axis=0), workload.metadata["x"]
    groups = relative[x > x.mean()].to_numpy(), relative[x <= x.mean()].to_numpy()
    found = {"skda": workload.analyse, "Wilcoxon": lambda: mannwhitneyu(*groups)}
    return found | ({"`ancombc`": lambda: ancombc(workload)} if find_spec("skbio") else {})


def measure(workload, repeats):
    times = in_turn(calls(workload), repeats)
    return {
        "Samples": len(workload.counts),
        **{f"{name}, s": elapsed for name, elapsed in times.items()},
        **{f"skda / {name}": times["skda"] / elapsed for name, elapsed in times.items() if name != "skda"},
    }
