"""Made-up variables for a real study, and signals to implant in its taxa.

Given depth and the covariates a label is pure chance, so it has no true association until one is implanted.
Each design takes one row per sample, in subject and time order, and returns `x` and any covariates.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import rankdata


def _randomise(n, proportions, rng):
    """Assign `n` units at random to groups 0, 1, ... in the given proportions."""
    return np.searchsorted(np.cumsum(proportions), (rng.permutation(n) + 0.5) / n)


def balanced(samples, rng):
    return {"x": _randomise(len(samples), [0.5, 0.5], rng)}


def unbalanced(samples, rng):
    return {"x": _randomise(len(samples), [0.8, 0.2], rng)}


def three_levels(samples, rng):
    return {"x": np.array(["a", "b", "c"])[_randomise(len(samples), [0.45, 0.35, 0.2], rng)]}


def continuous(samples, rng):
    return {"x": rng.gamma(2.0, size=len(samples))}


def confounded(samples, rng):
    """Tie the label to the community's diversity, which is then a covariate."""
    diversity = 2 * rankdata(samples["diversity"]) / len(samples) - 1
    return {"x": rng.binomial(1, expit(2 * diversity)), "diversity": diversity}


def depth_tied(samples, rng):
    """Make deep samples likelier to carry the label. Real depth goes with the taxa, so it confounds."""
    log_depth = np.log(samples["depth"].to_numpy())
    return {"x": rng.binomial(1, expit((log_depth - log_depth.mean()) / (log_depth.std() or 1)))}


def depth_adjusted(samples, rng):
    """The same label, with its cause as a covariate."""
    return depth_tied(samples, rng) | {"log_depth": np.log(samples["depth"].to_numpy())}


def between_subjects(samples, rng):
    subject, names = pd.factorize(samples["subject"])
    return {"x": _randomise(len(names), [0.5, 0.5], rng)[subject], "time": samples["time"].to_numpy()}


def time_varying(samples, rng):
    """Expose half of each subject's visits in one stretch, which may wrap around the last visit."""
    subject, names = pd.factorize(samples["subject"])
    visits = samples.groupby(subject)
    progress = (visits.cumcount() / visits["time"].transform("size")).to_numpy()
    phase = progress + rng.random(len(names))[subject]
    return {"x": (phase % 1 < 0.5).astype(int), "time": samples["time"].to_numpy()}


def series(samples, rng):
    """The same exposure, for a few subjects with many visits. Their times are given as `time`."""
    return {"x": time_varying(samples, rng)["x"]}


def paired(samples, rng):
    """Two visits of each subject, in a random order."""
    visit = samples.assign(order=rng.random(len(samples))).groupby("subject")["order"].rank().to_numpy() - 1
    return {"x": np.where(visit < 2, visit, np.nan)}


def _usual_diversity(samples):
    """Each sample's subject, and the rank from -1 to 1 of that subject's mean diversity."""
    subject = pd.factorize(samples["subject"])[0]
    means = samples["diversity"].groupby(subject).mean()
    return subject, 2 * rankdata(means) / len(means) - 1


def attrition(samples, rng):
    """Two visits in a random order, of which subjects with a diverse community tend to miss the second."""
    subject, diversity = _usual_diversity(samples)
    visit = paired(samples, rng)["x"]
    stays = rng.random(len(diversity)) < expit(0.5 - 3 * diversity)
    return {"x": np.where(visit <= stays[subject], visit, np.nan)}


def drug_users(samples, rng):
    """A drug at random visits, which subjects with a diverse community take more often."""
    subject, diversity = _usual_diversity(samples)
    return {"x": rng.binomial(1, expit(2 * diversity - 1)[subject])}


def group_by_time(samples, rng):
    group, time = between_subjects(samples, rng).values()
    return {"x": group * time, "group": group, "time": time}


INDEPENDENT = {
    f.__name__: f
    for f in (balanced, unbalanced, three_levels, continuous, confounded, depth_tied, depth_adjusted)
}
REPEATED = {
    f.__name__: f
    for f in (between_subjects, time_varying, series, paired, attrition, drug_users, group_by_time)
}
WITH_SIGNALS = ("balanced", "between_subjects", "time_varying", "series", "paired", "attrition", "drug_users")


def fold(values, depth, rng, by=4):
    """Keep a proportion of the reads."""
    return rng.binomial(values, 1 / by) if values.dtype.kind == "i" else values / by


def presence(values, depth, rng):
    """Remove the taxon from two samples in three."""
    return np.where(rng.random(len(values)) < 2 / 3, 0, values)


def spread(values, depth, rng):
    """Pull log relative abundance 60% of the way to its median."""
    logs = np.log(values / depth)
    pulled = depth * np.exp(0.4 * logs + 0.6 * np.median(logs))
    return np.rint(pulled).clip(min=1) if values.dtype.kind == "i" else pulled


SIGNALS = {f.__name__: f for f in (fold, presence, spread)}


def implant(table, depth, label, signals, rng, prevalence=0.3):
    """Alter a tenth of the taxa in one group or the other; return the new table and which they are."""
    table, altered = table.copy(), np.zeros(table.shape[1], dtype=bool)
    common = np.flatnonzero(np.mean(table > 0, axis=0) >= prevalence)
    for taxon in rng.permutation(common)[: max(1, table.shape[1] // 10)]:
        rows = (label == rng.integers(2)) & (table[:, taxon] > 0)
        if rows.any():
            table[rows, taxon] = rng.choice(signals)(table[rows, taxon], depth[rows], rng)
            altered[taxon] = True
    return table, altered
