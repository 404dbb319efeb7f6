"""Null tables with several comparisons, which are corrected together, or with strata.

A design takes counts and a generator, and returns counts, metadata and settings.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from methods import METHODS
from tables import print_table

import skda

from .study import draw_samples, draw_taxa

NOTE = (
    "{replicates} tables per row, with made-up variables. An excess is the proportion of p-values under a "
    "level, divided by that level. A discovery is a `qvalue_all` under 0.05."
)


def several(counts, rng):
    a, b, c = rng.normal(size=(3, len(counts)))
    metadata = pd.DataFrame({"a": np.where(a > 0, "yes", "no"), "b": a + b, "c": np.exp(c)})
    return counts, metadata, {"variable": list(metadata)}


def levels(counts, rng, count, contrasts):
    x = pd.Categorical.from_codes(rng.permutation(len(counts)) % count, list("abcd")[:count], ordered=True)
    return counts, pd.DataFrame({"x": x}), {"variable": "x", "contrasts": contrasts}


def strata(counts, rng):
    """Each site loses up to nine tenths of each taxon's reads, and has its own proportion of cases."""
    site = rng.integers(12, size=len(counts))
    kept = rng.uniform(0.1, 1, (12, counts.shape[1]))[site]
    is_case = rng.random(len(counts)) < rng.uniform(0.2, 0.8, 12)[site]
    metadata = pd.DataFrame({"x": np.where(is_case, "case", "control"), "site": site})
    return rng.binomial(counts, kept), metadata, {"variable": "x", "strata": "site"}


DESIGNS = {
    "Three variables, adjusted for each other": several,
    "All pairs of three levels": partial(levels, count=3, contrasts="pairwise"),
    "Each of four levels against the rest": partial(levels, count=4, contrasts="rest"),
    "A trend over four levels": partial(levels, count=4, contrasts="trend"),
    "12 strata that differ in taxa and proportion of cases": strata,
}


def report(table, samples, args):
    rows = [
        {"Design": name, "Method": method, **measure(design, METHODS[method](), table, samples, args)}
        for name, design in DESIGNS.items()
        for method in args.methods
    ]
    print_table("Several comparisons", rows, NOTE.format(**vars(args)))


def measure(design, estimator, table, samples, args):
    results = []
    for replicate in range(args.replicates):
        rng = np.random.default_rng([args.seed, replicate])
        drawn = draw_samples(samples, args.samples, 1, rng)
        counts, metadata, settings = design(draw_taxa(table[drawn["row"]], args.taxa, rng), rng)
        tester = skda.MultiTaxonTester(estimator, depth="depth", subject=False, progress=False, **settings)
        with warnings.catch_warnings(action="ignore"):
            tester.fit(counts, metadata=metadata.assign(depth=drawn["depth"].to_numpy()))
        results.append(tester.associations())
    pvalues = pd.concat(results)["pvalue"].dropna()
    return {
        **{f"Excess at {level}": (pvalues < level).mean() / level for level in (0.05, 0.01, 0.001)},
        "Tables with a discovery": np.mean([(result["qvalue_all"] < 0.05).any() for result in results]),
    }
