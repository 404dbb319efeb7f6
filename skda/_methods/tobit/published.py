"""The joint mixture Tobit as published: Section 2.5's Wald test, with sandwich standard errors."""

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.intervals import estimated
from skda._inference.per_unit import as_given
from skda._inference.regressor import Regressor
from skda._methods.tobit.method import ABUNDANCE, FEWEST_POSITIVE, Tobit, TobitSettings
from skda._methods.tobit.model import TobitFit
from skda._route.findings import PRESENCE, Findings

#: An estimate that the weak ridge moves by this many standard errors is finite only because of it.
_SET_BY_RIDGE = 0.1


class PublishedTobit(Tobit):
    def __init__(self, design: Design, settings: TobitSettings) -> None:
        regressor = Regressor(as_given(design), design.basis(settings.outcome_covariates))
        super().__init__(design, settings, regressor)

    def test(self, taxa: Taxa, null_fit: TobitFit, effects: bool) -> Findings:
        joint = self._fit_joint(null_fit)
        coefficients = self._coefficients(null_fit, joint)
        wald = coefficients.effect / coefficients.se
        wald[0, joint.model.data.n_detected < FEWEST_POSITIVE] = np.nan
        pvalue = self._pvalue(wald, coefficients.correlation)

        unbounded = self._has_no_maximum(joint, coefficients.se)
        reported = np.where(unbounded, np.nan, wald)
        estimates = list(map(estimated, reported, coefficients.effect, coefficients.se))
        converged = joint.steps > 0
        if self.hypothesis != PRESENCE:
            converged &= ~unbounded[0]
        if self.hypothesis != ABUNDANCE and self.mixture:
            converged &= ~unbounded[1]
        return self._findings(pvalue, wald, estimates, reported, converged)

    def _has_no_maximum(self, joint: TobitFit, se: Floats) -> Bools:
        """For each coefficient and taxon, whether separation would take the estimate to infinity."""
        factors = self._to_data_units(joint.model.data)
        shrinkage = [joint.shrinkage(k) * factor for k, factor in factors.items()]
        return np.abs(shrinkage) > _SET_BY_RIDGE * se
