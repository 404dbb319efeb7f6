"""The multipliers that a null model redraws are exchangeable with the one observed."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import skda
from skda._inference.null_model import NullModel


@pytest.fixture
def null_model(monkeypatch):
    """The null model that a one-taxon fit prepares."""
    made = []
    prepare = NullModel.__init__

    def record(self, *arguments, **options):
        made.append(self)
        prepare(self, *arguments, **options)

    monkeypatch.setattr(NullModel, "__init__", record)

    def of(sheet, y):
        made.clear()
        skda.OmnibusTester(variable="x", covariates=["age"]).fit(sheet, y, subject=sheet["subject"])
        return made[0]

    return of


def study(kind, rng):
    subject = np.arange(128) // 2
    age = rng.normal(size=64)[subject]
    x = {
        "label": (rng.logistic(size=64)[subject] < 1.5 * age) * 1.0,
        "number": rng.normal(size=64)[subject] + age,
        "within": rng.normal(size=128) + age + np.arange(128) % 2,
    }[kind]
    return pd.DataFrame({"x": x, "age": age, "subject": [f"p{k}" for k in subject]})


@pytest.mark.parametrize("kind", ["label", "number", "within"])
def test_the_observed_sum_has_a_uniform_rank_among_the_redrawn(kind, null_model):
    rng = np.random.default_rng(0)
    null = null_model(study(kind, rng), rng.lognormal(size=128))
    rows = null.resamples(rng, 199)
    assert rows.shape == (200, 128)
    np.testing.assert_allclose(rows @ null.basis.T, 0, atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1)
    assert rows[0] @ null.design.x > 0
    scores = rng.normal(size=(2000, 64)).repeat(2, axis=1) + rng.normal(size=(2000, 128))
    sums = np.abs(scores @ rows.T)
    ranks = (sums[:, 1:] > sums[:, :1]).mean(axis=1)
    assert stats.kstest(ranks, "uniform").statistic < 0.04
