"""A group that is only more spread out has no hit that is up or down, at any size."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skda import MultiTaxonTester
from skda._route.direction import rank_inflation


def results(rng, small, large, shift=0.0):
    x = np.arange(small + large) < small
    logs = rng.normal(size=(len(x), 60)) * np.where(x, 2.5, 1)[:, None]
    logs[x, :5] += shift
    tester = MultiTaxonTester(variable="x", normalization="none")
    return tester.fit(np.exp(logs), metadata=pd.DataFrame({"x": 1 * x})).test()


@pytest.mark.parametrize(("small", "large"), [(14, 44), (15, 46), (30, 90), (60, 240)])
def test_no_hit_has_a_direction(small, large):
    tables = [results(np.random.default_rng(seed), small, large).query("significant") for seed in range(12)]
    assert min(map(len, tables)) > 10
    assert sum((hits["direction"] != "mixed").any() for hits in tables) <= 2


def test_a_real_shift_keeps_its_direction():
    assert (results(np.random.default_rng(0), 30, 90, shift=3)["direction"][:5] == "up").all()


def test_the_inflation_is_that_of_simulated_rank_tests():
    x = np.arange(200) < 40
    values = np.random.default_rng(0).normal(size=(4000, 200)) * np.where(x, 2, 1)
    rank_z = stats.ranksums(values[:, x], values[:, ~x], axis=1).statistic
    spread_z = stats.pearsonr(np.abs(values), 1.0 * x[None], axis=1).statistic * np.sqrt(200)
    assert rank_inflation(spread_z, 1.0 * x).mean() == pytest.approx(rank_z.std(), rel=0.06)
