"""Designs in which something else looks like the tested effect, each without and with a true one.

A design takes a `Trial`, and returns counts, metadata and settings.
"""

from functools import partial

import numpy as np
import pandas as pd
from methods import METHODS, analyse
from rates import discovery_rates
from tables import print_table
from tqdm import tqdm

from .study import draw_samples, draw_taxa

TRUE_FOLD = 0.2
NOTE = (
    "{replicates} tables per cell. An excess is the proportion of p-values under a level in tables with no "
    "true effect, divided by that level. Recall is of a five-fold change in a quarter of the taxa that half "
    "of the samples hold."
)


class Trial:
    """Random draws for one table. With a `signal`, `fall` lowers the taxa that are `altered`."""

    def __init__(self, table, samples, args, signal, rng):
        self.table = table
        self.samples = samples
        self.args = args
        self.signal = signal
        self.rng = rng

    def draw(self, subjects, visits=1):
        """Counts and metadata. Visits are neighbours in time, numbered at random so that no trend is left."""
        samples = self.samples.groupby("subject").filter(lambda rows: len(rows) >= visits)
        starts = draw_samples(samples.groupby("subject").head(1 - visits or None), subjects, 1, self.rng)
        first = samples.index.get_indexer(starts.index)
        samples = samples.iloc[(first[:, None] + np.arange(visits)).ravel()].reset_index(drop=True)
        counts = draw_taxa(self.table[samples["row"]], self.args.taxa, self.rng)
        self.taxa = counts.shape[1]
        self.altered = self.signal & self.some(0.25) & (np.mean(counts > 0, axis=0) > 0.5)
        order = self.rng.permuted(np.tile(np.arange(visits), (len(first), 1)), axis=1).ravel()
        arm = self.rng.permutation(len(first)).repeat(visits) % 2
        return counts, samples[["subject", "depth"]].assign(x=arm, visit=order)

    def some(self, proportion):
        return self.rng.random(self.taxa) < proportion

    def cut(self, samples, taxa, by):
        return np.where(np.outer(samples, taxa), by, 1.0)

    def fall(self, samples):
        return self.cut(samples, self.altered, TRUE_FOLD)


def rna_given_dna(trial, rna_depth=1.0, dna_depth=1.0):
    """A third of the taxa are ten times rarer in one group. RNA and DNA each see them through noise."""
    counts, metadata = trial.draw(100)
    rng = trial.rng
    cells = counts * trial.cut(metadata["x"], trial.some(0.3), 0.1)
    expression = rng.lognormal(0, 1, trial.taxa) * trial.fall(metadata["x"])
    rna = rng.poisson(cells * rna_depth * expression * rng.lognormal(-0.5, 1, cells.shape))
    dna = rng.poisson(cells * dna_depth * rng.lognormal(-0.25, 0.7, cells.shape))
    # Totals stay in proportion to the real depths, with room for the noise.
    dna = pd.DataFrame(np.column_stack([dna, 100 * metadata["depth"] - dna.sum(axis=1)]))
    return rna, metadata.assign(depth=100 * metadata["depth"]), {"taxon_covariates": {"dna": dna}}


def two_visits(trial, imbalance=1.0, baseline=True):
    """A third of the taxa are `imbalance` times as common in one arm, at both visits."""
    counts, metadata = trial.draw(80, 2)
    lasting = trial.cut(metadata["x"], trial.some(0.3), imbalance)
    counts = trial.rng.binomial(counts, lasting * trial.fall(metadata["x"] * metadata["visit"]))
    if baseline:
        return counts, metadata, {"subject": "subject", "baseline": ("visit", 0)}
    after = metadata["visit"] == 1
    return counts[after], metadata[after].reset_index(drop=True), {}


def interaction(trial, main_effects=True, visits=1):
    """`x` takes half of the taxa from half of their carriers, and `b` cuts half of them tenfold."""
    counts, metadata = trial.draw(trial.args.samples if visits == 1 else 60, visits)
    rng = trial.rng
    b = metadata["visit"] if visits > 1 else rng.integers(2, size=len(metadata))
    keep = trial.fall(metadata["x"] * b)
    if main_effects:
        lost = rng.integers(2, size=(len(counts) // visits, trial.taxa)).repeat(visits, axis=0)
        keep *= trial.cut(metadata["x"], trial.some(0.5), lost) * trial.cut(b, trial.some(0.5), 0.1)
    settings = {"variable": "x:b", "subject": "subject" if visits > 1 else False}
    return rng.binomial(counts, keep), metadata.assign(b=b), settings


def cohorts(trial, count, spread):
    """In each cohort, every taxon has a log fold change of its own, with a mean of 0 and this SD."""
    counts, metadata = trial.draw(trial.args.samples)
    cohort = metadata.groupby("x").cumcount().to_numpy() % count
    effects = trial.rng.normal(0, spread, (count, trial.taxa))[cohort] + np.log(TRUE_FOLD) * trial.altered
    keep = np.exp(np.minimum(effects * (2 * metadata[["x"]].to_numpy() - 1), 0))
    return trial.rng.binomial(counts, keep), metadata.assign(study=cohort), {"cohort": "study"}


INDEPENDENT = {
    "baselines": {
        "RNA, where DNA differs": rna_given_dna,
        "The same, with a tenth of the RNA reads": partial(rna_given_dna, rna_depth=0.1),
        "The same, with a tenth of the DNA reads": partial(rna_given_dna, dna_depth=0.1),
    },
    "interactions": {
        "No main effects": partial(interaction, main_effects=False),
        "Two main effects": interaction,
    },
    "cohorts": {
        "Five cohorts that agree": partial(cohorts, count=5, spread=0),
        "Five whose effects vary": partial(cohorts, count=5, spread=0.6),
        "Two whose effects vary": partial(cohorts, count=2, spread=0.6),
    },
}
REPEATED = {
    "baselines": {
        "Randomised, without the baseline": partial(two_visits, baseline=False),
        "Randomised": two_visits,
        "Arms that differ threefold": partial(two_visits, imbalance=1 / 3),
        "Arms that differ tenfold": partial(two_visits, imbalance=0.1),
    },
    "interactions": {
        "Group × time, no main effects": partial(interaction, main_effects=False, visits=2),
        "Group × time, two main effects": partial(interaction, visits=2),
    },
}


def report(section, table, samples, args):
    """A study with repeated visits gets the designs that need them, and any other gets the rest."""
    designs = (REPEATED if args.subject else INDEPENDENT).get(section, {})
    rows = [
        {"Design": name, "Method": method, **measure(design, METHODS[method](), table, samples, args)}
        for name, design in tqdm(designs.items(), leave=False, disable=None)
        for method in args.methods
    ]
    if rows:
        print_table(section.capitalize(), rows, NOTE.format(**vars(args)))


def measure(design, estimator, table, samples, args):
    results = {False: [], True: []}
    for signal, found in results.items():
        for replicate in range(args.replicates):
            trial = Trial(table, samples, args, signal, np.random.default_rng([args.seed, replicate]))
            counts, metadata, settings = design(trial)
            settings = {"variable": "x", "subject": False, "min_prevalence": 0} | settings
            result = analyse(estimator, pd.DataFrame(counts), metadata, **settings)
            found.append(result.assign(altered=trial.altered))
    null = pd.concat(results[False])["pvalue"].dropna()
    return {
        **{f"Excess at {level}": (null < level).mean() / level for level in (0.05, 0.01)},
        "Tables with a discovery": discovery_rates(results[False])[0],
        "Recall": discovery_rates([result for result in results[True] if result["altered"].any()])[1],
    }
