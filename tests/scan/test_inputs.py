"""Whatever form the variables come in, and whatever is wrong with them."""

import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks
from typer.testing import CliRunner

from skda import DesignWarning, ScanTester
from skda._scan import run
from skda.cli import app


@pytest.fixture(scope="module")
def genotypes(table):
    values = np.random.default_rng(0).binomial(2, 0.2, (160, 70)).astype(np.int8)
    return pd.DataFrame(values, table.index).add_prefix("v")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(run, "_MOST_IN_BLOCK", 32)
    monkeypatch.setattr("skda._scan.variables._READ_CELLS", 160 * 64)


def backed(frame, folder, store=np.asarray):
    adata = anndata.AnnData(frame)
    adata.X = store(adata.X)
    adata.write_h5ad(folder / "variables.h5ad")
    return anndata.read_h5ad(folder / "variables.h5ad", backed="r")


FORMS = {
    "array": lambda frame, _: frame.to_numpy(),
    "shuffled rows": lambda frame, _: frame.sample(frac=1, random_state=0),
    "nullable": lambda frame, _: frame.astype("Int64"),
    "objects": lambda frame, _: frame.astype(object),
    "sparse": lambda frame, _: sparse.csr_array(frame.to_numpy()),
    "dask": lambda frame, _: pytest.importorskip("dask.array").from_array(frame.to_numpy(), chunks=(50, 11)),
    "backed": backed,
    "backed sparse": lambda frame, folder: backed(frame, folder, sparse.csr_matrix),
    "on another scale": lambda frame, _: np.exp(frame.astype(float)) - 5,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_form_and_threads_change_no_result(table, genotypes, form, tmp_path):
    expected = ScanTester().fit(table, genotypes)
    scan = ScanTester(n_jobs=2).fit(table, form(genotypes, tmp_path))
    pd.testing.assert_frame_equal(scan.pairs_, expected.pairs_, check_exact=True, check_dtype=False)
    assert scan.test([("v69", "t1"), ("v3", "t2")])["effect"].notna().all()


def test_order_of_samples_taxa_and_variables_changes_nothing(table, sheet, metabolites):
    scan = ScanTester(subject="subject", covariates=["age"])
    expected = scan.fit(table, metabolites, metadata=sheet).zscores_
    found = scan.fit(table.iloc[::-1, ::-1], variables=metabolites.iloc[:, ::-1], metadata=sheet).zscores_
    pd.testing.assert_frame_equal(found, expected, check_like=True, atol=1e-5)


def test_bad_variables_stop_no_other(table, sheet, metabolites):
    bad = {
        "flat": (1.0, "constant"),
        "empty": (np.nan, "no values"),
        "logs": (np.append(-np.inf, np.arange(159.0)), "infinite values"),
        "singleton": (np.arange(160) == 0, "too few subjects"),
        "months": (12 * sheet["age"], "aliased with covariates"),
        "colour": (np.resize(["red", "green", "blue"], 160), "neither numbers nor two levels"),
    }
    scan = ScanTester(covariates=["age"], subject=False)
    expected = scan.fit(table, metabolites, metadata=sheet).qvalues_
    with pytest.warns(DesignWarning, match="Left out 6 variables"):
        scan.fit(table, metabolites.assign(**{name: entry[0] for name, entry in bad.items()}), metadata=sheet)
    assert scan.variables_["status"][list(bad)].tolist() == [status for _, status in bad.values()]
    pd.testing.assert_frame_equal(scan.qvalues_.dropna(how="all"), expected)
    assert np.isnan(scan.test([("flat", "t0")]).loc[0, "effect"])


def test_a_variable_that_raises_fails_alone(table, metabolites, monkeypatch):
    test_block = run.test_block

    def fragile(fits, screens, values, kind):
        if (values < 0).any():
            raise ArithmeticError("negative")
        return test_block(fits, screens, values, kind)

    monkeypatch.setattr(run, "test_block", fragile)
    with pytest.warns(DesignWarning, match="ArithmeticError: negative"):
        scan = ScanTester().fit(table, metabolites[["butyrate", "signed", "zeros"]])
    assert scan.variables_["status"].tolist() == ["ok", "failed", "ok"]


def test_samples_without_variables_are_dropped(table, metabolites):
    expected = ScanTester().fit(table[10:], metabolites).pvalues_
    for partial in (metabolites[10:], metabolites[10:].reindex(table.index)):
        with pytest.warns(DesignWarning, match="Dropped 10 samples"):
            pd.testing.assert_frame_equal(ScanTester().fit(table, partial).pvalues_, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.T, "transposed"),
        (lambda frame: frame.to_numpy().T, "transposed"),
        (lambda frame: frame.rename(index=str.upper), "sample IDs are not in"),
        (lambda frame: frame.iloc[:, [0, 0]], "Duplicate names of variables"),
        (lambda frame: frame.iloc[:, :0], "shape"),
        (lambda frame: frame * 0, "No variable could be tested .constant"),
        (lambda frame: ["v0", "v1"], "metadata"),
    ],
)
def test_a_wrong_table_of_variables_is_explained(table, genotypes, change, message):
    with pytest.raises(ValueError, match=message):
        ScanTester().fit(table, change(genotypes))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_pvalue": 0}, "max_pvalue"),
        ({"max_pvalue": 0.01, "correction": "holm"}, "needs every p-value"),
        ({"normalization": "reference"}, "one variable"),
        ({"rank": ["genus", "family"]}, "one rank"),
    ],
)
def test_wrong_parameters_are_explained(table, genotypes, parameters, message):
    with pytest.raises(ValueError, match=message):
        ScanTester(**parameters).fit(table, genotypes)


