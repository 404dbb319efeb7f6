"""False positives of the manual's recipe for alpha diversity, where only sequencing depth differs.

Needs scikit-bio. Each trial puts subjects in two groups at random, and one keeps a fifth of its reads.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from anndata import AnnData
from skbio.diversity import alpha_diversity

import skda

METRICS = ["shannon", "sobs"]


def pvalues(study: AnnData) -> pd.Series:
    counts = study.to_df()
    diversity = pd.DataFrame({name: alpha_diversity(name, counts, ids=counts.index) for name in METRICS})
    tester = skda.MultiTaxonTester(variable="group", subject="subject", normalization="none")
    return tester.fit(diversity, metadata=study.obs).test()["pvalue"]


def trial(seed: int) -> pd.Series:
    rng = np.random.default_rng(seed)
    whole = skda.datasets.make_demo_study(n_subjects=40, max_visits=3, random_state=seed)
    subjects = whole.obs["subject"].cat.codes.to_numpy()
    is_shallow = rng.permutation(40)[subjects] < 20
    counts = rng.binomial(whole.to_df().to_numpy().astype(int), np.where(is_shallow, 0.2, 1)[:, None])
    metadata = whole.obs[["subject"]].assign(group=np.where(is_shallow, "shallow", "deep"))
    study = AnnData(counts, metadata, whole.var)
    rarefied = skda.pp.rarefy(study, counts.sum(axis=1).min())
    return pd.concat({"as sequenced": pvalues(study), "rarefied": pvalues(rarefied)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000)
    seeds = range(parser.parse_args().replicates)
    warnings.simplefilter("ignore")
    found = pd.DataFrame([trial(seed) for seed in seeds])
    print("| Table | Index | Tested | p ≤ 0.05 | p ≤ 0.01 |\n|---|---|---|---|---|")
    for (table, index), p in found.items():
        print(f"| {table} | {index} | {p.count()} | {(p <= 0.05).mean():.1%} | {(p <= 0.01).mean():.1%} |")
