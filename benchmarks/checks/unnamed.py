"""Null designs whose metadata has a column that the analysis needs and does not name.

A design returns counts, metadata, the careless settings, and what a user adds once skda has refused them.
"""

import numpy as np
import pandas as pd
from methods import analyse
from tables import print_table

from .null_designs import between_subjects
from .study import draw_samples, draw_taxa

VISITS = 4
NOTE = (
    "{replicates} tables per row. A refused table is run again with the column named. `Unchecked` is the "
    "proportion of tables with a discovery where the metadata lacks that column."
)


def subjects(counts, metadata, rng):
    return counts, metadata, {}, {"subject": "subject"}


def crossed_run(counts, metadata, rng):
    """Two runs each lose reads of half the taxa. Four in five samples of a group are on one run."""
    run = 1 * (rng.random(len(counts)) < np.where(metadata["x"], 0.8, 0.2))
    shape = (2, counts.shape[1])
    kept = np.where(rng.random(shape) < 0.5, np.exp(-np.abs(rng.normal(0, 2, shape))), 1)
    metadata = metadata.assign(run=np.array(["A", "B"])[run])
    return rng.binomial(counts, kept[run]), metadata, {"subject": "subject"}, {"covariates": "run"}


DESIGNS = {"Subjects": subjects, "A run that cuts across subjects": crossed_run}


def report(table, samples, args):
    if not args.subject or table.dtype.kind != "i":
        print("Skipped the unnamed columns, which need counts and --subject.\n")
        return
    rows = []
    for name, design in DESIGNS.items():
        rng = np.random.default_rng(args.seed)
        trials = pd.DataFrame([trial(design, table, samples, args, rng) for _ in range(args.replicates)])
        rows.append({"Not named": name, **trials.mean().to_dict()})
    print_table("Columns that were not named", rows, NOTE.format(**vars(args)))


def trial(design, table, samples, args, rng):
    drawn = draw_samples(samples, args.subjects, VISITS, rng)
    metadata = drawn[["subject", "depth"]].assign(x=between_subjects(drawn, rng)["x"]).reset_index(drop=True)
    counts, metadata, careless, advice = design(draw_taxa(table[drawn["row"]], args.taxa, rng), metadata, rng)

    def has_discovery(metadata, **settings):
        return analyse(None, counts, metadata, variable="x", **settings)["significant"].any()

    unchecked = has_discovery(metadata.drop(columns=list(advice.values())), **careless)
    try:
        refused, found = False, has_discovery(metadata, **careless)
    except ValueError:  # any other fault is raised again by the second fit
        refused, found = True, has_discovery(metadata, **careless, **advice)
    return {"Unchecked": unchecked, "Refused": refused, "Tables with a discovery": found}
