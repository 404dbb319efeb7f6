"""How often the community test rejects where no taxon has shifted, beside PERMANOVA."""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from surveys import read_table
from tables import print_table

import skda

NOTE = "The proportion of tables with p ≤ 0.05. PERMANOVA has Bray–Curtis distances and 999 permutations."


def community_pvalue(counts, variable, columns):
    tester = skda.MultiTaxonTester(variable=variable, subject=False, progress=False)
    return tester.fit(counts, metadata=pd.DataFrame(columns)).community_test()["pvalue"].item()


def permanova(counts, group, rng):
    """With two groups, the pseudo-F rises with the sum of squares between them."""
    squares = squareform(pdist(counts / counts.sum(axis=1, keepdims=True), "braycurtis")) ** 2
    labels = np.vstack([group, rng.permuted(np.tile(group, (999, 1)), axis=1)]) - group.mean()
    between = -np.einsum("ki,ki->k", labels @ squares, labels)
    return np.mean(between >= between[0])


def unequal_spread(table, rng, sizes, stretch):
    """The first group's quantiles move outwards. Presence, the median and the range stay as they were."""
    counts = table[rng.permutation(len(table))[: sum(sizes)]].copy()
    group = np.arange(len(counts)) < sizes[0]
    depth = counts.sum(axis=1)
    for taxon in np.flatnonzero((counts > 0).mean(axis=0) >= 0.1):
        reads = counts[:, taxon]
        found = np.flatnonzero(reads)
        ordered = found[np.argsort(reads[found] / depth[found])]
        from_median = np.linspace(-1, 1, len(found))
        moved = np.sign(from_median) * np.abs(from_median) ** (1 / stretch)
        relative = np.quantile(reads[ordered] / depth[ordered], (moved + 1) / 2)
        reads[ordered] = np.where(group[ordered], np.rint(relative * depth[ordered]).clip(1), reads[ordered])
    counts = np.column_stack([counts, 20 * depth - counts.sum(axis=1)])  # no change spills into other taxa
    return {
        "Community test": community_pvalue(counts, "x", {"x": 1 * group}),
        "PERMANOVA": permanova(counts[:, :-1], 1.0 * group, rng),
    }


def noisier(table, rng, sizes):
    """Each abundance of the first group is multiplied by log-normal noise with a median of 1."""
    counts = table[rng.permutation(len(table))[: sum(sizes)]]
    group = 1.0 * (np.arange(len(counts)) < sizes[0])
    noisy = counts * np.exp(rng.normal(size=counts.shape) * group[:, None])
    counts = np.rint(noisy * (counts.sum(axis=1) / noisy.sum(axis=1))[:, None])
    return {
        "Community test": community_pvalue(counts, "x", {"x": group}),
        "PERMANOVA": permanova(counts, group, rng),
    }


def common_end(table, rng, n, with_event):
    counts = table[rng.permutation(len(table))[:n]]
    event = rng.exponential(size=len(counts))
    end = np.quantile(event, with_event)
    columns = {"time": np.minimum(event, end), "event": 1 * (event <= end)}
    return {"Community test": community_pvalue(counts, "Surv(time, event)", columns)}


def unknown_depth(table, rng, n, n_taxa):
    """Relative abundances of a few taxa, where one group has a fifth of the reads."""
    counts = table[rng.permutation(len(table))[:n]]
    group = np.arange(len(counts)) % 2
    counts = rng.binomial(counts, (np.where(group, 0.2, 1) * rng.uniform(0.4, 1, len(counts)))[:, None])
    taxa = rng.permutation(np.flatnonzero((counts > 0).mean(axis=0) >= 0.1))[:n_taxa]
    relative = counts[:, taxa] / counts.sum(axis=1, keepdims=True).clip(1)
    relative = np.column_stack([relative, (1 - relative.sum(axis=1)).clip(0)]).round(8)
    return {"Community test": community_pvalue(relative, "x", {"x": group})}


DESIGNS = {
    "Equal spread, 40 and 40": (unequal_spread, (40, 40), 1),
    "Unequal spread, 40 and 40": (unequal_spread, (40, 40), 3),
    "Unequal spread, 20 (wider) and 60": (unequal_spread, (20, 60), 3),
    "40 patients, 90% with the event before a common end": (common_end, 40, 0.9),
    "100 patients, 10% with it": (common_end, 100, 0.1),
    "Log-normal noise in one group, 40 and 40": (noisier, (40, 40)),
    "25 taxa without depths, a fifth of the reads in one group": (unknown_depth, 100, 25),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("table", nargs="?", help="a table of counts; otherwise one is simulated")
    parser.add_argument("--orientation", help="as for skda.read")
    parser.add_argument("--replicates", type=int, default=200, help="tables per design")
    parser.add_argument("--only", default="", help="the designs whose name has this text")
    args = parser.parse_args()
    table = read_table(args)
    rows = []
    for name, (design, *settings) in DESIGNS.items():
        if args.only not in name:
            continue
        rng = np.random.default_rng(0)
        with warnings.catch_warnings(action="ignore"):
            trials = pd.DataFrame([design(table, rng, *settings) for _ in range(args.replicates)])
        rows.append(
            {"Design": name, "Community test": np.nan, "PERMANOVA": np.nan} | dict((trials <= 0.05).mean())
        )
    print_table("The community test", rows, NOTE)


if __name__ == "__main__":
    main()
