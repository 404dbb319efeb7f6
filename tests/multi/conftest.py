import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def simulate():
    """Sparse counts for `frame`'s samples. `shifts` adds to taxa's logs, and `alike` is shared in a group."""

    def make(frame, shifts=None, *, n_taxa=20, alike=None, noise=0.7, seed=0):
        rng = np.random.default_rng(seed)
        logs = rng.normal(0, noise, (len(frame), n_taxa)) + np.linspace(4, 0.5, n_taxa)
        if alike is not None:
            codes = frame.groupby(alike).ngroup().to_numpy()
            logs += rng.normal(0, 1.2, (codes.max() + 1, n_taxa))[codes]
        for taxon, shift in (shifts or {}).items():
            logs[:, taxon] += np.asarray(shift, float)
        means = np.column_stack([np.exp(logs), np.full(len(frame), 20_000)])
        counts = rng.poisson(means * rng.uniform(0.7, 1.4, (len(frame), 1)))
        return pd.DataFrame(counts, frame.index, [*(f"t{j}" for j in range(n_taxa)), "rest"])

    return make


@pytest.fixture
def people():
    """120 independent samples."""
    rng, k = np.random.default_rng(0), np.arange(120)
    columns = {
        "diagnosis": np.array(["CD", "UC", "healthy"])[k % 3],
        "case": np.array(["no", "yes"])[k % 2],
        "dose": rng.permutation(np.array(["low", "mid", "high", "none"])[k % 4]),
        "age": rng.uniform(20, 70, 120),
        "site": np.array(["east", "north", "south", "west"])[k // 30],
    }
    return pd.DataFrame(columns, [f"s{i:03}" for i in k])
