import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from skda.pp import Rarefier, TaxonAggregator, aggregate, rarefy

LINEAGES = pd.Series(
    {
        "a": "k__B; f__Lach; g__Dorea; s__longicatena",
        "b": "k__B; f__Lach; g__Dorea; s__",
        "c": "k__B; f__Lach; g__uncultured",
        "d": "k__B; f__Rumi; g__uncultured",
        "e": "k__B; f__Rumi; g__",
        "f": "Unassigned",
    }
)
GENERA = {
    "unassigned": ["f"],
    "Dorea": ["a", "b"],
    "B;Lach;uncultured": ["c"],
    "unassigned Rumi": ["e"],
    "B;Rumi;uncultured": ["d"],
}
quiet = pytest.mark.filterwarnings("ignore:A bare matrix", "ignore:.*fewer than", "ignore:X .* feature names")


@pytest.fixture
def counts():
    values = np.random.default_rng(0).poisson([40, 0.7, 9, 30, 5, 20], size=(8, 6))
    return pd.DataFrame(values, index=[f"s{i}" for i in range(8)], columns=LINEAGES.index)


@pytest.fixture
def adata(counts):
    obs = pd.DataFrame({"group": [0, 1] * 4}, index=counts.index)
    return AnnData(sparse.csr_matrix(counts), obs=obs, var=LINEAGES.to_frame("taxonomy"))


