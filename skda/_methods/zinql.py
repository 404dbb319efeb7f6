"""ZINQ-L: presence and quantiles, combined."""

from collections.abc import Sequence

import numpy as np

from skda._arrays import Floats
from skda._inference.calibration import Calibration
from skda._inference.combine import min_p, truncated_cauchy
from skda._inference.design import Design
from skda._methods.columns import Columns, tabulate
from skda._methods.presence import estimate_presence
from skda._methods.quantiles import component_name, fit_log_quantiles, published_rank_test

_FEWEST_BEYOND = 3


class ZINQL:
    def __init__(
        self,
        design: Design,
        quantiles: Sequence[float],
        combine: str,
        presence_covariates: Sequence[str] | None,
        jitter: Floats | None,
    ) -> None:
        """`jitter` is given for the published test only."""
        self.quantiles, self.combine, self.jitter = sorted(set(quantiles)), combine, jitter
        self.abundance = self.presence = Calibration(design, design.basis(depth=jitter is None))
        if presence_covariates is not None:
            self.presence = Calibration(design, design.basis(presence_covariates, depth=jitter is None))

    def __call__(self, values: Floats) -> Columns:
        presence = estimate_presence(self.presence, values, published=self.jitter is not None)
        fit = fit_log_quantiles(self.abundance, values, self.quantiles, [*self.quantiles, 0.5])
        if self.jitter is None:
            scored = fit.test(fit.scores, given=fit.test.weights)
            z, se, covariance = scored.z, scored.se, scored.covariance
        else:
            z, se, covariance = published_rank_test(self.abundance, values, fit.levels, self.jitter)
        estimates = fit.estimates(z, se)
        tested = {name: estimates[name] for name in map(component_name, self.quantiles)}
        pvalues = np.column_stack([estimate.pvalue for estimate in tested.values()])
        if self.jitter is None:
            # A quantile with hardly a sample beyond it cannot give a small p-value, and would only dilute.
            spare = fit.test.weights.sum(axis=1, keepdims=True) - len(self.abundance.basis)
            idle = spare * np.minimum(self.quantiles, 1 - np.array(self.quantiles)) < _FEWEST_BEYOND
            pvalues[idle & ~(idle.all(axis=1) & np.isnan(presence.z))[:, None]] = np.nan
        if self.combine == "minp":
            used = np.isin(fit.levels, self.quantiles)
            pvalue = min_p(presence.pvalue, pvalues, covariance[:, used][:, :, used])
        else:
            zeros = (values == 0).mean(axis=1, keepdims=True)
            weights = np.hstack([zeros, np.tile((1 - zeros) / len(tested), len(tested))])
            pvalue = truncated_cauchy(np.column_stack([presence.pvalue, pvalues]), weights)
        return tabulate(pvalue, estimates[component_name(0.5)], {"presence": presence, **tested})
