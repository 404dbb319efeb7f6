"""Results that released versions wrote. Each had another unit for the omnibus test's effect."""

import gzip
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import skda
from skda import Results
from skda._design.model.contrasts import ContrastKind
from skda._design.model.effects import EffectScale

STORED = Path(__file__).parents[1] / "stored"
UNITS = {
    "1": "log ratio of median abundance where present",
    "2": "log fold change in abundance, zeros included",
    "3": "log fold change in typical abundance, zeros included",
}
#: The scale of each run of format 3, and the kinds of its first variable's contrasts.
FACTS = {
    "group": ("fold change", ["levels"]),
    "arm": ("fold change", ["levels"] * 2),
    "cohorts": ("fold change", ["levels"]),
    "subsets": ("hazard ratio", ["survival"]),
    "tobit": ("odds ratio", ["levels"]),
    "trend": ("fold change", ["trend", *["against rest"] * 3]),
}


@pytest.fixture(params=["1/group", "1/arm", "2/group", "2/arm", "2/cohorts", "3/group", "3/arm", "3/cohorts"])
def name(request):
    return request.param


@pytest.fixture
def sources(name, tmp_path):
    path = tmp_path / "results.h5ad"
    path.write_bytes(gzip.decompress((STORED / f"{name}.h5ad.gz").read_bytes()))
    tables = [pd.read_csv(file, sep="\t") for file in sorted(STORED.glob(f"{name}*.tsv"))]
    return [anndata.read_h5ad(path), skda.read(path), *tables, tables[-1].set_index("taxon")]


def opened(source):
    return Results.from_table(source) if isinstance(source, pd.DataFrame) else Results.from_anndata(source)


def expected_tests(name):
    """Each test in results.tsv: its variable and rank, its level, and its columns."""
    table = pd.read_csv(STORED / f"{name}.tsv", sep="\t", index_col="taxon")
    parts = table.groupby(["variable", "rank"]) if "variable" in table else [((None, None), table)]
    for (variable, rank), rows in parts:
        which = {"variable": variable, "rank": rank}
        yield which, None, rows
        for level in "bc" if (variable or name).endswith("arm") else "":
            yield which, level, rows.filter(like=f"[{level}]").rename(columns=lambda column: column[:-3])


def test_every_test_opens_with_its_numbers_and_its_version(name, sources):
    for source in sources:
        results = opened(source)
        # From 0.3, a table states its unit and so needs no version.
        states_unit = isinstance(source, pd.DataFrame) and "unit" in source
        assert results.version == ("" if states_unit else f"0.{name[0]}.0")
        assert results.analysis().design.scale is EffectScale.FOLD_CHANGE
        assert {contrast.kind for contrast in results.analysis().contrasts.values()} == {ContrastKind.LEVELS}
        assert {analysis.design.unit for analysis in results.analyses} == {UNITS[name[0]]}
        assert UNITS[name[0]] in str(results.summary())
        assert len(results.associations()) >= len(results.test())
        for which, level, rows in expected_tests(name):
            found = results.test(level, **which)
            assert list(found.index) == list(rows.index)
            assert_allclose(found[["pvalue", "qvalue", "effect"]], rows[["pvalue", "qvalue", "effect"]])
            assert_array_equal(found["significant"], rows["significant"].astype(bool))
    stored = opened(sources[0])
    assert (stored.alpha, stored.correction) == (0.1 if "cohorts" in name else 0.05, "fdr_bh")


def test_they_plot_their_effects_in_their_unit(name, sources):
    *_, (which, level, rows) = expected_tests(name)
    for source in sources[:-1]:
        volcano = skda.pl.volcano(source, level=level, ax=Figure().subplots(), **which)
        x = np.concatenate([points.get_offsets()[:, 0] for points in volcano.collections])
        assert_allclose(np.sort(np.log(x[x != 1])), np.sort(rows["effect"].dropna()))
        assert volcano.get_title() == ("c against a" if level else "treated against control")
        for ax in (volcano, skda.pl.forest(source, ax=Figure().subplots())):
            assert UNITS[name[0]].removeprefix("log ") in " ".join(ax.get_xlabel().lower().split())
        columns = skda.pl.heatmap(source, ax=Figure().subplots()).get_xticklabels()
        assert len(columns) == {"group": 1, "arm": 2, "cohorts": 3}[name[2:]]


@pytest.mark.parametrize("name", ["2/cohorts"])
def test_cohorts_open_from_the_long_table(sources):
    for source in sources[:3]:
        assert opened(source).cohorts == ["north", "south"]
        ax = skda.pl.cohort_forest(source, "F2", ax=Figure().subplots())
        assert ax.lines[1].get_xdata() == pytest.approx(np.exp(-1.1652913))


@pytest.mark.parametrize("name", [f"3/{run}" for run in FACTS])
def test_format_3_opens_whole_and_gains_its_scales_and_kinds(name, sources):
    scale, kinds = FACTS[name[2:]]
    for results in map(opened, sources):
        first = results.analysis()
        assert first.design.scale is EffectScale(scale)
        assert first.design.presence_scale == ("hazard ratio" if scale == "hazard ratio" else "odds ratio")
        assert [contrast.kind for contrast in first.contrasts.values()] == kinds
    adata = sources[0]
    results = opened(adata)
    assert results.by == ("site" if "subsets" in name else "")
    for table, found in (("associations", results.associations()), ("community", results.community_test())):
        expected = adata.uns["skda"][table]
        assert_frame_equal(
            found[expected.columns].astype(object), expected.astype(object), check_index_type=False
        )
    if "skda" in adata.varm:
        expected = adata.varm["skda"]
        assert_frame_equal(results.test()[expected.columns].astype(object), expected.astype(object))
