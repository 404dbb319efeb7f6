import dataclasses
import warnings

import pandas as pd
import pytest
from anndata import AnnData

import skda

COLUMNS = ["pvalue", "effect", "se", "ci_low", "ci_high", "status", "level", "reference"]


@dataclasses.dataclass
class Outcome:
    row: pd.Series
    text: str

    @property
    def numbers(self):
        return self.row[["pvalue", "effect", "se"]].to_numpy(dtype=float)


class Interface:
    """Tests one taxon of a table through one of the ways that users have."""

    def __init__(self, method, way):
        self.method, self.way = method, way

    def __call__(self, counts, meta, variable="group", *, taxon="t0", level=None, subject=None, **design):
        design = {"variable": variable, "covariates": [], **design}
        if self.way == "frame":
            model = self.method(**design).fit(meta, counts[taxon], subject=subject, depth=counts.sum(axis=1))
            return self._one(model, level)
        if self.way == "table":
            tester = skda.MultiTaxonTester(self.method(), subject=subject, **design)
            row = tester.fit(counts, metadata=meta).test(level).loc[taxon, COLUMNS]
            return Outcome(row, str(tester.summary()))
        adata = AnnData(counts.to_numpy(), meta.loc[counts.index], pd.DataFrame(index=counts.columns))
        if self.way == "anndata":
            return self._one(self.method(**design).fit(adata, taxon, subject=subject), level)
        skda.tl.differential_abundance(adata, estimator=self.method(), subject=subject, **design)
        record = adata.uns["skda"]
        keys = zip(record["contrast_levels"], record["contrast_keys"], strict=True)
        key = next((key for name, key in keys if name == level or f"[T.{level}]" in name), "skda")
        return Outcome(adata.varm[key].loc[taxon, COLUMNS], record["summary"])

    @staticmethod
    def _one(model, level):
        row = pd.Series(dataclasses.asdict(model.test(level)))[COLUMNS]
        return Outcome(row, model.summary(level).attrs["design"])


@pytest.fixture(params=["frame", "anndata", "table", "tl"])
def run(request, method):
    """Every estimator through every interface."""
    return Interface(method, request.param)


@pytest.fixture
def through(method):
    return lambda way: Interface(method, way)


@pytest.fixture(autouse=True)
def _no_unexpected_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield
