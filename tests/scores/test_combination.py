import numpy as np
import pytest
from scipy import stats

from skda._inference.training import TrainingTaxa, profiles_of
from skda._methods.combined import combine_components

PRIOR = {"rank": 0.6, "presence": 0.3, "spread": 0.1}
SIGNED = ["rank", "presence"]


def test_fixed_weights_give_the_cauchy_combination():
    z = np.array([[2.5, -1.0, 0.3], [0.4, 0.5, -3.0]])
    statistic = np.tan((0.5 - 2 * stats.norm.sf(np.abs(z))) * np.pi) @ list(PRIOR.values())
    combination = combine_components(z, PRIOR, SIGNED, None, True)
    np.testing.assert_allclose(combination.pvalue, stats.cauchy.sf(statistic))
    assert combination.strongest.tolist() == [0, 2]


@pytest.mark.parametrize(("learnt", "learn_direction"), [(False, False), (True, False), (True, True)])
def test_each_variable_of_a_block_is_combined_as_if_alone(learnt, learn_direction):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(40, 3, 3))
    z[:10, 1, 0] += 4
    z[5, 2] = np.nan
    training = TrainingTaxa(profiles_of(rng.normal(size=(40, 60)), rng.random(40))) if learnt else None
    block = combine_components(z, PRIOR, SIGNED, training, learn_direction).pvalue
    for j in range(z.shape[2]):
        alone = combine_components(z[..., j], PRIOR, SIGNED, training, learn_direction).pvalue
        np.testing.assert_allclose(block[:, j], alone, rtol=1e-9)
