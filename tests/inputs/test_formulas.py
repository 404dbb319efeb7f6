import pytest
from numpy.testing import assert_allclose

from skda import MultiTaxonTester, read
from skda._design.model.terms import parse

WRITES = "I(open('./MARK','w').close() or age)"


def pvalues(counts, meta, variable="group", covariates=None):
    return MultiTaxonTester(variable=variable, covariates=covariates).fit(counts, metadata=meta).pvalues_


@pytest.mark.parametrize(
    ("variable", "covariates"),
    [
        ("{group}", ["{age}"]),
        ("{group}", "{age} + sex"),
        ("C({group})", "`{age}` + day"),
        ("{group}:sex", "np.log({age})"),
    ],
)
@pytest.mark.parametrize("age", ["BMI (kg/m2)", "µg/L", WRITES])
def test_headers_can_be_named_as_written(counts, meta, tmp_path, monkeypatch, age, variable, covariates):
    def fit(frame, **names):
        listed = isinstance(covariates, list)
        terms = [term.format(**names) for term in covariates] if listed else covariates.format(**names)
        return pvalues(counts, frame, variable.format(**names), terms)

    monkeypatch.chdir(tmp_path)
    odd = meta.rename(columns={"group": "case/control", "age": age})
    counts.to_csv("table.csv")
    odd.to_csv("samples.csv")
    expected = fit(meta, group="group", age="age")
    for frame in (odd, read("table.csv", "samples.csv").obs):
        assert_allclose(fit(frame, group="case/control", age=age), expected, rtol=1e-6)
    assert not (tmp_path / "MARK").exists()


@pytest.mark.parametrize(
    "text",
    [
        WRITES,
        "{open('MARK','w')}",
        "I(age.to_csv('MARK'))",
        "np.save('MARK', age)",
        "I(age.__class__)",
        "I([open('MARK','w') for _ in age])",
        "I(age.map(open))",
        "I((lambda: age)())",
    ],
)
def test_a_formula_only_computes(counts, meta, tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"neither a column nor|Unknown covariate column 'open'"):
        pvalues(counts, meta, covariates=[text])
    assert not list(tmp_path.iterdir())


def test_a_backtick_in_a_name_stays_text(counts, meta):
    name = "a`+1/0+`b"
    found = pvalues(counts, meta.rename(columns={"age": name}), covariates=f"np.log({name})")
    assert_allclose(found, pvalues(counts, meta, covariates="np.log(age)"))


def test_arithmetic_and_methods_still_work(counts, meta):
    expected = pvalues(counts, meta.assign(old=meta["age"] > meta["age"].median()), covariates=["old"])
    for formula in ("I((age > age.median()).astype(float))", "np.where(age > np.median(age), 1, 0)"):
        assert_allclose(pvalues(counts, meta, covariates=formula), expected, rtol=1e-6)


def test_a_division_is_not_taken_for_a_header():
    columns = ["kg", "m", "kg_m", "high dose", "arm"]
    assert parse("I(kg/m)", columns, "covariate")[0].columns == ("kg", "m")
    assert parse("C(arm, Treatment('high dose'))", columns, "covariate")[0].columns == ("arm",)
    assert parse("arm:high dose", columns, "covariate")[0].name == "arm:high dose"
