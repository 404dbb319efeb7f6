"""A messy column gives the result of the clean one, or stops only the analyses that use it."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import DesignWarning, MultiTaxonTester, read


@pytest.fixture(params=["frame", "file"])
def pvalues(request, counts, tmp_path, recwarn):
    def pvalues(meta, variable="group", **design):
        tester = MultiTaxonTester(variable=variable, **{"subject": "subject", **design})
        if request.param == "frame":
            return tester.fit(counts, metadata=meta).pvalues_
        counts.to_csv(tmp_path / "table.csv")
        meta.to_csv(tmp_path / "samples.csv")
        return tester.fit(read(tmp_path / "table.csv", tmp_path / "samples.csv")).pvalues_

    return pvalues


def test_a_typo_stops_only_an_analysis_that_uses_it(pvalues, meta):
    messy = meta.assign(day=["4O", *meta["day"][1:]], seen=["01/02/2024", "03/04/2024"] * 36)
    assert_allclose(pvalues(messy), pvalues(meta))
    with pytest.raises(ValueError, match="'day' looks like numbers, but also holds '4O'"):
        pvalues(messy, covariates=["day"])
    with pytest.raises(ValueError, match="'seen' holds dates"):
        pvalues(messy, "seen")


def test_units_and_dates_give_the_clean_result(pvalues, meta):
    meta["day"] = meta["day"].round()
    dates = (pd.Timestamp("2024-01-01") + pd.to_timedelta(meta["day"], "D")).dt.strftime("%d/%m/%Y")
    messy = meta.assign(age=meta["age"].map("{} y".format), day=dates)
    assert_allclose(pvalues(messy, "day", covariates=["age"]), pvalues(meta, "day", covariates=["age"]), 1e-5)


@pytest.mark.parametrize(("column", "code"), [("group", "-"), ("age", "n.d."), ("subject", "unknown")])
def test_a_code_for_missing_is_an_empty_cell(pvalues, meta, column, code, recwarn):
    lost = np.arange(72) % 7 == 0
    coded, empty = (
        meta.assign(**{column: meta[column].astype(object).mask(lost, cell)}) for cell in (code, None)
    )
    assert_allclose(pvalues(coded, covariates=["age"]), pvalues(empty, covariates=["age"]))
    assert "Dropped 11 samples" in str(recwarn.pop(DesignWarning).message)


def test_null_is_a_genotype_and_c_keeps_every_label(pvalues, meta):
    first = meta["group"] == meta["group"].min()
    expected = pvalues(meta)
    assert_allclose(pvalues(meta.assign(group=np.where(first, "Null", "WT"))), expected)
    for name in ("NULL", "Unknown"):
        assert_allclose(pvalues(meta.assign(group=np.where(first, name, "WT")), "C(group)"), expected)


def test_a_name_finds_its_column_whatever_the_case(pvalues, meta):
    expected = pvalues(meta, covariates="np.log(age) + day")
    assert_allclose(
        pvalues(meta.rename(columns=str.upper), "C(group)", covariates="np.log(age) + day"), expected
    )


def test_stored_metadata_gives_the_same_result(counts, meta, tmp_path):
    meta["day"] = np.tile(pd.date_range("2024-01-05", periods=18, freq="9D").astype(str), 4)
    counts.to_csv(tmp_path / "table.csv")
    meta.to_csv(tmp_path / "samples.csv")
    adata = read(tmp_path / "table.csv", tmp_path / "samples.csv")
    tester = MultiTaxonTester(variable="day", subject="subject")
    expected = tester.fit(adata).pvalues_
    adata.write_h5ad(tmp_path / "study.h5ad")
    assert_allclose(tester.fit(anndata.read_h5ad(tmp_path / "study.h5ad")).pvalues_, expected)
