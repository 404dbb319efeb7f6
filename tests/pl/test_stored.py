"""Results that skda 0.1.0 wrote, where the omnibus effect is that of the median where present."""

import gzip
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import skda

STORED = Path(__file__).parents[1] / "stored" / "1"
UNIT = "log ratio of median abundance where present"


@pytest.fixture(params=["group", "arm"])
def name(request):
    return request.param


@pytest.fixture
def path(name, tmp_path):
    path = tmp_path / "results.h5ad"
    path.write_bytes(gzip.decompress((STORED / f"{name}.h5ad.gz").read_bytes()))
    return path


@pytest.fixture
def table(name):
    return pd.read_csv(STORED / f"{name}.tsv", sep="\t")


def drawn(plot, source, **options):
    return plot(source, ax=Figure().subplots(), **options)


def test_they_open_whole(path, table):
    adata, read = anndata.read_h5ad(path), skda.read(path)
    assert list(read.var_names) == list(table["taxon"])
    assert read.uns["skda"]["unit"] == UNIT
    assert set(read.varm) == set(adata.varm)
    pd.testing.assert_frame_equal(read.varm["skda"], adata.varm["skda"])
    assert_allclose(read.varm["skda"]["pvalue"], table["pvalue"])


def test_they_plot_their_own_effects_in_their_own_unit(path, table, name):
    level, effects = (None, table["effect"]) if name == "group" else ("c", table["effect[c]"])
    for source in (anndata.read_h5ad(path), skda.read(path), table, table.set_index("taxon")):
        volcano, forest = (drawn(plot, source, level=level) for plot in (skda.pl.volcano, skda.pl.forest))
        x = np.concatenate([points.get_offsets()[:, 0] for points in volcano.collections])
        assert_allclose(np.sort(x[x != 0]), np.sort(effects.dropna()))
        assert volcano.get_title() == ("treated against control" if name == "group" else "c against a")
        for ax in (volcano, forest):
            assert UNIT in " ".join(ax.get_xlabel().split())
        assert len(drawn(skda.pl.qq, source).collections[0].get_offsets()) == table["pvalue"].count()
        assert len(drawn(skda.pl.heatmap, source).get_xticklabels()) == (1 if name == "group" else 2)
