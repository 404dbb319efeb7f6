"""Tables whose metadata are all numbers, so that every tool can take them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from methods import analyse

from skda.datasets import make_demo_study


@dataclass(frozen=True)
class Workload:
    """Counts, and metadata of `x`, `depth`, covariates and, with repeated measures, `subject`."""

    counts: pd.DataFrame
    metadata: pd.DataFrame

    @classmethod
    def from_table(cls, counts, metadata):
        """Record depth, and keep the taxa that pass skda's default filter."""
        return cls(counts.loc[:, (counts > 0).mean() >= 0.1], metadata.assign(depth=counts.sum(axis=1)))

    @property
    def n_taxa(self):
        return self.counts.shape[1]

    @property
    def covariates(self):
        return [name for name in self.metadata if name not in ("x", "depth", "subject")]

    @property
    def design(self):
        subject = "subject" if "subject" in self.metadata else False
        return {"variable": "x", "covariates": self.covariates, "subject": subject}

    def resample(self, n_samples):
        """Draw samples, with replacement if there are too few."""
        rng, n = np.random.default_rng(0), len(self.counts)
        rows, names = rng.choice(n, n_samples, replace=n_samples > n), [f"s{i}" for i in range(n_samples)]
        return Workload(*(frame.iloc[rows].set_axis(names) for frame in (self.counts, self.metadata)))

    def resize(self, n_taxa):
        """Take taxa evenly over the range of prevalence, repeating them if need be. Depth stays."""
        by_prevalence = np.argsort((self.counts > 0).sum().to_numpy(), kind="stable")
        chosen = by_prevalence[((np.arange(n_taxa) + 0.5) * self.n_taxa / n_taxa).astype(int)]
        counts = self.counts.iloc[:, np.random.default_rng(0).permutation(chosen)]
        return Workload(counts.set_axis([f"taxon{j}" for j in range(n_taxa)], axis=1), self.metadata)

    def close(self, n_taxa):
        """Resize for a tool that takes depth from row sums: the last column holds all other reads."""
        counts = self.resize(n_taxa - 1).counts
        other = (self.metadata["depth"] - counts.sum(axis=1)).clip(lower=1)
        return Workload(counts.assign(other=other), self.metadata)

    def analyse(self, estimator=None, **settings):
        """Test every taxon, however rare the drawn samples left it."""
        return analyse(estimator, self.counts, self.metadata, min_prevalence=0, **self.design | settings)


def simulate_repeated():
    adata = make_demo_study(40, 130, min_visits=6, max_visits=9)
    obs = adata.obs
    metadata = pd.DataFrame(
        {
            "x": obs["group"].cat.codes.astype(float),
            "age": (obs["age"] - 45) / 12,
            "time": obs["day"] / obs["day"].std(),
            "subject": obs["subject"].astype(str),
        }
    )
    return Workload.from_table(adata.to_df(), metadata)


def write_tables(data, folder):
    """Write the counts and metadata of a study or workload, and return their paths."""
    paths = folder / "table.tsv", folder / "metadata.tsv"
    for frame, path in zip((data.counts, data.metadata), paths, strict=True):
        frame.to_csv(path, sep="\t", index_label="sample")
    return paths
