"""What the page says and holds before its script runs."""

import json
import re
import warnings
import zlib
from base64 import b64decode
from html import unescape

import numpy as np
import pytest
from matplotlib.figure import Figure

import skda
from skda.report import to_html
from skda.report._privacy import command_without_folders


def prose(page):
    return page.partition("<body>")[2].partition("<script")[0]


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def unpacked(array):
    planes = np.frombuffer(zlib.decompress(b64decode(array["deflated"])), np.uint8)
    return np.frombuffer(planes.reshape(np.dtype(array["dtype"]).itemsize, -1).T.tobytes(), array["dtype"])


@pytest.fixture(scope="module")
def page(awkward, awkward_tester):
    messages = [
        "Check <this>.",
        "Skipped a line of /home/ada/private/table.tsv.",
        "Matched 'secret-sample-8_L001' of 'secret-mouse-8' in 'dysbiosis_UC'.",
    ]
    command = "skda test /home/ada/private/table.tsv --variable arm --output=private/out"
    return to_html(awkward, awkward_tester, warnings=messages, command=command, seed=7)


def test_names_stay_text(page, awkward):
    assert not re.search("<b>|<i>|<this>", prose(page))
    assert {awkward.var_names[0], "Check <this>."} <= set(map(unescape, re.findall(">([^<]+)<", prose(page))))
    assert data_of(page)["taxa"]["id"]["levels"] == list(awkward.var_names)


def test_the_page_may_fetch_nothing(page):
    assert "default-src 'none'" in page.partition("<body>")[0]
    assert not re.search(r"(src|href)=", prose(page))


def test_the_page_has_no_ids_but_those_of_dropped_samples_and_no_folders(page, awkward):
    assert set(re.findall(r"secret-\w+-\d+", page)) == {awkward.obs_names[3]}
    assert not re.search("ada|private", prose(page).replace("anndata", "").replace("metadata", ""))
    assert "Matched … of … in 'dysbiosis_UC'." in unescape(prose(page))
    assert "skda test table.tsv --variable arm --output=out" in page
    assert "holds each taxon's value in each sample" in page


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("skda test ../a/t.tsv -o a/b/ --covariates mg/dL", "skda test t.tsv -o b --covariates mg/dL"),
        ("skda test '/my data/t 1.tsv' --variable 'I(a / b)'", "skda test 't 1.tsv' --variable 'I(a / b)'"),
        (r"skda test 'C:\Users\ada\t.tsv' --metadata=~/m.csv", "skda test t.tsv --metadata=m.csv"),
        ("skda test data/t.tsv --where day=1/2/2020", "skda test t.tsv --where day=1/2/2020"),
    ],
)
def test_a_command_loses_its_folders_and_nothing_else(typed, shown, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "t.tsv").touch()
    monkeypatch.chdir(tmp_path)
    assert command_without_folders(typed) == shown


def test_the_top_tells_the_study_and_counts_the_hits(page, awkward_tester):
    top = unescape(prose(page).partition('<h2 id="explore">')[0])
    hits = awkward_tester.test("dysbiosis_UC")
    assert "89 samples from 45 mice (mouse_id)" in top
    assert "dysbiosis_UC (30 samples from 15 mice)" in top
    assert "<dt>Adjusted for</dt><dd>age</dd>" in top
    assert f"{hits['significant'].sum()} of {hits['pvalue'].count()} taxa significant" in top
    assert f"{np.exp(hits['effect'][hits['pvalue'].idxmin()]):.2g} times higher" in top


def test_the_top_gives_the_test_of_the_whole_community(page, awkward_tester):
    for row in awkward_tester.community_test().itertuples():
        assert f"p = {row.pvalue:.2g}, explaining {row.r2:.1%} of its variation" in prose(page)


def test_the_methods_count_the_samples_left_out(page):
    assert "The analysis left out 1 sample with missing values." in page


def test_the_page_speaks_no_code(page):
    assert not re.search(r"fdr_bh|OmnibusTester|pooled_log|[aA]liased|min_prevalence", prose(page))


def test_a_table_too_large_for_the_page_keeps_the_values_of_its_strongest_taxa(
    awkward, awkward_tester, monkeypatch
):
    monkeypatch.setattr("skda.report._samples.MOST_VALUES", 2 * awkward.n_obs)
    data = data_of(to_html(awkward, awkward_tester))
    assert list(unpacked(data["taxa"]["place"]["numbers"])) == [0, 1] + [-1] * (awkward.n_vars - 2)
    assert len(unpacked(data["samples"]["abundances"])) == 2 * awkward.n_obs


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
def test_a_design_too_small_says_so_first_and_ranks_the_effects():
    study = skda.datasets.make_case_control_study(n_samples=6, n_taxa=60)
    tester = skda.MultiTaxonTester(variable="group").fit(study)
    page = to_html(study, tester)
    assert "cannot give a discovery" in prose(page).partition("<h2>")[0]
    sizes = np.abs(unpacked(data_of(page)["rows"]["effect"]["numbers"])[:20])
    np.testing.assert_allclose(sizes, tester.test()["effect"].abs().nlargest(20), rtol=1e-6)


