"""The default test as a cohort grows, beside the quickest tests in Python."""

import warnings
from importlib.util import find_spec

from scipy.stats import mannwhitneyu
from tables import print_table

from .clock import in_turn
from .peers import ancombc

NOTE = (
    "The study's samples, drawn with replacement where it has too few. skda and `ancombc` adjust for the "
    "covariates. Wilcoxon is `scipy.stats.mannwhitneyu` on shares that are already split into two groups. "
    "A ratio over 1 means that skda is slower."
)


def report(study, args):
    whole = study.workload().resize(30) if args.quick else study.workload()
    if not find_spec("skbio"):
        print("Skipped ancombc: the Python package scikit-bio is not installed.\n")
    with warnings.catch_warnings(action="ignore"):
        for call in calls(whole.resample(150)).values():
            call()
        rows = [measure(whole.resample(n), args.repeats) for n in (150, 1000, 8000)]
    print_table(f"The default test on {whole.n_taxa:,} taxa", rows, NOTE)


def calls(workload):
    shares, x = workload.counts.div(workload.metadata["depth"], axis=0), workload.metadata["x"]
    groups = shares[x > x.mean()].to_numpy(), shares[x <= x.mean()].to_numpy()
    found = {"skda": workload.analyse, "Wilcoxon": lambda: mannwhitneyu(*groups)}
    return found | ({"`ancombc`": lambda: ancombc(workload)} if find_spec("skbio") else {})


def measure(workload, repeats):
    times = in_turn(calls(workload), repeats)
    return {
        "Samples": len(workload.counts),
        **{f"{name}, s": elapsed for name, elapsed in times.items()},
        **{f"skda / {name}": times["skda"] / elapsed for name, elapsed in times.items() if name != "skda"},
    }
