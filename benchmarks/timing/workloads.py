"""The tables that are timed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from methods import analyse

from skda.datasets import make_case_control_study, make_demo_study


@dataclass(frozen=True)
class Workload:
    """Counts, and metadata of `x`, `depth`, covariates and, with repeated measures, `subject`."""

    counts: pd.DataFrame
    metadata: pd.DataFrame

    @classmethod
    def from_table(cls, counts, metadata):
        """Record depth, and keep the taxa that pass skda's default filter, so that all of them are tested."""
        depth = metadata.get("depth", counts.sum(axis=1))
        return cls(counts.loc[:, (counts > 0).mean() >= 0.1], metadata.assign(depth=depth))

    @classmethod
    def from_folder(cls, folder):
        table = next(folder.glob("table.tsv*"), folder / "table.tsv")
        counts, metadata = (
            pd.read_csv(file, sep="\t", index_col=0).rename(index=str)
            for file in (table, folder / "metadata.tsv")
        )
        return cls.from_table(counts.loc[metadata.index], metadata)

    @classmethod
    def from_simulation(cls, adata):
        obs = adata.obs
        metadata = pd.DataFrame({"x": obs["group"].cat.codes.astype(float), "age": (obs["age"] - 45) / 12})
        if "subject" in obs:
            metadata = metadata.assign(time=obs["day"] / obs["day"].std(), subject=obs["subject"].astype(str))
        else:
            metadata = metadata.assign(sex=obs["sex"].cat.codes.astype(float))
        return cls.from_table(adata.to_df(), metadata)

    @property
    def n_taxa(self):
        return self.counts.shape[1]

    @property
    def covariates(self):
        return [name for name in self.metadata if name not in ("x", "depth", "subject")]

    @property
    def subject(self):
        return "subject" if "subject" in self.metadata else None

    @property
    def design(self):
        return {"variable": "x", "covariates": self.covariates, "subject": self.subject}

    def __str__(self):
        subjects = f" of {self.metadata['subject'].nunique()} subjects" if self.subject else ""
        covariates = ", ".join(self.covariates)
        return f"{len(self.counts)} samples{subjects}, {self.n_taxa} distinct taxa, covariates {covariates}"

    def resize(self, n_taxa):
        """Take taxa evenly over the range of prevalence, repeating them if need be. Depth stays."""
        by_prevalence = np.argsort((self.counts > 0).sum().to_numpy(), kind="stable")
        chosen = by_prevalence[((np.arange(n_taxa) + 0.5) * self.n_taxa / n_taxa).astype(int)]
        counts = self.counts.iloc[:, np.random.default_rng(0).permutation(chosen)]
        return Workload(counts.set_axis([f"taxon{j}" for j in range(n_taxa)], axis=1), self.metadata)

    def close(self, n_taxa):
        """Resize for a tool that takes depth from row sums: a subset's last column holds all other reads."""
        if n_taxa > self.n_taxa:
            return self.resize(n_taxa)
        counts = self.resize(n_taxa - 1).counts
        other = (self.metadata["depth"] - counts.sum(axis=1)).clip(lower=1)
        return Workload(counts.assign(other=other), self.metadata)

    def analyse(self, estimator, **settings):
        return analyse(estimator, self.counts, self.metadata, **self.design, **settings)

    def to_anndata(self):
        return AnnData(self.counts, obs=self.metadata)

    def write(self, folder):
        """Write the files that `from_folder` reads, and return their paths."""
        paths = folder / "table.tsv", folder / "metadata.tsv"
        for frame, path in zip((self.counts, self.metadata), paths, strict=True):
            frame.to_csv(path, sep="\t", index_label="sample")
        return paths


def simulate_independent(n_samples=150, n_taxa=130):
    return Workload.from_simulation(make_case_control_study(n_samples, n_taxa))


def simulate_repeated(n_subjects=40, visits=(6, 9), n_taxa=130):
    return Workload.from_simulation(
        make_demo_study(n_subjects, n_taxa, min_visits=visits[0], max_visits=visits[1])
    )


def load_workloads(independent, repeated):
    """Read each workload from its folder, or simulate it where there is none."""
    return {
        "independent": Workload.from_folder(independent) if independent else simulate_independent(),
        "repeated": Workload.from_folder(repeated) if repeated else simulate_repeated(),
    }
