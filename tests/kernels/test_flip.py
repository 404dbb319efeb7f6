"""Sign flips keep their level, however much of the subjects' contributions the null fit absorbs."""

import numpy as np
import pytest
from scipy.special import ndtr

from skda._design.clusters import WORKING_CORRELATION
from skda._kernels.flip import flip
from skda._kernels.multiplier import weigh_subjects
from skda._kernels.residuals import residualize

SUBJECTS, CHANGING, VISITS, TAXA = 24, 8, 6, 4000


def null_pvalues(n_covariates, prevalence):
    """Of an exposure that starts halfway in some subjects, among the samples that hold each taxon."""
    rng = np.random.default_rng(0)
    n = SUBJECTS * VISITS
    subject, visit = np.divmod(np.arange(n), VISITS)
    x = np.where(subject < CHANGING, np.sign(visit - (VISITS - 1) / 2), 0.0)
    basis = np.vstack([np.ones(n), visit, rng.normal(size=(n_covariates, n))])
    present = (rng.random((TAXA, n)) < prevalence) * 1.0
    logs = rng.normal(size=(TAXA, n)) + rng.normal(0, 0.7, (TAXA, SUBJECTS))[:, subject]
    no_covariates = np.empty((TAXA, 0, n))
    starts = np.arange(0, n + 1, VISITS)

    scores = residualize(logs, present, basis, no_covariates) * present
    residuals = residualize(x[None], present, basis, no_covariates)
    h, _, leverage = weigh_subjects(residuals, present, basis, no_covariates, starts, WORKING_CORRELATION)
    z, _ = flip(scores[:, None], present, h, leverage, starts)
    return 2 * ndtr(-np.abs(z))


@pytest.mark.parametrize("prevalence", [0.25, 1.0])
@pytest.mark.parametrize("n_covariates", [0, 4, 12])
def test_the_level_holds_at_any_leverage(n_covariates, prevalence):
    rate = (null_pvalues(n_covariates, prevalence) < 0.05).mean()
    assert 0 < rate / 0.05 < 1.15


@pytest.mark.parametrize(
    ("n_covariates", "prevalence"), [(0, 0.25), (4, 0.25), (0, 1.0), (4, 1.0), (12, 1.0)]
)
def test_little_power_is_lost_with_several_samples_per_coefficient(n_covariates, prevalence):
    """With fewer, as with 14 coefficients for 36 positive samples, the jackknife's factor is conservative."""
    rate = (null_pvalues(n_covariates, prevalence) < 0.05).mean()
    assert rate / 0.05 > 0.6


def test_rounding_in_subjects_whose_scores_are_constant_moves_nothing():
    rng = np.random.default_rng(1)
    starts = np.arange(0, 31, 3)
    h = rng.normal(size=(10, 3))
    h = (h - h.mean(axis=1, keepdims=True)).reshape(1, 30)
    scores = rng.normal(size=(50, 1, 10)).repeat(3, axis=2)
    scores[..., :12] += h[:, :12]
    jittered = scores * (1 + 1e-15 * rng.normal(size=scores.shape))
    arguments = (np.ones((1, 30)), h, np.full((1, 10), 0.2), starts)
    np.testing.assert_allclose(flip(jittered, *arguments)[0], flip(scores, *arguments)[0], rtol=1e-8)
