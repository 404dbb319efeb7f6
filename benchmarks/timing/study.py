"""The study behind the timings: the user's, or a simulated one of a typical size."""

from dataclasses import dataclass

import pandas as pd

from skda.datasets import make_case_control_study

from .workloads import Workload


@dataclass(frozen=True)
class Study:
    """A whole table, rare taxa included, and metadata of the variable followed by the covariates."""

    name: str
    counts: pd.DataFrame
    metadata: pd.DataFrame

    @property
    def variable(self):
        return self.metadata.columns[0]

    @property
    def covariates(self):
        return list(self.metadata.columns[1:])

    def __str__(self):
        return (
            f"{self.name}, {len(self.counts):,} samples × {self.counts.shape[1]:,} taxa, of which "
            f"{self.workload().n_taxa:,} are in a tenth of the samples; {self.variable}, adjusted for "
            f"{' and '.join(self.covariates) or 'nothing'}"
        )

    def workload(self):
        """Every column becomes one of numbers: text is 1 for its most common level."""
        numbers = self.metadata.apply(
            lambda column: column if pd.api.types.is_numeric_dtype(column) else column == column.mode()[0]
        )
        names = ["x", *(f"z{j}" for j in range(len(self.covariates)))]
        return Workload.from_table(self.counts, numbers.astype(float).set_axis(names, axis=1))


def load_study(folder, variable, covariates):
    """Samples that lack a value are left out, since the peers differ in what they do with them."""
    if folder is None:
        adata = make_case_control_study(435, 1200)
        return Study("simulated", adata.to_df(), adata.obs[["group", "age", "sex"]])
    table = next(folder.glob("table.tsv*"), folder / "table.tsv")
    counts, metadata = (
        pd.read_csv(file, sep="\t", index_col=0, dtype={0: str}) for file in (table, folder / "metadata.tsv")
    )
    variable = variable or metadata.columns[0]
    metadata = metadata[[variable, *(covariates or metadata.columns.drop(variable)[:2])]].dropna()
    return Study(folder.resolve().name, counts.loc[metadata.index], metadata)
