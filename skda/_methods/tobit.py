"""The joint mixture Tobit: does the outcome follow the taxon's latent abundance, or its absence?"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Floats
from skda._inference.calibration import Calibration
from skda._inference.combine import SMALLEST
from skda._inference.design import Design
from skda._inference.intervals import Estimate
from skda._kernels import tobit_sample as part
from skda._methods.columns import Columns, no_rows, tabulate
from skda._methods.tobit_model import LogAbundance, TobitFit, TobitModel

_FEWEST_POSITIVE = 3


class Tobit:
    def __init__(
        self,
        design: Design,
        hypothesis: str,
        covariates: Sequence[Sequence[str] | None],
        limit: float | None,
        mixture: bool,
        published: bool,
    ) -> None:
        """`covariates` names those of the outcome, abundance and absence parts."""
        self.hypothesis, self.limit, self.mixture, self.published = hypothesis, limit, mixture, published
        abundance, zero = (design.basis(names, depth=not published) for names in covariates[1:])
        self.model = TobitModel(abundance, zero if mixture else None, published)
        c = self.calibration = Calibration(design, design.basis(covariates[0], depth=not published))
        self.kind = part.BINARY if design.binary else part.CONTINUOUS
        self.outcome = (design.x == design.x.max()).astype(float) if design.binary else c.x
        self.outcome_scale = 1.0 if design.binary else c.scale

    def fit(self, values: Floats) -> tuple[LogAbundance, TobitFit, TobitFit]:
        """The data, the null fit and the joint fit."""
        c, data = self.calibration, LogAbundance(self.calibration.design, values, self.limit)
        null, own = self.model.fit_abundance(data), no_rows(values)
        if c.design.repeated and not self.published:
            own = (c.control(null.latent, null.present) * null.present)[:, None]
        return data, null, self.model.fit_joint(data, null, self.outcome, self.kind, c.basis, own)

    def describe(self, values: Floats) -> tuple[float, float, int, Floats]:
        """One taxon's log-likelihood, σ and steps, and per sample P(absent), E[t], the limit and the mean."""
        data, _, fit = self.fit(values)
        scale, used = data.scale[0], np.flatnonzero(fit.parts == part.MEAN)
        loglik = fit.loglik[0] - data.count[0] * np.log(scale) - values.shape[1] * np.log(self.outcome_scale)
        latent, mean = data.centre + scale * np.array([fit.latent[0], fit.theta[0, used] @ fit.rows[used]])
        limit = np.log(data.floor / self.calibration.design.size).ravel()
        sigma = scale * np.exp(fit.coefficient(part.LOG_SD)[0])
        return (
            float(loglik),
            float(sigma),
            int(abs(fit.steps[0])),
            np.array([1 - fit.present[0], latent, limit, mean]),
        )

    def __call__(self, values: Floats) -> Columns:
        data, null, joint = self.fit(values)
        coefficients = [(part.SLOPE, self.outcome_scale / data.scale)]
        if self.mixture:  # presence is compared, at the mean log abundance, with absence
            coefficients.append((part.SHIFT, np.where(data.seen.all(axis=1), np.nan, -self.outcome_scale)))
        effect = np.array([joint.coefficient(k) * unit for k, unit in coefficients])
        influence = np.array(
            [joint.influence(k, self.calibration.starts) * u[:, None] for k, u in coefficients]
        )
        se = np.sqrt(np.einsum("ktg,ktg->kt", influence, influence))
        z = effect / se if self.published else self._score_tests(data, null) + 0 * effect
        z[0, data.count < _FEWEST_POSITIVE] = np.nan
        names = ["abundance", "presence"][: len(z)]
        components = {name: Estimate(z[k], effect[k], se[k]) for k, name in enumerate(names)}
        if self.hypothesis == "joint" and self.mixture:
            overlap = np.einsum("tg,tg->t", *influence) / se.prod(axis=0) if self.published else 0.0
            both = chdtrc(2, (z[0] ** 2 - 2 * overlap * z[0] * z[1] + z[1] ** 2) / (1 - overlap**2))
            pvalue = np.where(np.isnan(both), np.fmin(*(c.pvalue for c in components.values())), both)
        else:
            pvalue = components["presence" if self.hypothesis == "presence" else "abundance"].pvalue
        if self.hypothesis == "abundance" and self.mixture and not self.published:
            # Seen under one label only: absence elsewhere cannot be told from abundance below the limit.
            one_sided = np.isnan(z[0]) & (data.count >= _FEWEST_POSITIVE)
            pvalue = np.where(one_sided, np.minimum(2 * components["presence"].pvalue, 1.0), pvalue)
        main = components["presence" if self.hypothesis == "presence" else "abundance"]
        return tabulate(np.maximum(pvalue, SMALLEST), main, components, joint.steps > 0)

    def _score_tests(self, data: LogAbundance, null: TobitFit) -> Floats:
        """Normal deviates for the slope on abundance and, in a mixture, for presence."""
        c, present = self.calibration, null.present
        # Zeros say little of the slope, and their many small scores of one sign mislead sign flips.
        if self.mixture and c.within:
            present = data.seen
        residual = c.residualise(null.latent, present)[0]
        if not self.mixture:
            return c.weigh(present)(residual[:, None]).z.T
        absent, squares = c.residualise(1 - present, present)  # set aside what a free a2 would explain
        share = np.nan_to_num(np.einsum("ti,ti,ti->t", residual, absent, present) / squares)
        slope = (residual - share[:, None] * absent) * present
        abundance = c.weigh(present)(slope[:, None], given=present).z
        abundance[np.isnan(c.weigh(data.seen).information)] = np.nan
        shift = -null.scores[:, part.ABSENCE, None]
        presence = c.weigh(np.ones_like(slope))(shift)
        return np.hstack([abundance, presence.z]).T
