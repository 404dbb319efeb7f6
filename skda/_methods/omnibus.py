"""One p-value from the null scores of all three models."""

from collections.abc import Mapping

import numpy as np

from skda._arrays import Floats
from skda._inference.calibration import Calibration
from skda._inference.combine import SMALLEST, truncated_cauchy
from skda._inference.design import Design
from skda._inference.intervals import Estimate
from skda._kernels.tobit_sample import MEAN
from skda._methods.columns import Columns, no_rows, tabulate
from skda._methods.presence import estimate_presence
from skda._methods.quantiles import QuantileFit, component_name, fit_log_quantiles
from skda._methods.quasi import QuasiFit, QuasiSettings
from skda._methods.tobit_model import LogAbundance, TobitModel

_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
# Any weights give a valid score, so the variance function need not be chosen or polished with care.
_QUASI = QuasiSettings(smoothing=300.0, tol=0.3)
WEIGHTS = {"presence": 0.26, "location": 0.2, "shift": 0.33, "mean": 0.04, "spread": 0.15}
WEIGHTS |= dict.fromkeys(map(component_name, _QUANTILES), 0.004)


def _standardised(scores: Floats) -> Floats:
    return scores / (scores.std(axis=1, keepdims=True) + 1e-300)


class Omnibus:
    def __init__(self, design: Design, weights: Mapping[str, float]) -> None:
        self.weights = {name: weight for name, weight in weights.items() if weight > 0}
        c = self.calibration = Calibration(design, design.basis(depth=True))
        self.without_depth = Calibration(design, design.basis()) if design.depth_matters else c
        # Covariates of absence as well would compete with those of abundance for the same zeros.
        self.tobit = TobitModel(c.basis, c.basis[:1])

    def __call__(self, values: Floats) -> Columns:
        components = {"presence": estimate_presence(self.calibration, values)}
        components |= self._overall(values)
        components |= self._where_present(fit_log_quantiles(self.calibration, values, _QUANTILES, [0.5]))
        names = list(self.weights)
        pvalues = np.column_stack([components[name].pvalue for name in names])
        # Presence says most about a rare taxon. The share of zeros owes nothing to the labels.
        zeros = (values == 0).mean(axis=1, keepdims=True)
        weights = np.array(list(self.weights.values())) * np.sqrt(
            np.where(np.equal(names, "presence"), zeros, 1 - zeros)
        )
        pvalue = np.maximum(truncated_cauchy(pvalues, weights), SMALLEST)
        driver = np.array(names, dtype=object)[np.nan_to_num(pvalues / weights, nan=np.inf).argmin(axis=1)]
        return tabulate(pvalue, components[component_name(0.5)], components, labels={"driver": driver})

    def _overall(self, values: Floats) -> dict[str, Estimate]:
        """Scores for a fold change that count zeros as low values."""
        c = self.calibration
        location = _standardised(self.tobit.fit_abundance(LogAbundance(c.design, values)).scores[:, MEAN])
        mean = _standardised(QuasiFit(values, c.design.size, c.basis, no_rows(values), _QUASI).scores)
        # Log abundances are seldom normal. Where they skew left, the sum is nearer the efficient score.
        scores = {"location": location, "shift": location + mean, "mean": mean}
        z = c.weigh(np.ones_like(values))(np.stack(list(scores.values()), axis=1)).z
        return {name: Estimate(z[:, k]) for k, name in enumerate(scores)}

    def _where_present(self, fit: QuantileFit) -> dict[str, Estimate]:
        """The quantiles' rank scores, and the scale score of a Laplace law for log abundance."""
        seen = fit.test.weights
        distance = np.abs(self.without_depth.residualise(fit.logs, seen)[0]) * seen
        spread = distance - seen * distance.sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True)
        scored = fit.test(np.concatenate([fit.scores, spread[:, None]], axis=1), given=seen)
        quantiles = fit.estimates(scored.z[:, :-1], scored.se[:, :-1])
        return {"spread": Estimate(np.where(fit.enough, scored.z[:, -1], np.nan)), **quantiles}