def test_subjects_that_were_not_named_are_refused():
    rng = np.random.default_rng(0)
    subject = np.arange(200) // 5
    counts = rng.poisson(np.exp(2 + rng.normal(size=(40, 40))[subject] + 0.3 * rng.normal(size=(200, 40))))
    sheet = pd.DataFrame({"patient": [f"P{k}" for k in subject]})
    with pytest.raises(ValueError, match="subject='patient'"):
        ScanTester().fit(counts, rng.normal(size=(40, 5))[subject], metadata=sheet)


def test_chosen_pairs_and_a_pickled_scan(table, metabolites):
    scan = pickle.loads(pickle.dumps(ScanTester().fit(table, metabolites)))
    pairs = [("zeros", "t9"), ("butyrate", "t0"), ("zeros", "t2")]
    found = scan.test(pairs=pairs)
    assert list(zip(found["variable"], found["taxon"], strict=True)) == pairs
    assert found["pvalue"].tolist() == [scan.pvalues_.loc[pair] for pair in pairs]
    assert found.loc[2, "effect"] == scan.test(pairs[2:]).loc[0, "effect"]
    with pytest.raises(ValueError, match="Unknown taxon 'Roseburia'"):
        scan.test([("butyrate", "Roseburia")])


def test_effects_are_not_taken_from_variables_that_have_changed(table, genotypes):
    values = genotypes.to_numpy(copy=True)
    scan = ScanTester().fit(table, values)
    values[0, 0] += 1
    with pytest.raises(ValueError, match="'v0' has changed"):
        scan.test([("v0", "t0")])


def test_the_command_writes_the_hits_that_python_finds(table, sheet, metabolites, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    metabolites = metabolites.rename(columns={"butyrate": "=butyrate"})
    for name, frame in {"table": table, "sheet": sheet, "variables": metabolites}.items():
        frame.rename_axis("sample").to_csv(f"{name}.csv")
    command = "scan table.csv --variables variables.csv --metadata sheet.csv --subject subject --output out"
    done = CliRunner().invoke(app, [*command.split(), "--max-pvalue", "0.05"])
    assert done.exit_code == 0, done.output
    assert {path.name for path in tmp_path.glob("out/*")} == {"hits.tsv", "pairs.tsv", "heatmap.png"}
    hits = pd.read_csv("out/hits.tsv", sep="\t")
    expected = ScanTester(subject="subject").fit(table, metabolites, metadata=sheet).test()
    np.testing.assert_allclose(hits[["qvalue", "effect"]], expected[["qvalue", "effect"]], rtol=1e-4)
    assert "'=butyrate" in set(hits["variable"])
    assert "--overwrite" in CliRunner().invoke(app, command.split()).output


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
@parametrize_with_checks([ScanTester()])
def test_scikit_learn_check(estimator, check):
    check(estimator)


def test_the_outermost_of_nested_units_is_the_unit_whatever_their_order(table, sheet, metabolites):
    sheet = sheet.assign(cage=[f"C{k // 8}" for k in range(160)])
    for subject in (["cage", "subject"], ["subject", "cage"]):
        assert ScanTester(subject=subject).fit(table, metabolites, metadata=sheet).design_.n_subjects == 20


def test_variables_measured_in_few_and_different_samples(table, genotypes):
    values = genotypes.iloc[:, :4].set_axis(pd.MultiIndex.from_product([["a", "b"], [1, 2]]), axis=1)
    values = values.where(np.arange(160)[:, None] % [2, 3, 4, 5] == 0)
    with pytest.warns(DesignWarning, match="Dropped"):
        scan = ScanTester().fit(table, values)
    found = scan.test([(name, "t0") for name in values])
    assert found["n_samples"].tolist() == [80, 54, 40, 32]
    assert found[["pvalue", "effect"]].notna().all(axis=None)
