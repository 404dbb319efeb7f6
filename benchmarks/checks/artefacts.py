"""Null designs in which the way that a table was made could pass for an effect.

A design takes counts whose last column holds all other taxa, and returns a table, metadata and settings.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from methods import METHODS
from scipy.stats import rankdata
from tables import print_table
from tqdm import tqdm

import skda

from .simple import wilcoxon
from .study import draw_samples, draw_taxa

NOTE = (
    "{replicates} tables per cell. An excess is the proportion of p-values under a level, divided by that "
    "level. Where only the spread differs, discoveries are true, but none should be up or down."
)


def depth_by_site(counts, rng, role):
    """Cases have a fifth of the reads at one site, and controls at the other, which has a seventh as many."""
    x, site = np.arange(len(counts)) % 2, np.arange(len(counts)) // 2 % 2
    rate = np.where(x != site, 0.2, 1) * np.where(site, 0.15, 1)
    return rng.binomial(counts, rate[:, None]), {"x": x, "site": np.where(site, "B", "A")}, {role: "site"}


def unequal_depth(counts, rng):
    """One group keeps 30-85% of its reads."""
    x = np.arange(len(counts)) % 2
    return rng.binomial(counts, rng.uniform(0.3, 0.85) ** x[:, None]), {"x": x}, {}


def pseudocount(counts, rng, as_proportions=False):
    counts, metadata, settings = unequal_depth(counts, rng)
    table = counts + rng.choice([1, 0.5])
    return table / table.sum(axis=1, keepdims=True) if as_proportions else table, metadata, settings


def estimated_counts(counts, rng):
    counts, metadata, settings = unequal_depth(counts, rng)
    return counts * rng.lognormal(0, rng.uniform(0.01, 0.04), counts.shape), metadata, settings


def spread_only(counts, rng):
    """In a fifth of the samples, each value moves away from the median to a more extreme real one."""
    x = np.arange(len(counts)) % 5 == 0
    depth = counts.sum(axis=1)
    taxa = counts[:, :-1] / depth[:, None]
    for values in taxa.T:
        found = values > 0
        from_median = rankdata(values[found]) / (found.sum() + 1) - 0.5
        levels = 0.5 + np.cbrt(from_median / 4)
        values[found & x] = np.quantile(values[found], levels, method="nearest")[x[found]]
    reads = np.where(taxa > 0, np.maximum(np.rint(taxa * depth[:, None]), 1), 0)
    return np.column_stack([reads, 50 * depth - reads.sum(axis=1)]), {"x": 1 * x}, {}


DESIGNS = {
    "Unequal depth": unequal_depth,
    "Depth differs by site, as strata": partial(depth_by_site, role="strata"),
    "Depth differs by site, as a covariate": partial(depth_by_site, role="covariates"),
    "A pseudocount, with unequal depth": pseudocount,
    "The same, as proportions": partial(pseudocount, as_proportions=True),
    "Estimated counts, with unequal depth": estimated_counts,
    "Only the spread differs": spread_only,
}


def report(table, samples, args):
    if table.dtype.kind != "i":
        print("The artefacts need counts. Name the column of reads with --depth.\n")
        return
    rows = [
        {"Design": name, "Method": method, **measure(design, method, table, samples, args)}
        for name, design in tqdm(DESIGNS.items(), leave=False, disable=None)
        for method in [*args.methods, "Wilcoxon"]
    ]
    print_table("Artefacts", rows, NOTE.format(**vars(args)))


def analyse(method, values, metadata, settings):
    """The Wilcoxon test is of relative abundances, and knows nothing of sites."""
    if method == "Wilcoxon":
        relative = values / values.sum(axis=1, keepdims=True)
        return wilcoxon(relative, metadata["x"], np.arange(len(values))).assign(direction="up or down")
    tester = skda.MultiTaxonTester(
        METHODS[method](), variable="x", min_prevalence=0, progress=False, **settings
    )
    with warnings.catch_warnings(action="ignore", category=skda.DesignWarning):
        return tester.fit(values, metadata=pd.DataFrame(metadata)).test()


def measure(design, method, table, samples, args):
    results = []
    for replicate in range(args.replicates):
        rng = np.random.default_rng([args.seed, replicate])
        whole = table[rng.permutation(draw_samples(samples, args.samples, 1, rng)["row"])]
        counts = draw_taxa(whole, args.taxa, rng)
        counts = np.column_stack([counts, whole.sum(axis=1) - counts.sum(axis=1)])
        results.append(analyse(method, *design(counts, rng)).iloc[:-1])
    pvalues = pd.concat(results)["pvalue"].dropna()
    hits = [result[result["significant"]] for result in results]
    return {
        **{f"Excess at {level}": (pvalues < level).mean() / level for level in (0.05, 0.01)},
        "Tables with a discovery": np.mean([len(each) > 0 for each in hits]),
        "With one that is up or down": np.mean([(each["direction"] != "mixed").any() for each in hits]),
    }
