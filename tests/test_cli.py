import shlex
import subprocess
import sys
from pathlib import Path

import anndata
import numba
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import skda
import skda.report
from skda.cli import app
from skda.cli._compiling import compile_notice
from skda.cli._messages import with_option_names

BASE = "test table.tsv --metadata samples.csv --variable group --output out"
STUDY = skda.datasets.make_demo_study(n_subjects=24, n_taxa=20, max_visits=3)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    STUDY.to_df().T.rename_axis("taxon").to_csv("table.tsv", sep="\t")
    STUDY.obs.rename_axis("sample").to_csv("samples.csv")


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a run's time."""
    for name in ("table_figures", "taxon_figures"):
        monkeypatch.setattr(f"skda.report._page.{name}", lambda *args: [])


def run(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


def results():
    return pd.read_csv("out/results.tsv", sep="\t", index_col="taxon")


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_version():
    assert run("--version").stdout == f"skda {skda.__version__}\n"


def test_demo_reports_its_hits_without_the_slow_imports():
    code = "import sys; from skda.cli import app; app(['demo'], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    study = skda.datasets.make_demo_study()
    tester = skda.MultiTaxonTester(variable="group", covariates=["age", "day"], subject="subject").fit(study)
    hits = tester.get_support()
    assert f"Of the {hits.sum()} significant taxa, {study.var['altered'][hits].sum()} are truly" in printed
    assert not {"matplotlib", "formulaic", "skda.report"} & set(printed.split())


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    def double(x):
        return 2 * x

    double.__module__ = "skda._kernels"
    kernel = numba.njit(double)
    for lines in (1, 0):
        with compile_notice():
            kernel(1), kernel(1.0)
        assert capsys.readouterr().err.count("compiling") == lines


def test_results_are_the_librarys():
    done = run(f"{BASE} --subject subject --time day --reference treated --correction holm --h5ad")
    tester = skda.MultiTaxonTester(
        variable="group", subject="subject", reference="treated", correction="holm"
    )
    expected = tester.fit(STUDY).test()
    assert done.exit_code == 0
    assert list(results().index) == list(STUDY.var_names)
    assert list(results()) == list(expected)
    assert_allclose(results()[["qvalue", "effect"]], expected[["qvalue", "effect"]])
    assert_allclose(anndata.read_h5ad("out/results.h5ad").varm["skda"]["pvalue"], expected["pvalue"])
    assert "a line per subject" in Path("out/report.html").read_text(encoding="utf-8")
    assert sorted(path.name for path in Path().iterdir()) == ["out", "samples.csv", "table.tsv"]


def test_another_method_adds_its_own_figure():
    assert run(f"{BASE} --method quasi").exit_code == 0
    tester = skda.MultiTaxonTester(skda.FlexibleQuasiLikelihood(), variable="group").fit(STUDY)
    assert_allclose(results()["pvalue"], tester.pvalues_)
    assert "The variance function of" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("words", "covariates"),
    [
        ("--covariates age sex", ["age", "sex"]),
        ("--covariates=age sex", ["age", "sex"]),
        ("--covariates age,sex", ["age", "sex"]),
        ("--covariates age, sex", ["age", "sex"]),
        ("--covariates 'age sex'", ["age", "sex"]),
        ("--covariates age + sex", ["age", "sex"]),
        ("--covariates age --covariates sex", ["age", "sex"]),
        ("--covariates 'sex + bs(age, df=3)'", "sex + bs(age, df=3)"),
    ],
)
def test_ways_to_give_covariates(words, covariates):
    done = run(f"test {words} table.tsv --metadata samples.csv --variable group --output out")
    assert done.exit_code == 0, done.stderr
    tester = skda.MultiTaxonTester(variable="group", covariates=covariates).fit(STUDY)
    assert_allclose(results()["pvalue"], tester.pvalues_)


