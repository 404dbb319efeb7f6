"""Error rates under made-up labels, where every discovery is false, and recall of implanted signals.

Depths stay as they were, so the taxa without a signal remain null.
"""

import numpy as np
import pandas as pd
from methods import INFERENCES, METHODS, fit
from rates import ALPHA, discovery_rates
from tables import print_table
from tqdm import tqdm

from .null_designs import INDEPENDENT, REPEATED, SIGNALS, WITH_SIGNALS, implant
from .simple import simple_tests
from .study import draw_samples, draw_taxa

LEVELS = (0.05, 0.01, 0.001)
EXCESS_NOTE = (
    "An excess is the proportion of null p-values under a level, divided by that level: 1 is right, and "
    "more is too liberal. The excess at 0.001 is rough until there are some 20,000 null p-values."
)


def report_null(table, samples, args):
    rows = [row for design in args.designs for row in design_rows(table, samples, design, [], args)]
    print_table(f"Random labels: {args.replicates} tables per design", rows, EXCESS_NOTE)


def report_signals(table, samples, args):
    designs = [design for design in args.designs if design in WITH_SIGNALS]
    if rows := [row for design in designs for row in design_rows(table, samples, design, args.signals, args)]:
        print_table(f"Implanted {', '.join(args.signals)}: {args.replicates} tables per design", rows)


def draw_trial(table, samples, design, signals, args, rng):
    """Return counts, metadata, the settings that describe the design, and the altered taxa."""
    size = (args.subjects, args.visits) if design in REPEATED else (args.samples, 1)
    samples = draw_samples(samples, *size, rng)
    counts = draw_taxa(table[samples["row"]], args.taxa, rng)
    labels = (INDEPENDENT | REPEATED)[design](samples, rng)
    altered = np.zeros(counts.shape[1], dtype=bool)
    if signals:
        kinds = [SIGNALS[name] for name in signals]
        counts, altered = implant(counts, samples["depth"].to_numpy(), labels["x"], kinds, rng)
    metadata = samples[["subject", "depth"]].assign(**labels).rename(index=str)
    settings = {"variable": "x", "covariates": [name for name in labels if name != "x"] or None}
    settings["subject"] = "subject" if design in REPEATED else False
    if design == "series":
        metadata["time"], settings["time"] = samples["time"].to_numpy(), "time"
    settings["within_subjects"] = False if args.between_subjects else "auto"
    seen = metadata["x"].notna().to_numpy()
    counts = pd.DataFrame(counts, index=metadata.index).add_prefix("taxon")
    return counts[seen], metadata[seen], settings, altered


def estimators(args, design):
    """Only ZINQ-L has a published test for repeated measures, and the omnibus test has none at all."""
    for method in args.methods:
        published = method == "ZINQ-L" or (method != "Omnibus" and design not in REPEATED)
        published = published and design != "series"
        for inference in INFERENCES if published and not args.defaults_only else ["default"]:
            yield (method, inference), METHODS[method](**INFERENCES[inference])


def design_rows(table, samples, design, signals, args):
    rng = np.random.default_rng([args.seed, len(signals), *design.encode()])
    results, community = {}, []
    for _ in tqdm(range(args.replicates), desc=design, leave=False, disable=None):
        counts, metadata, settings, altered = draw_trial(table, samples, design, signals, args, rng)
        found = {}
        for key, estimator in estimators(args, design):
            tester = fit(estimator, counts, metadata, min_prevalence=0, **settings)
            found[key] = tester.test()
            if key[0] == "Omnibus" and not signals:
                whole = tester.community_test().iloc[0]
                community.append(whole.get("variable_pvalue", whole["pvalue"]) <= ALPHA)
        if design in WITH_SIGNALS:
            relative = counts.div(metadata["depth"], axis=0).to_numpy()
            simple = simple_tests(relative, metadata["x"], metadata["subject"])
            found |= {(name, ""): result for name, result in simple.items()}
        for key, result in found.items():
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
            **(
                {f"Community test ≤ {ALPHA}": np.mean(community)} if method == "Omnibus" and community else {}
            ),
        }
