"""How often a scan of made-up variables against your own table gives a small p-value."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from checks.study import common_taxa, load
from scipy import stats
from tables import print_table

import skda

LEVELS = np.array([1e-2, 1e-3, 1e-4, 1e-5, 1e-6])
BATCH = 2000
COMPARED = 40
NOTE = (
    "The proportion of p-values under each level, over that level: 1 is right. All tools adjust for one "
    "made-up covariate. Spearman's correlation is of relative abundances, and the linear model of their "
    "logs, half a read added."
)


def skewed(samples, count, rng):
    return np.exp(2 * rng.normal(size=(len(samples), count)))


def zeros_and_gaps(samples, count, rng):
    values = np.maximum(skewed(samples, count, rng) - 1, 0)
    return np.where(rng.random(values.shape) < 0.1, np.nan, values)


def rare_alleles(samples, count, rng):
    subjects, distinct = pd.factorize(samples["subject"])
    return rng.binomial(2, 0.02, (len(distinct), count))[subjects] * 1.0


def following_depth(samples, count, rng):
    return np.exp(
        samples[["trait"]].to_numpy() * rng.uniform(0, 1, count) + rng.normal(size=(len(samples), count))
    )


def drifting(samples, count, rng):
    """Each subject has a level, and a random walk over its visits."""
    subjects, distinct = pd.factorize(samples["subject"])
    walks = pd.DataFrame(rng.normal(size=(len(samples), count))).groupby(subjects).cumsum().to_numpy()
    return np.exp(rng.normal(size=(len(distinct), count))[subjects] + walks / 2)


INDEPENDENT = {
    "skewed": skewed,
    "zeros-gaps": zeros_and_gaps,
    "alleles": rare_alleles,
    "depth": following_depth,
}
REPEATED = {"visits": drifting, "visits-alleles": rare_alleles}


def linear_pvalues(taxa, variables, covariate):
    """A gap takes the variable's mean."""
    variables = np.where(np.isnan(variables), np.nanmean(variables, axis=0), variables)
    basis = np.linalg.qr(np.column_stack([np.ones(len(taxa)), covariate]))[0]
    left, right = (
        values - basis @ (basis.T @ values) for values in (variables[:, np.ptp(variables, axis=0) > 0], taxa)
    )
    r = (left / np.linalg.norm(left, axis=0)).T @ (right / np.linalg.norm(right, axis=0))
    df = len(taxa) - 3
    t = np.abs(r) * np.sqrt(df / (1 - r**2))
    return 2 * stats.t.sf(t[t > 2], df), t.size


def one_batch(table, samples, make, repeated, rng):
    """For each tool, the number of p-values under each level, and then the number of pairs."""
    samples = samples.assign(trait=rng.normal(size=len(samples)), age=rng.normal(size=len(samples)))
    values = table[samples["row"]]
    if make is following_depth:  # the trait halves the reads for every 2 SD
        rate = np.minimum(2.0 ** (-(samples[["trait"]].to_numpy() + 2) / 2), 1)
        values = rng.binomial(values, rate)
    samples, values = samples[values.any(axis=1)], values[values.any(axis=1)]
    variables = make(samples, BATCH, rng)
    subject = "subject" if repeated else False
    scan = skda.ScanTester(covariates=["age"], subject=subject, max_pvalue=LEVELS[0], progress=False)
    scan.fit(values, variables, metadata=samples[["age", "subject"]].astype({"subject": str}))
    totals = values.sum(axis=1, keepdims=True)
    common = values[:, common_taxa(values)]
    read = np.where(values > 0, values, np.inf).min()
    ranks = (stats.rankdata(each, axis=0, nan_policy="omit") for each in (common / totals, variables))
    found = {
        "skda": (scan.pairs_["pvalue"].to_numpy(), scan.n_tested_),
        "Spearman": linear_pvalues(*ranks, samples["age"]),
        "Linear model": linear_pvalues(np.log((common + read / 2) / totals), variables, samples["age"]),
    }
    return {tool: np.append((small[:, None] <= LEVELS).sum(axis=0), n) for tool, (small, n) in found.items()}


def rates(table, samples, name, pairs, rng):
    repeated = name in REPEATED
    chosen = samples if repeated else samples.groupby("subject").head(1)
    counts = one_batch(table, chosen, (INDEPENDENT | REPEATED)[name], repeated, rng)
    while counts["skda"][-1] < pairs:
        more = one_batch(table, chosen, (INDEPENDENT | REPEATED)[name], repeated, rng)
        counts = {tool: counts[tool] + more[tool] for tool in counts}
    return [
        {"Variables": name, "Tool": tool, "Pairs": int(found[-1])}
        | {f"{level:g}": count / found[-1] / level for level, count in zip(LEVELS, found, strict=False)}
        for tool, found in counts.items()
    ]


def agreement(table, samples, name, rng):
    """Against single fits, for the variables that neither subsamples and with a straight line in age."""
    repeated = name in REPEATED
    samples = samples if repeated else samples.groupby("subject").head(1)
    values = table[samples["row"]]
    variables = pd.DataFrame((INDEPENDENT | REPEATED)[name](samples, COMPARED, rng)).add_prefix("v")
    metadata = variables.assign(
        age=rng.normal(size=len(samples)), subject=samples["subject"].astype(str).to_numpy()
    )
    subject = "subject" if repeated else False
    design = {"covariates": ["I(age)"], "subject": subject, "progress": False}
    scan = skda.ScanTester(**design).fit(values, variables, metadata=metadata[["age", "subject"]])
    gaps = []
    for column in variables.columns[
        (scan.variables_["status"] == "ok") & (scan.variables_["depth_quantile"] == 1)
    ]:
        single = skda.MultiTaxonTester(variable=column, **design)
        single.fit(values, metadata=metadata[["age", "subject", column]])
        depth = single.design_.procedure.depth
        if not (depth.reads_lost or depth.threshold):
            gap = np.abs(stats.norm.isf(single.pvalues_ / 2) - scan.zscores_.loc[column].abs())
            gaps.extend(gap[single.pvalues_ < 0.01].dropna())
    return {
        "Variables": name,
        "Pairs": len(gaps),
        "Within 0.05": np.mean(np.less(gaps, 0.05)),
        "Largest": max(gaps, default=np.nan),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("table", type=Path)
    add("--metadata", type=Path, metavar="FILE")
    add("--subject", metavar="NAME", help="adds designs with repeated visits; the others take one visit each")
    add("--time", metavar="NAME", help="orders the visits")
    add("--depth", metavar="NAME", help="the column of total reads, for a table of relative abundances")
    add("--only", nargs="+", choices=[*INDEPENDENT, *REPEATED])
    add("--pairs", type=float, default=1e7, help="at least so many for each design; by default, 1e7")
    add("--seed", type=int, default=0)
    args = parser.parse_args(namespace=argparse.Namespace(variable=None))
    table, samples = load(args)
    names = args.only or [*INDEPENDENT, *(REPEATED if args.subject else ())]
    if table.dtype.kind == "f" and "depth" in names:
        print("Skipped the design that thins reads: the table holds no counts.\n")
        names.remove("depth")
    rng = np.random.default_rng(args.seed)
    with warnings.catch_warnings(action="ignore"):
        rows = [row for name in names for row in rates(table, samples, name, args.pairs, rng)]
        compared = [agreement(table, samples, name, rng) for name in names if name != "depth"]
    print_table(f"Null scans of {args.table.parent.name or args.table.name}", rows, NOTE)
    print_table("The scan's z-score beside a single fit's, where that has p < 0.01", compared)


if __name__ == "__main__":
    main()
