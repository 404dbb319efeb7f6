import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import skda


@pytest.fixture(scope="module")
def tables():
    """Even variables rise with even taxa, and odd with odd. The rest follow nothing."""
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(80, 2))
    logs = np.hstack([np.tile(sources, 3) - 3, np.zeros((80, 6))]) + 0.3 * rng.normal(size=(80, 12))
    counts = pd.DataFrame(rng.poisson(300 * np.exp(logs))).add_prefix("t")
    values = np.hstack([np.tile(sources, 2), np.zeros((80, 1))]) + 0.3 * rng.normal(size=(80, 5))
    return counts, pd.DataFrame(values).add_prefix("v")


def drawn(scan, *taxa, **options):
    ax = skda.pl.heatmap(scan, *taxa, ax=Figure().subplots(), **options)
    ax.figure.draw_without_rendering()
    rows, columns = ([text.get_text() for text in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    return ax, rows, columns


def test_like_taxa_and_like_variables_stand_together_and_hits_are_marked(tables):
    scan = skda.ScanTester(alpha=1e-4).fit(*tables)
    ax, rows, columns = drawn(scan)
    assert (sorted(rows), sorted(columns)) == ([f"t{k}" for k in range(6)], [f"v{k}" for k in range(4)])
    for names in (rows, columns):
        assert np.abs(np.diff([int(name[1]) % 2 for name in names])).sum() == 1
    assert_allclose(ax.collections[0].get_array(), scan.zscores_.loc[columns, rows].T)
    marked = {(columns[int(x)], rows[int(y)]) for x, y in ax.collections[1].get_offsets()}
    hits = scan.test()
    assert marked == set(zip(hits["variable"], hits["taxon"], strict=True))


def test_named_pairs_and_a_scan_without_hits_are_drawn(tables):
    scan = skda.ScanTester(alpha=1e-300).fit(*tables)
    assert drawn(scan, ["t9"], variable="v4")[1:] == (["t9"], ["v4"])
    ax, rows, _ = drawn(scan, top=3)
    assert (len(rows), len(ax.collections[1].get_offsets())) == (3, 0)
    with pytest.raises(ValueError, match="Unknown taxon 'nope'"):
        drawn(scan, ["nope"])
    with pytest.raises(ValueError, match="kept no pair"):
        drawn(skda.ScanTester(max_pvalue=1e-300, alpha=1e-300).fit(*tables))


def test_the_level_is_that_of_the_fit(tables):
    scan = skda.ScanTester(alpha=1e-4).fit(*tables)
    n_hits = len(scan.test(effects=False))
    ax, _, _ = drawn(scan.set_params(alpha=1e-300))
    assert len(ax.collections[1].get_offsets()) == n_hits
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["q ≤ 0.0001"]