@quiet
@parametrize_with_checks([TaxonAggregator(), Rarefier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@quiet
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_rarefier_output_checks(check):
    getattr(estimator_checks, check)("Rarefier", Rarefier())


def test_aggregate_groups_by_whole_lineage(counts):
    genera = aggregate(counts, "genus", taxonomy=LINEAGES[::-1])
    assert genera.to_dict() == {name: counts[taxa].sum(axis=1).to_dict() for name, taxa in GENERA.items()}
    assert aggregate(counts.iloc[:, ::-1], "genus", taxonomy=LINEAGES).equals(genera)
    assert aggregate(counts.rename(columns=LINEAGES), "genus").equals(genera)
    assert aggregate(counts, "species", taxonomy=LINEAGES)["Dorea longicatena"].equals(counts["a"])


def test_aggregate_anndata(adata, tmp_path):
    adata.layers["twice"] = adata.X * 2
    genera = aggregate(adata, "genus", layer="twice")
    assert sparse.issparse(genera.X)
    np.testing.assert_array_equal(genera.X.sum(axis=1), 2 * adata.X.sum(axis=1))
    assert genera.var.loc["Dorea"].to_dict() == {
        "kingdom": "B",
        "family": "Lach",
        "genus": "Dorea",
        "n_taxa": 2,
    }
    assert aggregate(genera, "family").var_names.tolist() == ["unassigned", "Lach", "Rumi"]
    genera.write_h5ad(tmp_path / "genera.h5ad")
    genera.obs["group"] = 9
    assert adata.obs["group"].max() == 1


def test_aggregate_small_integers_and_sparse_frames():
    frame = pd.DataFrame({"g__D|s__x": [200, 0], "g__D|s__y": [200, 0]})
    assert aggregate(frame.astype(np.uint8), "genus")["D"].tolist() == [400, 0]
    summed = aggregate(frame.astype(pd.SparseDtype(float, 0)), "genus")["D"]
    assert summed.tolist() == [400, 0]
    assert summed.sparse.density == 0.5


def test_aggregate_refusals(counts, adata):
    with pytest.raises(ValueError, match="No taxon has a genus"):
        aggregate(counts, "genus")
    with pytest.raises(ValueError, match="no row for 'a'"):
        aggregate(counts, "genus", taxonomy=LINEAGES[1:])
    with pytest.raises(ValueError, match="Unknown rank"):
        aggregate(adata, "genera")
    with pytest.raises(ValueError, match="Unknown layer 'raw'"):
        aggregate(adata, "genus", layer="raw")


def test_rarefy_is_keyed_by_id(counts, adata):
    before = counts.copy()
    drawn = rarefy(counts, 50)
    assert (drawn.sum(axis=1) == 50).all()
    assert (drawn <= counts).all(axis=None)
    assert rarefy(counts.iloc[:2:-1, ::-1], 50).equals(drawn.iloc[:2:-1, ::-1])
    assert not rarefy(counts, 50, random_state=1).equals(drawn)
    assert Rarefier(50).fit(counts[:3]).transform(counts).equals(drawn)
    np.testing.assert_array_equal(rarefy(adata, 50).X.toarray(), drawn)
    np.testing.assert_array_equal(adata.X.toarray(), before)
    assert counts.equals(before)


def test_rarefy_draws_without_replacement():
    drawn = rarefy(pd.DataFrame({"a": [30] * 1000, "b": 70}), 80)["a"]
    assert drawn.mean() == pytest.approx(24, abs=0.2)
    assert drawn.var() == pytest.approx(80 * 0.3 * 0.7 * 20 / 99, rel=0.15)


def test_shallow_samples(counts):
    counts.loc["s2"] = 1
    with pytest.warns(UserWarning, match="Dropped: 's2'"):
        drawn = rarefy(AnnData(counts), 50)
    assert list(drawn.obs_names) == list(counts.index.drop("s2"))
    assert drawn.uns["skda_rarefy"]["shallow_samples"] == ["s2"]
    with pytest.warns(UserWarning, match="Kept unchanged: 's2'"):
        assert Rarefier(50).fit_transform(counts).loc["s2"].tolist() == [1] * 6
    with pytest.raises(ValueError, match="fewer than 50 reads: 's2'"):
        rarefy(counts, 50, shallow="raise")


def test_rarefy_refusals(counts):
    refused = {
        "whole read counts": (counts + 0.5, 50),
        "No sample has 1,000 reads": (counts, 1000),
        "positive whole number": (counts, 0),
        "Negative": (-counts, 50),
        "Duplicate taxon names: 'a'": (counts.rename(columns={"b": "a"}), 50),
    }
    for message, arguments in refused.items():
        with pytest.raises(ValueError, match=message):
            rarefy(*arguments)


def test_bare_matrices(counts):
    values = counts.to_numpy()
    drawn = Rarefier(50).fit_transform(values)
    np.testing.assert_array_equal(
        Rarefier(50).fit_transform(sparse.csc_array(values[::-1])).toarray(), drawn[::-1]
    )
    summed = TaxonAggregator(taxonomy=LINEAGES).fit_transform(values)
    np.testing.assert_array_equal(summed, aggregate(counts, "genus", taxonomy=LINEAGES))
    with pytest.warns(UserWarning, match="nothing is summed"):
        np.testing.assert_array_equal(TaxonAggregator().fit_transform(values), values)


def test_pipeline_keeps_sample_ids(counts, adata):
    steps = make_pipeline(Rarefier(50), TaxonAggregator(taxonomy=LINEAGES))
    expected = aggregate(rarefy(counts, 50), "genus", taxonomy=LINEAGES)
    assert steps.fit_transform(counts).equals(expected)
    assert steps.fit_transform(adata).obs.equals(adata.obs)
    assert list(steps.get_feature_names_out()) == list(GENERA)
    assert steps.set_output(transform="pandas").fit_transform(adata).to_dict() == expected.to_dict()
    with pytest.raises(ValueError, match="feature names"):
        steps.transform(counts.iloc[:, ::-1])


@pytest.mark.parametrize("container", ["counts", "adata"])
def test_cross_validation(container, counts, adata):
    counts.iloc[::2, 0] += 500
    adata.X = sparse.csr_matrix(counts)
    steps = make_pipeline(Rarefier(50), TaxonAggregator(taxonomy=LINEAGES), LogisticRegression())
    X = counts if container == "counts" else adata
    scores = cross_val_score(steps.set_output(transform="pandas"), X, [0, 1] * 4, cv=2, error_score="raise")
    assert scores.tolist() == [1, 1]


def test_numbered_taxa_are_not_matched_by_position(counts):
    numbered = counts.set_axis(range(6), axis=1)
    step = TaxonAggregator(taxonomy=LINEAGES.set_axis(range(6))).fit(numbered)
    with pytest.raises(ValueError, match="same order"):
        step.transform(numbered.iloc[:, ::-1])
