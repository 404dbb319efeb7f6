from pathlib import Path

import anndata
import pytest
from numpy.testing import assert_allclose

import skda
from skda._spelling import option, spelled
from skda.cli._messages import as_option

SUBJECT = "--subject subject"


def page():
    return Path("out/report.html").read_text(encoding="utf-8")


def test_results_are_the_librarys(run, written, study):
    done = run(f"{SUBJECT} --time day --reference treated --correction holm --h5ad --title 'Diet & gut'")
    assert "<h1>Diet &amp; gut</h1>" in page()
    tester = skda.MultiTaxonTester(
        variable="group", subject="subject", reference="treated", correction="holm"
    )
    expected = tester.fit(study).test()
    assert (done.exit_code, done.stderr.count("Warning")) == (0, 0)
    assert list(written().index) == list(study.var_names)
    assert list(written()) == list(expected)
    assert_allclose(written()[["qvalue", "effect"]], expected[["qvalue", "effect"]])
    stored = anndata.read_h5ad("out/results.h5ad")
    assert_allclose(stored.varm["skda"]["pvalue"], expected["pvalue"])
    assert_allclose(stored.to_df(), study.to_df())
    assert '"time":{"name":"day"' in page()
    assert sorted(path.name for path in Path().iterdir()) == ["out", "samples.csv", "table.tsv"]


def test_another_method_is_run_and_cited(run, written, study):
    assert run(f"{SUBJECT} --method quasi").exit_code == 0
    tester = skda.MultiTaxonTester(skda.FlexibleQuasiLikelihood(), variable="group", subject="subject")
    assert_allclose(written()["pvalue"], tester.fit(study).pvalues_)
    assert "Shi et al. 2023" in page()


def test_rank_sums_the_taxa(run, written, study):
    study.var[["phylum", "family"]].rename_axis("id").to_csv("taxonomy.csv")
    assert run(f"{SUBJECT} --taxonomy taxonomy.csv --rank family").exit_code == 0
    assert sorted(written()["family"]) == sorted(set(study.var["family"]))


def test_unmatched_samples_are_refused_or_reported(run, study):
    study.obs.iloc[1:].rename_axis("sample").to_csv("samples.csv")
    assert "--drop-unmatched" in run(SUBJECT).stderr
    assert run(f"{SUBJECT} --drop-unmatched").exit_code == 0
    assert study.obs_names[0] in page()


def test_warnings_are_plain_lines_and_reach_the_report(run, study):
    study.obs.assign(age=[None, *study.obs["age"][1:]]).rename_axis("sample").to_csv("samples.csv")
    line = run(f"{SUBJECT} --covariates age").stderr.splitlines()[0]
    assert line.startswith("Warning: Dropped 1 sample with missing values")
    assert line.removeprefix("Warning: ") in page()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--variable grup", "'grup'"),
        ("--metadata none.csv", "none.csv"),
        ("--metadata samples.csv table.tsv", "table.tsv as the metadata. It shares no column"),
        ("--alpha 5", "--alpha must be between"),
        ("--method lasso", "--method must be one of"),
        ("--inference published", "always calibrated"),
        ("--hypothesis joint", "only to --method tobit"),
        ("--independent --subject subject", "cannot go with --subject"),
        ("--reference treated control", "COLUMN=LEVEL"),
        ("--reference group=treated --reference group=control", "both 'treated' and 'control'"),
        ("--baseline 0", "COLUMN=LEVEL"),
        ("--independent --normalization tss", "--normalization must be one of"),
        ("--jobs 0", "--jobs must be"),
        ("--output table.tsv/out", "table.tsv is a file"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, snapshot, words, message):
    before, done = snapshot(), run(words)
    (line,) = done.stderr.splitlines()
    assert (done.exit_code, done.stdout, snapshot()) == (1, "", before)
    assert line.startswith("Error: ")
    assert message in line


@pytest.mark.parametrize(
    ("setting", "in_python", "typed"),
    [
        (["id_column"], "id_column", "--id-column"),
        (["drop_unmatched", True], "drop_unmatched=True", "--drop-unmatched"),
        (["merge_labels", False], "merge_labels=False", "--no-merge-labels"),
        (["subject", False], "subject=False", "--independent"),
        (["subject", ["cage", "mouse id"]], "subject=['cage', 'mouse id']", "--subject cage 'mouse id'"),
        (["reference", {"arm": "a"}], "reference={'arm': 'a'}", "--reference arm=a"),
    ],
)
def test_messages_name_a_parameter_as_their_reader_would(setting, in_python, typed):
    with spelled(as_option):
        assert option(*setting) == typed
    assert option(*setting) == in_python


def test_a_design_too_small_says_so_and_shows_the_largest_effects(run, written):
    small = skda.datasets.make_case_control_study(n_samples=6, n_taxa=60)
    small.to_df().to_csv("table.tsv", sep="\t")
    small.obs.to_csv("samples.csv")
    printed = run().stdout
    assert "cannot give a discovery" in printed
    assert "0 significant" not in printed
    assert written()["effect"].abs().idxmax() in printed
