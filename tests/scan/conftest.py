import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def sheet():
    """80 subjects with two visits each."""
    rng = np.random.default_rng(0)
    subject = np.arange(160) // 2
    columns = {
        "subject": [f"P{k}" for k in subject],
        "age": rng.uniform(20, 70, 80)[subject],
        "site": np.array(["north", "south"])[subject % 2],
    }
    return pd.DataFrame(columns, index=[f"s{k}" for k in range(160)])


@pytest.fixture(scope="session")
def metabolites(sheet):
    rng = np.random.default_rng(1)
    of_subjects = rng.normal(size=(80, 2)).repeat(2, axis=0)
    columns = {
        "butyrate": np.exp(2 * rng.normal(size=160)),
        "signed": rng.normal(size=160) * (1 + (sheet["site"] == "south")),
        "zeros": np.maximum(rng.normal(size=160), 0),
        "allele": rng.binomial(2, 0.15, 80).repeat(2),
        "carrier": np.where(of_subjects[:, 0] > 0.3, "yes", "no"),
        "height": of_subjects[:, 1],
    }
    return pd.DataFrame(columns, sheet.index)


@pytest.fixture(scope="session")
def table(sheet, metabolites):
    """Sparse, skewed counts of equal depth. Taxon k follows variable k, and the last takes the rest."""
    rng = np.random.default_rng(2)
    numbers = metabolites.assign(carrier=metabolites["carrier"] == "yes").rank()
    logs = rng.normal(size=(160, 30)) * rng.uniform(0.7, 2, 30) + rng.uniform(-1, 3, 30)
    logs[:, :6] = rng.normal(1, 1, (160, 6)) + 0.6 * ((numbers - numbers.mean()) / numbers.std()).to_numpy()
    counts = rng.poisson(np.minimum(np.exp(logs), 3000))
    counts[:, -1] = 20_000 - counts[:, :-1].sum(axis=1)
    return pd.DataFrame(counts, sheet.index).add_prefix("t")
