from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skda
from skda.cli._where import chosen_samples

METADATA = pd.DataFrame(
    {
        "day": [7, 49, 49, np.nan, 100],
        "body site": ["gut", "left palm", "gut", "a, b", None],
        "BMI>=30": [True, False, True, False, False],
        "id": pd.Categorical(["007", "7", "7", "8", "8"]),
        "date": pd.to_datetime(["2020-01-05", "2020-03-01", "2021-01-05", None, "2019-12-31"]),
    }
)


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        (["day=49"], [1, 2]),
        (["day == 49.0"], [1, 2]),
        (["day=7,100"], [0, 4]),
        (["day=7", "day=100"], [0, 4]),
        (["day!=49"], [0, 4]),
        (["day>7", "day<=49"], [1, 2]),
        (["day=49", "body site=gut"], [2]),
        (["body site=Left Palm"], [1]),
        (["body site=a, b"], [3]),
        (["body site!=gut"], [1, 3]),
        (["BMI>=30=true"], [0, 2]),
        (["id=007"], [0]),
        (["date>=2020-02-01"], [1, 2]),
        (["date=2020-01-05"], [0]),
    ],
)
def test_conditions(conditions, rows):
    assert list(np.flatnonzero(chosen_samples(METADATA, conditions))) == rows


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (["dya=49"], "The columns are 'day'"),
        (["day"], "must be a column, one of"),
        (["day=48"], "Its values are '7', '49', '100'"),
        (["day=49,48"], "no sample has '48'"),
        (["body site!=gutt"], "no sample has 'gutt'"),
        (["day=late"], "holds numbers"),
        (["body site>gut"], "holds labels"),
        (["date>01/02/2020"], "2024-12-31"),
        (["day=7", "body site=left palm"], "No sample meets"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(conditions, message):
    with pytest.raises(ValueError, match=message):
        chosen_samples(METADATA, conditions)


def test_the_result_is_that_of_the_chosen_samples(run, written, study):
    assert run("--subject subject --where 'age>30' --where 'day<200'").exit_code == 0
    chosen = study[(study.obs["age"] > 30) & (study.obs["day"] < 200)]
    assert chosen.n_obs < study.n_obs
    assert_allclose(
        written()["pvalue"], skda.MultiTaxonTester(variable="group", subject="subject").fit(chosen).pvalues_
    )
    page = Path("out/report.html").read_text(encoding="utf-8").partition("<script")[0]
    assert f"Kept the {chosen.n_obs} of {study.n_obs}" in page
    assert f"left out {study.n_obs - chosen.n_obs} of the samples" in page
    assert not any(name in page for name in study.obs_names)
