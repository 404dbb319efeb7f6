"""Recall of one fold change as two groups grow, beside t tests."""

from functools import partial

import numpy as np
import pandas as pd
from methods import analyse
from rates import discovery_rates
from tables import print_table
from tqdm import tqdm

from .null_designs import balanced, fold, implant
from .simple import linear_model, log_relative
from .study import draw_samples, draw_taxa

PREVALENCE = 0.5
NOTE = (
    "{replicates} tables per row, each of up to {taxa} taxa and one sample per subject. A tenth of the "
    "taxa, drawn from those in half of the samples, keep 1 read in {fold:g} in one group. The t tests are "
    "of log relative abundances and of their centred log ratios, with zeros at half the taxon's smallest "
    "value. The ratio is skda's recall over the better t test's."
)


def report(table, samples, args):
    most = samples["subject"].nunique() // 2
    if too_many := [size for size in args.units if size > most]:
        print(f"Skipped groups of {', '.join(map(str, too_many))}: the study has too few subjects.\n")
    if rows := [measure(table, samples, size, args) for size in args.units if size <= most]:
        print_table("Recall against the number of subjects", rows, NOTE.format(**vars(args)))


def measure(table, samples, size, args):
    rng = np.random.default_rng([args.seed, size])
    replicates = tqdm(range(args.replicates), desc=f"{size} in a group", leave=False, disable=None)
    trials = [run_trial(table, draw_samples(samples, 2 * size, 1, rng), args, rng) for _ in replicates]
    fdr, recall = {}, {}
    for name in trials[0]:
        fdr[name], recall[name] = discovery_rates([trial[name] for trial in trials])
    return {
        "In each group": size,
        **{f"Recall, {name}": value for name, value in recall.items()},
        "Ratio": recall["skda"] / (max(recall["t of logs"], recall["t of log ratios"]) or np.nan),
        **{f"FDR, {name}": value for name, value in fdr.items()},
    }


def run_trial(table, samples, args, rng):
    x, depth = balanced(samples, rng)["x"], samples["depth"].to_numpy()
    counts = draw_taxa(table[samples["row"]], args.taxa, rng)
    counts, altered = implant(counts, depth, x, [partial(fold, by=args.fold)], rng, PREVALENCE)
    logs, metadata = log_relative(counts / depth[:, None]), pd.DataFrame({"x": x, "depth": depth})
    results = {
        "skda": analyse(None, counts, metadata, variable="x", subject=False, min_prevalence=0),
        "t of logs": linear_model(logs, x, samples["subject"]),
        "t of log ratios": linear_model(logs - logs.mean(axis=1, keepdims=True), x, samples["subject"]),
    }
    return {name: result.assign(altered=altered) for name, result in results.items()}
