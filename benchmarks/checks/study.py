"""Read the user's study, and draw tables from it."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import entropy

import skda

MIN_PREVALENCE = 0.1


def load(args):
    """Return the table, and per sample its row, depth, diversity, subject, time and any variable."""
    adata = skda.read(args.table, args.metadata)
    roles = ("variable", "subject", "time", "depth")
    columns = {key: getattr(args, key) for key in roles if getattr(args, key)}
    if missing := set(columns.values()) - set(adata.obs):
        raise SystemExit(f"The metadata has no column {sorted(missing)}. It has {list(adata.obs)}.")
    table = adata.X.toarray() if sparse.issparse(adata.X) else np.asarray(adata.X)
    total = table.sum(axis=1)
    samples = pd.DataFrame({"row": np.arange(adata.n_obs), "depth": total})
    samples = samples.assign(subject=samples["row"], time=samples["row"])
    samples = samples.assign(**{key: adata.obs[name].to_numpy() for key, name in columns.items()})
    if not pd.api.types.is_numeric_dtype(samples["time"]):
        raise SystemExit(f"--time needs a column of numbers, and {args.time!r} is not one.")
    samples = samples[(total > 0) & (samples["depth"] > 0)].dropna(subset=["subject", "time"])
    table, samples["row"] = table[samples["row"]], np.arange(len(samples))
    if args.depth:
        table = np.rint(table / table.sum(axis=1, keepdims=True) * samples[["depth"]].to_numpy())
    if np.all(table == np.rint(table)):
        table = table.astype(np.int64)
    samples["diversity"] = np.nan_to_num(entropy(table, axis=1))
    samples["time"] = (samples["time"] - samples["time"].mean()) / (samples["time"].std() or 1)
    return table, samples.sort_values(["subject", "time"])


def draw_samples(samples, n_subjects, n_visits, rng):
    """Choose subjects, and then visits of each."""
    chosen = rng.permutation(samples["subject"].unique())[:n_subjects]
    shuffled = samples[samples["subject"].isin(chosen)].sample(frac=1, random_state=rng)
    return shuffled.groupby("subject").head(n_visits).sort_values(["subject", "time"])


def common_taxa(counts):
    return np.flatnonzero(np.mean(counts > 0, axis=0) >= MIN_PREVALENCE)


def draw_taxa(counts, n_taxa, rng):
    return counts[:, rng.permutation(common_taxa(counts))[:n_taxa]]
