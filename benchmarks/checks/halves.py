"""Whether the hits for a real variable in one random half of a study hold in the other."""

import numpy as np
import pandas as pd
from rates import ALPHA
from tables import print_table
from tqdm import tqdm

import skda

from .simple import linear_model, log_relative, wilcoxon
from .study import common_taxa

CORRECTIONS = {"skda": "fdr_bh", "skda, `fdr_weighted`": "fdr_weighted"}
FEWEST_SUBJECTS = 4
NOTE = (
    "Totals over {splits} random splits, each half taking its turn as the first. Halves keep subjects whole "
    f"and balance the variable. A hit is confirmed if the other half has p < {ALPHA} with the same sign, and "
    "contradicted if it has that with the opposite sign. No test has covariates. The simple tests take one "
    "value per subject."
)


def report(table, samples, args):
    rng = np.random.default_rng(args.seed)
    for title, compared in comparisons(samples.dropna(subset="variable"), args):
        if compared.groupby("subject")["x"].nunique().max() == 1 and too_few(compared):
            print(f"Skipped {title}: halves need {FEWEST_SUBJECTS} subjects in each group.\n")
            continue
        tallies = []
        for _ in tqdm(range(args.splits), desc=title, leave=False, disable=None):
            first, second = (run_tests(table, half) for half in split(compared, rng))
            for name in first:
                tallies += [tally(name, first[name], second[name]), tally(name, second[name], first[name])]
        totals = pd.DataFrame(tallies).groupby("Test", sort=False).sum()
        print_table(f"Halves: {title}", list(rows(totals)), NOTE.format(splits=args.splits))


def comparisons(samples, args):
    """Yield a title and the samples with a number `x`: a continuous variable, or each level in turn."""
    values = samples["variable"]
    if values.nunique() < 2:
        raise SystemExit(
            f"--variable needs a column with two values or more, and {args.variable!r} is not one."
        )
    if pd.api.types.is_numeric_dtype(values) and args.reference is None:
        yield args.variable, samples.assign(x=values.astype(float))
        return
    labels = values.map(lambda value: f"{value:g}" if isinstance(value, float) else str(value))
    levels = list(labels.value_counts().index)
    reference = levels[0] if args.reference is None else args.reference
    if reference not in levels:
        raise SystemExit(f"--reference must be one of {levels}, not {reference!r}.")
    for level in sorted(set(levels) - {reference}):
        compared = samples.assign(x=(labels == level).astype(float))[labels.isin([level, reference])]
        yield f"{args.variable}, {level} against {reference}", compared


def too_few(samples):
    subjects = samples.groupby("x")["subject"].nunique()
    return (subjects.min() if len(subjects) == 2 else subjects.sum() / 2) < FEWEST_SUBJECTS


def split(samples, rng):
    """Line the subjects up by their mean of `x`, ties at random, and toss a coin for each adjacent pair."""
    order = samples.groupby("subject")["x"].mean().sample(frac=1, random_state=rng).sort_values(kind="stable")
    place = np.arange(len(order))
    heads = rng.integers(2, size=len(order))[place // 2]
    first = samples["subject"].isin(order.index[place % 2 == heads])
    return samples[first], samples[~first]


def run_tests(table, samples):
    """Return each test's `pvalue`, `effect` and `significant`, indexed by the taxon's position."""
    counts, results = table[samples["row"]], {}
    subject = "subject" if samples["subject"].duplicated().any() else False
    for name, correction in CORRECTIONS.items():
        tester = skda.MultiTaxonTester(variable="x", subject=subject, correction=correction, progress=False)
        results[name] = tester.fit(counts, metadata=samples[["x", "subject"]]).test().reset_index(drop=True)
    taxa = common_taxa(counts)
    relative = counts[:, taxa] / counts.sum(axis=1, keepdims=True)
    return results | {
        "Wilcoxon": wilcoxon(relative, samples["x"], samples["subject"]).set_axis(taxa),
        "Log-linear": linear_model(log_relative(relative), samples["x"], samples["subject"]).set_axis(taxa),
    }


def tally(name, first, second):
    hits = first[first["significant"]]
    again = second.reindex(hits.index)
    sign = np.sign(hits["effect"] * again["effect"]).where(again["pvalue"] < ALPHA)
    return {"Test": name, "Hits": len(hits), "Confirmed": sum(sign > 0), "Contradicted": sum(sign < 0)}


def rows(totals):
    for name, counts in totals.to_dict("index").items():
        yield {"Test": name, **counts} | {
            "Proportion confirmed": counts["Confirmed"] / (counts["Hits"] or np.nan),
            "Confirmed / Wilcoxon's": counts["Confirmed"] / (totals.at["Wilcoxon", "Confirmed"] or np.nan),
        }
