"""Check error rates and recall on a study of your own.

The study's samples get made-up labels, under which every discovery is false. Signals are then implanted
in known taxa. Depths stay as they were, so the other taxa remain null.
"""

import argparse

import numpy as np
import pandas as pd
from methods import INFERENCES, METHODS, analyse
from rates import discovery_rates
from relabel import INDEPENDENT, REPEATED, SIGNALS, WITH_SIGNALS, implant
from scipy import sparse
from scipy.stats import entropy
from tables import print_table
from tqdm import tqdm

import skda

LEVELS = (0.05, 0.01, 0.001)
EXCESS_NOTE = (
    "An excess is the share of null p-values under a level, divided by that level: 1 is right, and more is "
    "too liberal. The excess at 0.001 is rough until there are some 20,000 null p-values."
)


def load(args):
    """Return the table, and per sample its row, depth, diversity, subject and standardised time."""
    adata = skda.read(args.table, args.metadata)
    columns = {key: getattr(args, key) for key in ("subject", "time", "depth") if getattr(args, key)}
    if missing := set(columns.values()) - set(adata.obs):
        raise SystemExit(f"The metadata has no column {sorted(missing)}. It has {list(adata.obs)}.")
    table = adata.X.toarray() if sparse.issparse(adata.X) else np.asarray(adata.X)
    total = table.sum(axis=1)
    samples = pd.DataFrame({"row": np.arange(adata.n_obs), "depth": total})
    samples = samples.assign(subject=samples["row"], time=samples["row"])
    samples = samples.assign(**{key: adata.obs[name].to_numpy() for key, name in columns.items()})
    if not pd.api.types.is_numeric_dtype(samples["time"]):
        raise SystemExit(f"--time needs a column of numbers, and {args.time!r} is not one.")
    samples = samples[(total > 0) & (samples["depth"] > 0)].dropna()
    table, samples["row"] = table[samples["row"]], np.arange(len(samples))
    if args.depth:
        table = np.rint(table / table.sum(axis=1, keepdims=True) * samples[["depth"]].to_numpy())
    if np.all(table == np.rint(table)):
        table = table.astype(np.int64)
    samples["diversity"] = np.nan_to_num(entropy(table, axis=1))
    samples["time"] = (samples["time"] - samples["time"].mean()) / (samples["time"].std() or 1)
    return table, samples.sort_values(["subject", "time"])


def draw_samples(samples, repeated, args, rng):
    """Choose subjects, and then one visit of each, or several for a design with repeated measures."""
    chosen = rng.permutation(samples["subject"].unique())[: args.subjects if repeated else args.samples]
    shuffled = samples[samples["subject"].isin(chosen)].sample(frac=1, random_state=rng)
    visits = shuffled.groupby("subject").head(args.visits if repeated else 1)
    return visits.sort_values(["subject", "time"])


def draw_trial(table, samples, design, signals, args, rng):
    """Return counts, metadata, the settings that describe the design, and the altered taxa."""
    samples = draw_samples(samples, design in REPEATED, args, rng)
    counts = table[samples["row"]]
    common = np.flatnonzero(np.mean(counts > 0, axis=0) >= 0.1)
    counts = counts[:, rng.permutation(common)[: args.taxa]]
    labels = (INDEPENDENT | REPEATED)[design](samples, rng)
    altered = np.zeros(counts.shape[1], dtype=bool)
    if signals:
        counts, altered = implant(counts, samples["depth"].to_numpy(), labels["x"], signals, rng)
    metadata = samples[["subject", "depth"]].assign(**labels).rename(index=str)
    settings = {"variable": "x", "covariates": [name for name in labels if name != "x"] or None}
    if design in REPEATED:
        settings["subject"] = "subject"
    return pd.DataFrame(counts, index=metadata.index).add_prefix("taxon"), metadata, settings, altered


def estimators(methods, design):
    """Only ZINQ-L has a published test for repeated measures, and the omnibus test has none at all."""
    for method in methods:
        published = method == "ZINQ-L" or (method != "Omnibus" and design not in REPEATED)
        for inference in INFERENCES if published else ["default"]:
            yield (method, inference), METHODS[method](**INFERENCES[inference])


def design_rows(table, samples, design, signals, args):
    rng = np.random.default_rng([args.seed, len(signals), *design.encode()])
    results = {}
    for _ in tqdm(range(args.replicates), desc=design, leave=False, disable=None):
        counts, metadata, settings, altered = draw_trial(table, samples, design, signals, args, rng)
        for key, estimator in estimators(args.methods, design):
            result = analyse(estimator, counts, metadata, min_prevalence=0, **settings)
            results.setdefault(key, []).append(result.assign(altered=altered))
    for (method, inference), tables in results.items():
        pooled = pd.concat(tables)
        null = pooled.query("not altered")["pvalue"].dropna()
        fdr, recall = discovery_rates(tables)
        yield {
            "Design": design,
            "Method": method,
            "Inference": inference,
            "Null p-values": len(null),
            **{f"Excess at {level}": (null < level).mean() / level for level in LEVELS},
            **({"FDR": fdr, "Recall": recall} if signals else {"Tables with a discovery": fdr}),
            "Answered": pooled["pvalue"].notna().mean(),
        }


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("table", help="a feature table in any format that skda.read takes")
    parser.add_argument("--metadata", help="the samples' metadata")
    parser.add_argument("--subject", help="column of subject IDs, if subjects were sampled more than once")
    parser.add_argument("--time", help="numeric column that orders visits; otherwise the file's order")
    parser.add_argument("--depth", help="column of read totals, which turns proportions into counts")
    parser.add_argument(
        "--designs", nargs="+", choices=[*INDEPENDENT, *REPEATED], help="otherwise all that fit"
    )
    parser.add_argument(
        "--methods", nargs="+", choices=list(METHODS), default=list(METHODS), help="what to run"
    )
    parser.add_argument(
        "--signals", nargs="+", choices=list(SIGNALS), default=list(SIGNALS), help="kinds to mix"
    )
    parser.add_argument("--replicates", type=int, default=20, help="tables per design")
    parser.add_argument("--taxa", type=int, default=100, help="most taxa per table")
    parser.add_argument("--samples", type=int, default=150, help="most samples in an independent design")
    parser.add_argument("--subjects", type=int, default=40, help="most subjects in a repeated design")
    parser.add_argument("--visits", type=int, default=8, help="most visits per subject")
    parser.add_argument("--seed", type=int, default=0, help="seed of the labels and signals")
    args = parser.parse_args()
    args.designs = args.designs or [*INDEPENDENT, *(REPEATED if args.subject else ())]
    if not args.subject and (args.time or REPEATED.keys() & args.designs):
        parser.error("--time and the designs with repeated measures need --subject")
    return args


def main():
    args = parse_arguments()
    table, samples = load(args)
    print(f"{len(samples):,} samples of {samples['subject'].nunique():,} subjects; {table.shape[1]:,} taxa.")
    print(f"{args.replicates} tables per design, with discoveries at a false discovery rate of 0.05.\n")
    rows = [row for design in args.designs for row in design_rows(table, samples, design, [], args)]
    print_table("Random labels", rows, EXCESS_NOTE)
    designs = [design for design in args.designs if design in WITH_SIGNALS]
    if rows := [row for design in designs for row in design_rows(table, samples, design, args.signals, args)]:
        print_table(f"Implanted signals: {', '.join(args.signals)}", rows)


if __name__ == "__main__":
    main()
