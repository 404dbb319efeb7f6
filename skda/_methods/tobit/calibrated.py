"""The default joint mixture Tobit: score tests of Equation 3's coefficients, calibrated by the null model."""

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.choose import choose_null
from skda._inference.combine import two_sided
from skda._inference.intervals import estimated, tested
from skda._inference.null_model import NullModel, Scores
from skda._inference.per_unit import null_of_effects
from skda._kernels.residuals import residualize
from skda._methods.tobit.kernels.likelihood import ABSENCE
from skda._methods.tobit.method import ABUNDANCE, FEWEST_POSITIVE, Tobit, TobitSettings
from skda._methods.tobit.model import TobitFit
from skda._route.findings import PRESENCE, Findings


def censored_slope_scores(null_fit: TobitFit, basis: Floats) -> Scores:
    """For a1 = 0 where every zero is censored: the expected log abundance, less its fit on the covariates."""
    taxon_covariates = null_fit.model.data.taxon_covariates
    residuals = residualize(null_fit.latent, null_fit.present, basis, taxon_covariates)
    return Scores((ABUNDANCE,), residuals[:, None], null_fit.present)


def mixture_slope_scores(null_fit: TobitFit, basis: Floats, present: Floats) -> Scores:
    """For a1 = 0 in a mixture: the same times the probability of being `present`, less what a2 explains."""
    taxon_covariates = null_fit.model.data.taxon_covariates
    latent = residualize(null_fit.latent, present, basis, taxon_covariates)
    absent = residualize(1 - present, present, basis, taxon_covariates)
    cross_product = np.einsum("ti,ti,ti->t", latent, absent, present)
    sum_of_squares = np.einsum("ti,ti,ti->t", absent, absent, present)
    slope_on_absent = cross_product / np.where(sum_of_squares > 1e-10, sum_of_squares, np.inf)
    residuals = latent - slope_on_absent[:, None] * absent
    return Scores((ABUNDANCE,), (residuals * present)[:, None], present, where_present=True)


def shift_scores(null_fit: TobitFit) -> Scores:
    """For no shift between presence and absence: minus the score of Equation 1."""
    return Scores((PRESENCE,), -null_fit.scores[:, ABSENCE, None])


class CalibratedTobit(Tobit):
    null: NullModel

    def __init__(self, design: Design, settings: TobitSettings) -> None:
        self.null = choose_null(design, design.basis(settings.outcome_covariates))
        self.effect_null = null_of_effects(self.null)
        super().__init__(design, settings, self.effect_null.regressor)

    def test(self, taxa: Taxa, null_fit: TobitFit, effects: bool) -> Findings:
        enough_positive = null_fit.model.data.n_detected >= FEWEST_POSITIVE
        z = self._score_tests(self.null, taxa, null_fit)
        z[0, ~enough_positive] = np.nan
        pvalue = self._pvalue(z, correlation=0.0)
        if self.mixture and self.hypothesis == ABUNDANCE:
            # Detected under one label only: absence elsewhere cannot be told from abundance below the limit.
            only_presence_testable = np.isnan(z[0]) & enough_positive
            pvalue = np.where(only_presence_testable, np.minimum(2 * two_sided(z[1]), 1.0), pvalue)
        if not effects:
            return self._findings(pvalue, z, list(map(tested, z)), z, converged=null_fit.steps > 0)

        effect_z = z
        if self.effect_null is not self.null:
            effect_z = np.where(np.isnan(z), np.nan, self._score_tests(self.effect_null, taxa, null_fit))
        joint = self._fit_joint(null_fit)
        coefficients = self._coefficients(null_fit, joint)
        estimates = list(map(estimated, effect_z, coefficients.effect, coefficients.se))
        return self._findings(pvalue, z, estimates, z, converged=joint.steps > 0)

    def _score_tests(self, null: NullModel, taxa: Taxa, null_fit: TobitFit) -> Floats:
        """The z-scores of the slope and, in a mixture, of the shift: a row each."""
        if not self.mixture:
            return null.test(censored_slope_scores(null_fit, null.basis), taxa).z.T
        detected = null_fit.model.data.detected
        # Zeros say little of the slope, and their many small scores of one sign mislead any other null model.
        present = null_fit.present if null.is_permutation else detected
        slope = null.test(mixture_slope_scores(null_fit, null.basis, present), taxa).z[:, 0]
        information_where_detected = self.regressor.multiplier(detected, taxa.taxon_covariates).information
        slope[np.isnan(information_where_detected)] = np.nan
        shift = null.test(shift_scores(null_fit), taxa).z[:, 0]
        shift[detected.all(axis=1)] = np.nan
        return np.array([slope, shift])

    def _outcome_taxon_covariates(self, null_fit: TobitFit) -> Floats:
        """With repeated visits, one more covariate makes the estimate weigh subjects as the test does."""
        taxon_covariates = null_fit.model.data.taxon_covariates
        if not self.regressor.clusters.repeated:
            return taxon_covariates
        control = self.regressor.multiplier(null_fit.present, taxon_covariates, null_fit.latent).control
        assert control is not None
        return np.concatenate([(control * null_fit.present)[:, None], taxon_covariates], axis=1)
