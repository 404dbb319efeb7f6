from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skda
from skda.cli._tester import _contrasts, _reference


@pytest.fixture
def parsed(command, monkeypatch):
    def parsed(line):
        seen = []
        monkeypatch.setattr("skda.cli._run.run", lambda options, *rest: seen.append(options))
        assert command(f"test --output out {line}").exit_code == 0
        return {
            name: [*map(str, value)] for name, value in seen[0].items() if isinstance(value, list | tuple)
        }

    return parsed


@pytest.mark.parametrize(
    ("words", "covariates"),
    [
        ("--covariates age sex", ["age", "sex"]),
        ("--covariates=age sex", ["age", "sex"]),
        ("--covariates age,sex", ["age", "sex"]),
        ("--covariates age, sex", ["age", "sex"]),
        ("--covariates 'age sex'", ["age", "sex"]),
        ("--covariates age + sex", ["age", "sex"]),
        ("--covariates age --covariates sex age", ["age", "sex"]),
        ("--covariates 'sex + bs(age, df=3)'", "sex + bs(age, df=3)"),
    ],
)
def test_ways_to_give_covariates(command, written, study, words, covariates):
    done = command(
        f"test {words} table.tsv --metadata samples.csv --variable group --subject subject --output out"
    )
    assert done.exit_code == 0, done.stderr
    tester = skda.MultiTaxonTester(variable="group", covariates=covariates, subject="subject").fit(study)
    assert_allclose(written()["pvalue"], tester.pvalues_)


@pytest.mark.parametrize(
    "name", ["variable", "subject", "strata", "contrasts", "reference", "where", "rank", "metadata"]
)
def test_a_list_given_twice_adds_up(parsed, name):
    assert parsed(f"table.tsv --{name} a -9 --{name}=c --variable v")[name][:3] == ["a", "-9", "c"]


@pytest.mark.parametrize(
    "name", ["depth", "cohort", "baseline", "time", "method", "alpha", "output", "layer"]
)
def test_two_values_where_one_fits_are_refused(run, snapshot, name):
    before, done = snapshot(), run(f"--{name} 0.1 --{name}=0.2")
    assert (done.exit_code, snapshot()) == (2, before)
    assert f"--{name} takes one value" in done.stderr


def test_the_table_may_stand_anywhere(parsed):
    Path("sex").touch()
    for line in (
        "--variable v --metadata samples.csv table.tsv --covariates age sex",
        "--metadata samples.csv --variable v table.tsv --covariates age sex",
        "--metadata samples.csv --variable v --h5ad table.tsv --covariates age sex",
    ):
        options = parsed(line)
        found = [options[name] for name in ("table", "metadata", "variable", "covariates")]
        assert found == [["table.tsv"], ["samples.csv"], ["v"], ["age", "sex"]]


def test_a_level_may_hold_the_signs_that_options_use():
    assert _reference(["BMI>=30"], ["BMI", "arm"]) == "BMI>=30"
    assert _reference(["arm=a=1", "BMI = low"], ["BMI", "arm"]) == {"arm": "a=1", "BMI": "low"}
    assert _reference(["arm=a,BMI=low"], ["BMI", "arm"]) == {"arm": "a", "BMI": "low"}
    metadata = pd.DataFrame({"dose": ["1:10", "1:100", "none"], "arm": ["a", "b", "c, d"]})
    assert _contrasts(["1:10:1:100", "c, d:a"], metadata) == [("1:10", "1:100"), ("c, d", "a")]
    assert _contrasts(["b:a,none:1:10"], metadata) == [("b", "a"), ("none", "1:10")]
    assert _contrasts(["pairwise"], metadata) == "pairwise"


@pytest.mark.parametrize("codes", ["-7 0", "0,-7", "age=-7 age=0"])
def test_own_codes_for_missing_and_a_name_as_the_metadata_has_it(run, written, study, codes):
    metadata = study.obs.rename(columns={"group": "case/control"}).assign(age=[-7, 0, *study.obs["age"][2:]])
    metadata.drop(columns="day").rename_axis("sample").to_csv("samples.csv")
    done = run(
        f"--variable case/control --subject subject --covariates age --missing {codes} "
        "--where case/control=control,treated"
    )
    assert done.exit_code == 0, done.stderr
    tester = skda.MultiTaxonTester(variable="group", covariates=["age"], subject="subject").fit(study[2:])
    assert_allclose(written()["pvalue"], tester.pvalues_)
