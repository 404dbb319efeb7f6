import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from skda import DesignWarning, MultiTaxonTester, OmnibusTester


def shuffled(data, seed=0):
    return data.sample(frac=1, random_state=seed)


def test_interfaces_agree_with_the_row_of_the_table(through, method, counts, meta):
    design = {"covariates": ["age", "day"], "subject": "subject"}
    expected = through("table")(counts, meta, **design)
    assert expected.row["pvalue"] < 0.01
    first = int(method is OmnibusTester)  # in a table, its p-value has weights from the other taxa
    for way in ("frame", "anndata", "tl"):
        found = through(way)(counts, meta, **design).numbers
        assert_allclose(found[first:], expected.numbers[first:], rtol=1e-9)
    X = np.column_stack([meta["group"] == "treated", meta["age"], meta["day"]])
    result = method().fit(X, counts["t0"].to_numpy(), subject=list(meta["subject"]), depth=counts.sum(axis=1))
    assert_allclose(
        [result.test().pvalue, result.test().effect][first:], expected.numbers[first:2], rtol=1e-6
    )


@pytest.mark.parametrize("way", ["frame", "table"])
def test_labelled_data_is_matched_by_id(through, way, counts, meta):
    run = through(way)
    expected = run(counts, meta, subject="subject").numbers
    assert_array_equal(run(shuffled(counts), shuffled(meta, 1), subject="subject").numbers, expected)


def test_series_are_matched_to_each_other_when_x_is_an_array(method, counts, meta):
    X, y, depth = meta[["age"]].to_numpy(), counts["t0"], counts.sum(axis=1)
    expected = method().fit(X, y, subject=meta["subject"], depth=depth).test()
    found = method().fit(X, y, subject=shuffled(meta["subject"]), depth=shuffled(depth, 1)).test()
    assert found.pvalue == expected.pvalue


def test_y_is_matched_to_the_metadata_when_the_table_is_an_array(counts, meta):
    tester = MultiTaxonTester(subject="subject")
    expected = tester.fit(counts, meta["group"], metadata=meta).pvalues_
    assert_array_equal(
        tester.fit(counts.to_numpy(), shuffled(meta["group"]), metadata=meta).pvalues_, expected
    )


def test_samples_may_have_a_multiindex(through, counts, meta):
    ids = pd.MultiIndex.from_frame(meta[["subject", "visit"]], names=["who", "when"])
    for run in map(through, ("frame", "table")):
        found = run(shuffled(counts.set_axis(ids)), meta.set_axis(ids))
        assert_allclose(found.row["effect"], run(counts, meta).row["effect"], rtol=0.05)


@pytest.mark.parametrize("way", ["frame", "table"])
@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        ({"s05": "odd"}, {}, "1 of 72 sample IDs are not in.*'odd'"),
        ({"s05": "s06"}, {}, "Duplicate sample IDs.*'s06'"),
        ({}, {"s05": "s06"}, "Duplicate sample IDs.*'s06'"),
        ({"s05": "001"}, {"s05": "1"}, "'001'.*'1'|'1'.*'001'"),
        (lambda name: int(name[1:]), lambda name: name[1:], "integers.*text|text.*integers"),
    ],
)
def test_bad_ids_are_named(through, way, counts, meta, left, right, message):
    with pytest.raises(ValueError, match=message):
        through(way)(counts.rename(index=left), meta.rename(index=right))


def test_ids_that_differ_by_leading_zeros_stay_distinct(run, counts, meta):
    names, subjects = {"s00": "001", "s05": "1"}, {"P00": "01", "P01": "1"}
    meta = meta.rename(index=names).replace({"subject": subjects})
    assert "72 samples from 24 subjects" in run(counts.rename(index=names), meta, subject="subject").text


def test_spare_ids_are_named_in_one_warning(method, counts, meta):
    with pytest.warns(DesignWarning, match="2 IDs of y match no sample.*'s00', 's01'") as caught:
        method().fit(meta[["group"]][2:], counts["t0"], subject=meta["subject"], depth=counts.sum(axis=1))
    assert len(caught) == 1
    with pytest.warns(DesignWarning, match="2 IDs of the metadata.*'s00', 's01'") as caught:
        MultiTaxonTester(method()).fit(counts[2:], meta["group"], metadata=meta)
    assert len(caught) == 1


def test_a_transposed_table_is_told_so(counts, meta):
    for table in (counts.T, counts.T.to_numpy(), AnnData(counts.T)):
        with pytest.raises(ValueError, match="transposed"):
            MultiTaxonTester(variable="group").fit(table, metadata=meta)
        with pytest.raises(ValueError, match="transposed"):
            MultiTaxonTester().fit(table, meta["group"])


def test_duplicate_taxa_are_named(counts, meta):
    with pytest.raises(ValueError, match="Duplicate taxon names: 't1'"):
        MultiTaxonTester().fit(counts.rename(columns={"t2": "t1"}), meta["group"])


@pytest.mark.parametrize("inference", ["calibrated", "published"])
def test_order_threads_and_chunks_change_nothing(method, inference, counts, meta):
    estimator = method(inference=inference) if "inference" in method().get_params() else method()
    tester = MultiTaxonTester(estimator, variable="arm", covariates=["age"], subject="subject")
    expected = tester.fit(counts, metadata=meta).test()
    tester.set_params(n_jobs=2, chunk_size=3).fit(shuffled(counts).iloc[:, ::-1], metadata=meta)
    assert_frame_equal(tester.test()[::-1], expected, rtol=1e-7)


def test_empty_samples_are_dropped_and_named(run, counts, meta):
    expected = run(counts.drop(["s03", "s10"]), meta.drop(["s03", "s10"]))
    counts.loc[["s03", "s10"]] = 0
    with pytest.warns(DesignWarning, match="Dropped 2 empty samples: 's03', 's10'") as caught:
        found = run(counts, meta)
    assert len(caught) == 1
    assert "2 empty samples: 's03', 's10'" in found.text
    assert_array_equal(found.numbers, expected.numbers)


def test_zero_depth_is_dropped_without_normalization_too(counts, meta):
    meta["reads"] = counts.sum(axis=1).mask(meta.index == "s03", 0)
    with pytest.warns(DesignWarning, match="1 empty sample: 's03'"):
        tester = MultiTaxonTester(depth="reads", normalization="none").fit(counts, "group", metadata=meta)
    assert tester.n_tested_ == 8


def test_missing_depth_is_seen_beside_a_covariate_named_depth(method, counts, meta):
    X = meta[["group"]].assign(depth=meta["age"])
    with pytest.warns(DesignWarning, match=r"depth \(1 in control\)"):
        model = method("group").fit(X, counts["t0"], depth=counts.sum(axis=1).mask(meta.index == "s00"))
    assert model.design_.n_samples == 71


def test_nan_in_a_list_of_labels_is_missing(counts, meta):
    with pytest.warns(DesignWarning, match="Dropped 1 sample with missing"):
        tester = MultiTaxonTester().fit(counts, [np.nan, *meta["group"][1:]])
    assert tester.levels_ == ["treated"]
