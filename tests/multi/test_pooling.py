import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

from skda._multi.pooling import (
    RandomEffects,
    common_z,
    effect_variances,
    heterogeneity,
    pool_effects,
    weighted_mean,
)


def test_with_wald_statistics_the_arithmetic_is_the_textbooks():
    rng = np.random.default_rng(0)
    effects, errors = rng.normal(1, 2, (6, 1)), rng.uniform(0.2, 0.4, (6, 1))
    z = common_z(effects / errors, errors**-2).z
    stouffer = stats.combine_pvalues(stats.norm.sf(effects / errors), "stouffer", 1 / errors)[1]
    assert_allclose(stats.norm.sf(z), stouffer)
    common = pool_effects(z, effects, effect_variances(effects, errors, errors**-2, 0.0))
    expected = combine_effects(effects[:, 0], errors[:, 0] ** 2)
    assert_allclose([common.effect[0], common.se[0]], [expected.mean_effect_fe, expected.sd_eff_w_fe])
    assert_allclose([common.ci_low[0], common.ci_high[0]], expected.conf_int(use_t=False)[0])
    i2, pvalue = heterogeneity(common, effects, errors, effects / errors, np.zeros((6, 1)))
    assert_allclose([i2[0], pvalue[0]], [expected.i2, stats.chi2.sf(expected.q, 5)])
    average = pool_effects(z, effects, effect_variances(effects, errors, errors**-2, expected.tau2))
    assert_allclose([average.effect[0], average.se[0]], [expected.mean_effect_re, expected.sd_eff_w_re])


def test_a_bound_with_a_tiny_error_does_not_dominate():
    effects, errors, bounds = np.array([[1, 1, 1, 9], [0.5, 0.5, 0.5, 0.01], [0, 0, 0, 1]])[..., None]
    variances = effect_variances(effects, errors, np.ones((4, 1)), 0.0, bounds)
    assert weighted_mean(effects, variances) == pytest.approx(3)


def average_z(z, information, prevalence):
    return RandomEffects(z, information, np.broadcast_to(prevalence, z.shape)).average()


def draw(rng, n_cohorts, variances):
    information = rng.uniform(0.3, 1.7, (n_cohorts, len(variances)))
    return rng.normal(size=information.shape) * np.sqrt(1 + information * variances), information


@pytest.mark.parametrize("n_cohorts", [2, 3, 12])
@pytest.mark.parametrize(("median", "spread"), [(0, 0), (1, 0), (10, 0), (1, 1.5)])
def test_the_average_holds_its_level_however_the_variances_lie(n_cohorts, median, spread):
    rng = np.random.default_rng(0)
    z, information = draw(rng, n_cohorts, median * rng.lognormal(0, spread, 10_000))
    pooled = average_z(z, information, rng.random(10_000))
    pvalues = 2 * stats.norm.sf(np.abs(pooled.z))
    assert 0.04 < (pvalues < 0.05).mean() < 0.06
    assert (pvalues < 0.002).mean() < 0.0035
    if not spread:
        assert pooled.between.mean() == pytest.approx(median, rel=0.1, abs=0.04)


def test_the_average_holds_for_rare_and_for_common_taxa():
    """Cohorts differ most in the common taxa, which are the fewest."""
    rng = np.random.default_rng(0)
    prevalence = rng.random(20_000) ** 2
    z_scores = average_z(*draw(rng, 4, 0.2 * 40**prevalence), prevalence).z
    for taxa in (prevalence < 0.2, prevalence > 0.8):
        assert 0.035 < (np.abs(z_scores[taxa]) > 1.96).mean() < 0.065


@pytest.mark.parametrize("n_taxa", [1, 5])
def test_with_few_taxa_the_variance_is_not_taken_as_known(n_taxa):
    rng = np.random.default_rng(0)
    z = [average_z(*draw(rng, 2, np.ones(n_taxa)), rng.random(n_taxa)).z for _ in range(500 // n_taxa)]
    assert (np.abs(z) > 1.96).mean() < 0.065
    assert 2 < average_z(np.full((2, n_taxa), 6.0), np.ones((2, n_taxa)), np.ones(n_taxa)).z[0] < 6


def test_one_wild_taxon_takes_little_from_the_others():
    z, information = draw(np.random.default_rng(0), 5, np.zeros(300))
    z[:, 0] = 3
    z[:, 1] = [30, 0, 0, 0, 0]
    pooled = average_z(z, information, np.ones(300)).z
    assert abs(pooled[1]) < 2 < 4 < pooled[0]


@pytest.mark.parametrize("n_cohorts", [2, 3, 8])
@np.errstate(invalid="ignore")
def test_subtracting_a_cohort_is_pooling_the_others(n_cohorts):
    """Exactly so where it leaves the typical information as it was."""
    rng = np.random.default_rng(0)
    z = rng.normal(0, 2, (n_cohorts, 60))
    z[0, 10:20] = 30
    z[1:, 0] = z[0, 1] = np.nan
    information = rng.uniform(0.1, 5, z.shape) * ~np.isnan(z)
    information /= information.sum(axis=1, keepdims=True) / np.count_nonzero(information, axis=1)[:, None]
    arrays = (z, information, rng.random(z.shape))
    model = RandomEffects(*arrays)
    for cohort in range(n_cohorts):
        others = average_z(*(np.delete(array, cohort, axis=0) for array in arrays))
        assert_allclose(model.average(without=cohort).z, others.z, atol=1e-9)
