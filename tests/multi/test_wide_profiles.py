import numpy as np
import pytest
from numpy.testing import assert_allclose

from skda._inference.training import _principal_components


@pytest.mark.parametrize("length", [30, 39, 40, 41, 200])
def test_principal_components_are_the_svds_whichever_side_is_longer(length):
    rng = np.random.default_rng(0)
    profile = rng.normal(size=(40, 2)) @ rng.normal(size=(2, length)) + rng.normal(size=(40, length))
    profile /= np.linalg.norm(profile, axis=1, keepdims=True)
    votes = rng.uniform(0.5, 1, 40)
    loadings, _ = _principal_components(profile, votes)
    axes = np.linalg.svd(profile * np.sqrt(votes)[:, None])[2][1::-1]
    assert_allclose(np.abs(loadings), np.abs(profile @ axes.T), atol=1e-10)
