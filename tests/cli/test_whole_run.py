"""Several variables, contrasts, ranks and cohorts in one command."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skda

SUBJECT = "--subject subject"


@pytest.fixture
def study(study):
    person = study.obs["subject"].cat.codes.to_numpy()
    study.obs["arm"] = np.array(["a", "b", "c"])[person % 3]
    study.obs["cage"] = [f"cage{k}" for k in person // 2]
    study.obs["site"] = np.where(person % 4 < 2, "north", "south")
    study.obs["visit"] = np.where(
        study.obs.groupby("subject", observed=True).cumcount() == 0, "before", "after"
    )
    study.obs.rename_axis("sample").to_csv("samples.csv")
    study.var[["phylum", "family", "genus"]].rename_axis("id").to_csv("taxonomy.csv")
    return study


def page():
    return Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
@pytest.mark.parametrize(
    ("words", "parameters"),
    [
        ("--independent", {"subject": False}),
        ("--subject cage --subject subject", {"subject": ["cage", "subject"]}),
        (f"{SUBJECT} --strata site", {"strata": "site"}),
        (f"{SUBJECT} --cohort site", {"cohort": "site"}),
        (f"{SUBJECT} --baseline visit=before", {"baseline": ("visit", "before")}),
        (f"{SUBJECT} --correction fdr_weighted", {"correction": "fdr_weighted"}),
        (f"{SUBJECT} --variable group age", {"variable": ["group", "age"]}),
        (
            f"{SUBJECT} --variable group age --one-at-a-time",
            {"variable": ["group", "age"], "mutually_adjusted": False},
        ),
        (f"{SUBJECT} --variable arm --contrasts pairwise", {"variable": "arm", "contrasts": "pairwise"}),
        (f"{SUBJECT} --variable arm --contrasts b:c", {"variable": "arm", "contrasts": [("b", "c")]}),
        (f"{SUBJECT} --variable arm --contrasts c:a:b", {"variable": "arm", "contrasts": [("c", "a", "b")]}),
        (
            f"{SUBJECT} --variable arm:visit --reference arm=b visit=before",
            {"variable": "arm:visit", "reference": {"arm": "b", "visit": "before"}},
        ),
    ],
)
def test_each_option_is_its_parameter(run, written, study, words, parameters):
    done = run(words)
    assert done.exit_code == 0, done.stderr
    expected = (
        skda.MultiTaxonTester(**{"variable": "group", "subject": "subject"} | parameters)
        .fit(study)
        .associations()
    )
    table = written("associations")
    assert list(table.index) == list(expected["taxon"])
    assert list(table["comparison"]) == list(expected["comparison"])
    assert_allclose(table[["pvalue", "qvalue", "effect"]], expected[["pvalue", "qvalue", "effect"]])


def test_one_report_and_one_table_cover_variables_and_ranks(run, written, study):
    done = run(
        f"{SUBJECT} --variable group age --taxonomy taxonomy.csv --rank genus family --time day --h5ad"
    )
    assert done.exit_code == 0
    sizes = {rank: study.var[rank].nunique() for rank in ("genus", "family")}
    for table in (written(), written("associations")):
        assert table.groupby(["variable", "rank"]).size().to_dict() == {
            (variable, rank): size for variable in ("group", "age") for rank, size in sizes.items()
        }
    for title in ("group: treated against control", "age, per unit"):
        assert all(f"{title} (by {rank})" in text for rank in sizes for text in (page(), done.stdout))
    stored = anndata.read_h5ad("out/results.h5ad")
    assert_allclose(stored.uns["skda"]["associations"]["pvalue"], written("associations")["pvalue"])


def test_one_rank_is_named_and_the_h5ad_has_what_was_tested(run, written):
    assert run(f"{SUBJECT} --taxonomy taxonomy.csv --rank family --h5ad").exit_code == 0
    assert set(written("associations")["rank"]) == {"family"}
    assert "rank" not in written()
    stored = anndata.read_h5ad("out/results.h5ad")
    assert_allclose(stored.to_df("skda_abundance"), stored.to_df().div(stored.to_df().sum(axis=1), axis=0))


def test_an_interaction_is_said_in_words(run):
    done = run(f"{SUBJECT} --variable group:visit --reference visit=before")
    assert done.exit_code == 0
    assert "change from before to after, treated against control" in page()
    assert "[T." not in page().partition("<script")[0] + done.stdout


def test_a_spline_of_odd_names_is_reported(run, study):
    study.obs.rename(columns={"site": "body-site", "day": "days-since-start"}).to_csv("samples.csv")
    done = run(f"{SUBJECT} --variable 'body-site:bs(days-since-start, df=3)'")
    assert done.exit_code == 0
    assert all(f'"name":"{column}"' in page() for column in ("body-site", "days-since-start"))


@pytest.mark.parametrize("own_metadata", [True, False])
def test_several_tables_are_cohorts(command, written, study, own_metadata):
    study.X[(study.obs["site"] == "south").to_numpy(), study.X.sum(axis=0).argmax()] = 0
    for site, rows in study.obs.groupby("site", observed=True):
        table = study.to_df().loc[rows.index]
        table, metadata = (
            table.loc[:, table.any()].iloc[:, :: 1 if site == "north" else -1],
            rows.drop(columns="site"),
        )
        if own_metadata:
            table.index = metadata.index = pd.Index([f"s{k:03}" for k in range(len(rows))], name="sample")
        Path(site).mkdir()
        table.to_csv(f"{site}/table.csv")
        metadata.to_csv(f"{site}/metadata.csv")
    metadata_files = "north/metadata.csv south/metadata.csv" if own_metadata else "samples.csv"
    done = command(
        f"test north/table.csv south/table.csv --metadata {metadata_files} --variable group {SUBJECT} "
        "--output out --h5ad"
    )
    assert done.exit_code == 0, done.stderr
    assert set(written("associations")["cohort"].dropna()) == {"north", "south"}
    expected = skda.MultiTaxonTester(variable="group", subject="subject", cohort="site").fit(study).test()
    assert_allclose(written()["pvalue"], expected["pvalue"][written().index], rtol=1e-6)
    assert "2 cohorts: north and south" in done.stdout


def test_cohorts_that_label_the_variable_differently_are_refused(command, study):
    Path("other.tsv").write_bytes(Path("table.tsv").read_bytes())
    study.obs.assign(group=study.obs["group"].cat.codes).to_csv("other.csv")
    done = command("test table.tsv other.tsv --metadata samples.csv other.csv --variable group --output out")
    assert done.exit_code == 1
    assert "'control', 'treated', but in the other tables '0', '1'" in done.stderr