def test_a_summary_names_no_taxon_by_its_whole_sequence():
    study = skda.datasets.make_case_control_study(n_samples=40, n_taxa=10)[:, :6].copy()
    study.var_names = ["".join(np.random.default_rng(k).choice(list("ACGT"), 150)) for k in range(6)]
    summary = skda.MultiTaxonTester(variable="group").fit(study).summary()
    first = summary.top.index[0]
    assert first in study.var_names
    assert first not in str(summary)
    assert f"({first[:6]}…{first[-8:]})" in str(summary)


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
def test_columns_named_in_another_case_give_the_same_page(awkward):
    def page_of(time, subject):
        tester = skda.MultiTaxonTester(variable="arm", time=time, subject=subject).fit(awkward)
        return to_html(awkward, tester, warnings=["Matched 'secret-mouse-8'."])

    page = page_of("Day", "Mouse_ID")
    samples = data_of(page)["samples"]
    assert samples["time"]["name"] == "day"
    assert len(set(unpacked(samples["designs"][0]["subjects"]))) == 45
    assert "secret-mouse" not in page
    assert data_of(page) == data_of(page_of("day", "mouse_id"))


def test_subsets_are_named_by_the_metadatas_own_column():
    study = skda.datasets.make_case_control_study(n_samples=80, n_taxa=15)
    study.obs["site"] = np.resize(["north", "north", "south", "south"], 80)
    page = to_html(study, skda.MultiTaxonTester(variable="group", by="Site").fit(study))
    assert data_of(page)["tests"][0]["title"].endswith("(site north)")
    assert "Site" not in prose(page)


@pytest.mark.parametrize(
    ("variable", "unit"), [("group", "log odds of the outcome"), ("age", "change in the outcome")]
)
def test_the_tobits_effects_are_not_worded_or_drawn_as_fold_changes(variable, unit):
    study = skda.datasets.make_case_control_study(n_taxa=30)
    tester = skda.MultiTaxonTester(skda.JointMixtureTobit(), variable=variable).fit(study)
    page = to_html(study, tester)
    (test,) = data_of(page)["tests"]
    assert not test["is_ratio"]
    assert unit.removeprefix("log ") in test["axis"]["title"]
    assert "finding it" not in str(test["presence_ratio"])
    assert not re.search("times (higher|lower)", prose(page))
    assert unit.removeprefix("log ") in " ".join(
        skda.pl.volcano(tester, ax=Figure().subplots()).get_xlabel().split()
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"variable": "arm"}, "in trend over time than in a against b"),
        ({"variable": "arm", "contrasts": "rest"}, "in a against b than in all the others"),
        ({"variable": "flag"}, "where flag is 1 than where it is 0"),
        ({"variable": "age"}, "per unit of age"),
    ],
)
def test_an_effect_is_worded_by_its_kind_whatever_its_levels_are_called(options, expected):
    study = skda.datasets.make_case_control_study(n_samples=60, n_taxa=15)
    study.obs["arm"] = np.resize(["a against b", "trend over time"], 60)
    study.obs["flag"] = np.resize([0, 1], 60)
    tests = data_of(to_html(study, skda.MultiTaxonTester(**options).fit(study)))["tests"]
    assert next(test["context"] for test in tests if not test["overall"]) == expected


def test_the_title_and_the_labels_stay_text(awkward, awkward_tester):
    labels = {"=SUM(A1:A2)": "<b>glycolysis_I</b>"}
    page = to_html(awkward, awkward_tester, title="</title><b>Diet & gut", labels=labels)
    assert "<b>" not in page.partition("<script")[0]
    assert [unescape(text) for text in re.findall("<(?:title|h1)>([^<]*)", page)[:2]] == [
        "</title><b>Diet & gut"
    ] * 2
    assert data_of(page)["taxa"]["name"]["levels"][1:3] == ["<b>glycolysis_I</b>", "Escherichia coli"]
    with pytest.raises(ValueError, match="no column 'description'"):
        to_html(awkward, awkward_tester, labels="description")


def test_the_page_lists_the_decisions(page, awkward_tester):
    table = unescape(page.split('<table id="decisions"')[1].split("</table>")[0])
    decisions = awkward_tester.decisions()
    assert table.count("<tr>") == len(decisions) + 1
    assert all(text in table for text in decisions.to_numpy().ravel())


@pytest.mark.parametrize(
    "options",
    [
        {"covariates": ["mouse_id"]},
        {"covariates": ["C(mouse_id)"]},
        {"covariates": ["cage", "Mouse_ID"]},
        {"covariates": "cage + mouse_id"},
        {"strata": "mouse_id"},
    ],
)
def test_subjects_that_are_covariates_or_strata_are_not_named(awkward, options):
    study = awkward.copy()
    study.obs = study.obs[["mouse_id"]].assign(
        visit=np.repeat(["before", "after"], 45), cage=[f"secret-cage-{k % 45 // 5}" for k in range(90)]
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tester = skda.MultiTaxonTester(variable="visit", **options).fit(study)
    page = to_html(study, tester, warnings=[str(warning.message) for warning in caught])
    assert not re.search("secret-(mouse|cage)", page)
    assert "'before' against 'after'" in unescape(prose(page))