@pytest.mark.usefixtures("no_figures")
def test_rank_sums_the_taxa():
    STUDY.var[["phylum", "family"]].rename_axis("id").to_csv("taxonomy.csv")
    assert run(f"{BASE} --taxonomy taxonomy.csv --rank family").exit_code == 0
    assert sorted(results()["family"]) == sorted(set(STUDY.var["family"]))


@pytest.mark.usefixtures("no_figures")
def test_unmatched_samples_are_refused_or_reported():
    STUDY.obs.iloc[1:].rename_axis("sample").to_csv("samples.csv")
    assert "set --drop-unmatched" in run(BASE).output
    assert run(f"{BASE} --drop-unmatched").exit_code == 0
    assert STUDY.obs_names[0] in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("no_figures")
def test_warnings_are_plain_lines_and_reach_the_report():
    STUDY.obs.assign(age=[None, *STUDY.obs["age"][1:]]).rename_axis("sample").to_csv("samples.csv")
    line = run(f"{BASE} --covariates age").stderr.splitlines()[0]
    assert line.startswith("Warning: Dropped 1 samples with missing values")
    assert line.removeprefix("Warning: ") in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--variable grup", "Unknown variable column 'grup'"),
        ("--metadata none.csv", "none.csv"),
        ("--alpha 5", "--alpha must be"),
        ("--method lasso", "--method must be one of"),
        ("--inference published", "always calibrated"),
        ("--hypothesis joint", "only to --method tobit"),
        ("--time day", "needs --subject"),
        ("--jobs 0", "--jobs must be"),
        ("--output table.tsv/out", "table.tsv is a file"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(words, message):
    before, done = snapshot(), run(f"{BASE} {words}")
    (line,) = done.stderr.splitlines()
    assert (done.exit_code, done.stdout, snapshot()) == (1, "", before)
    assert line.startswith("Error: ")
    assert message in line


def test_option_names_replace_parameters_but_not_the_users_words():
    message = "Column 'id_column' is empty; set id_column or `layer`. Turn merge_labels off."
    expected = "Column 'id_column' is empty; set --id-column or --layer. Add --no-merge-labels."
    assert with_option_names(message) == expected


@pytest.mark.usefixtures("no_figures")
def test_earlier_results_are_replaced_only_on_request():
    run(f"{BASE} --h5ad")
    Path("out/notes.txt").write_text("mine")
    before, refused = snapshot(), run(f"{BASE} --variable unknown")
    assert (refused.exit_code, snapshot()) == (1, before)
    assert "--overwrite" in refused.stderr
    assert run(f"{BASE} --reference treated --overwrite").exit_code == 0
    assert set(results()["reference"]) == {"treated"}
    assert sorted(path.name for path in Path("out").iterdir()) == ["notes.txt", "report.html", "results.tsv"]


def test_an_input_is_never_replaced():
    Path("table.tsv").rename("results.tsv")
    before = snapshot()
    done = run("test results.tsv --metadata samples.csv --variable group --output . --overwrite")
    assert (done.exit_code, snapshot()) == (1, before)
    assert "is an input" in done.stderr


@pytest.mark.usefixtures("no_figures")
def test_a_failure_while_writing_leaves_earlier_results(monkeypatch):
    def fail(*args):
        raise OSError("disk full")

    run(BASE)
    before = snapshot()
    monkeypatch.setattr(skda.report, "to_tsv", fail)
    assert (run(f"{BASE} --reference treated --overwrite").exit_code, snapshot()) == (1, before)


def test_ctrl_c_while_writing_leaves_nothing():
    code = (
        "import signal, skda.cli, skda.report; skda.report.to_html = lambda *a, **k: 'page'; "
        "skda.report.to_tsv = lambda *a: signal.raise_signal(signal.SIGINT); skda.cli.app()"
    )
    before = snapshot()
    done = subprocess.run([sys.executable, "-c", code, *BASE.split()], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1], snapshot()) == (130, "Interrupted.", before)
