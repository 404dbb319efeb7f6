"""Whether the hits for a real variable in one random half of a study hold in the other."""

import numpy as np
import pandas as pd
from tables import print_table
from tqdm import tqdm

import skda

from . import judge
from .simple import simple_tests
from .study import common_taxa

CORRECTIONS = {"skda": "fdr_bh", "skda, `fdr_weighted`": "fdr_weighted"}
FEWEST_SUBJECTS = 4
NOTE = (
    "Totals over {splits} random splits, each half taking its turn as the first. Halves keep subjects whole "
    "and balance the variable. No test has covariates. The simple tests take one value per subject. "
)


def report(table, samples, args):
    rng = np.random.default_rng(args.seed)
    for title, compared in comparisons(samples.dropna(subset="variable"), args):
        if compared.groupby("subject")["x"].nunique().max() == 1 and too_few(compared):
            print(f"Skipped {title}: halves need {FEWEST_SUBJECTS} subjects in each group.\n")
            continue
        splits = tqdm(range(args.splits), desc=title, leave=False, disable=None)
        counts = [each for _ in splits for each in judge_halves(table, compared, rng)]
        note = NOTE.format(splits=args.splits) + judge.NOTE
        print_table(f"Halves: {title}", judge.rows(counts, "Wilcoxon"), note)


def judge_halves(table, samples, rng):
    first, second = (run_tests(table, half) for half in split(samples, rng))
    return [judge.judge(first, second, "Wilcoxon"), judge.judge(second, first, "Wilcoxon")]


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
    simple = simple_tests(relative, samples["x"], samples["subject"])
    return results | {name: found.set_axis(taxa) for name, found in simple.items()}
