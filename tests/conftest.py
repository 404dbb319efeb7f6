import os
from importlib.util import find_spec

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it on import, and scikit-learn skips a check without it

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from threadpoolctl import threadpool_limits

import skda

if not (find_spec("selenium") and find_spec("pypdf")):
    collect_ignore = ["report/test_browser.py", "report/test_keyboard.py"]


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Each core has a worker of its own."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def meta():
    """24 subjects with 3 visits each. `group`, `arm`, `age` and `sex` belong to the subject."""
    rng = np.random.default_rng(0)
    subject, visit = np.divmod(np.arange(72), 3)
    columns = {
        "subject": [f"P{k:02}" for k in subject],
        "group": np.array(["control", "treated"])[subject % 2],
        "arm": np.array(["a", "b", "c"])[subject % 3],
        "age": rng.uniform(20, 70, 24).round(1)[subject],
        "sex": np.array(["f", "m"])[subject // 2 % 2],
        "visit": np.array(["v1", "v2", "v3"])[visit],
        "day": 30.0 * visit + rng.integers(0, 20, 72),
    }
    return pd.DataFrame(columns, index=[f"s{k:02}" for k in range(72)])


@pytest.fixture
def counts(meta):
    """Eight taxa. Treatment raises t0, arm c raises t1, and t2 rises over time under treatment."""
    rng = np.random.default_rng(1)
    treated = (meta["group"] == "treated").to_numpy()
    logs = rng.normal(3.5, 0.6, (72, 8)) + rng.normal(0, 0.3, (24, 8)).repeat(3, axis=0)
    logs[:, 0] += 2 * treated
    logs[:, 1] += 2 * (meta["arm"] == "c").to_numpy()
    logs[:, 2] += 0.05 * treated * (meta["day"].to_numpy() - 40)
    values = np.exp(logs) * (rng.random(logs.shape) > 0.15)
    values[:, -1] = rng.uniform(5000, 6000, 72)
    values = rng.poisson(values * rng.uniform(0.5, 2, (72, 1)))
    return pd.DataFrame(values, meta.index, [f"t{j}" for j in range(8)])


@pytest.fixture
def adata(counts, meta):
    return AnnData(counts.to_numpy(copy=True), meta.copy(), pd.DataFrame(index=counts.columns))


@pytest.fixture(
    params=[skda.ZINQLTester, skda.FlexibleQuasiLikelihood, skda.JointMixtureTobit, skda.OmnibusTester],
    ids=["zinql", "quasi", "tobit", "omnibus"],
)
def method(request):
    """Each one-taxon estimator's class."""
    return request.param
