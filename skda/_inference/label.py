"""The null model of a label: each unit's is redrawn from its logistic regression on the covariates."""

import numpy as np
from scipy.special import logit

from skda._arrays import Floats
from skda._design.curves import LABEL_RIDGE
from skda._design.design import Design
from skda._design.taxa import no_rows
from skda._inference.between import Between
from skda._inference.null_model import by_saddlepoint
from skda._kernels.logistic import PRECISE, ROUGH, fit_logistic
from skda._kernels.relabel import relabel


class Label(Between):
    def __init__(self, design: Design, basis: Floats) -> None:
        super().__init__(design, basis)
        self.label = np.rint((self.x - self.x.min()) / np.ptp(self.x))[None]
        self.coef = np.zeros((1, len(self.rows)))
        self.chance = fit_logistic(
            self.label, self.rows, no_rows(self.label), LABEL_RIDGE, self.coef, PRECISE**3
        )
        self.variance = (self.chance * (1 - self.chance))[0]

    @property
    def separated(self) -> bool:
        """Whether the covariates leave hardly another labelling, though a linear fit leaves a residual."""
        return bool(self.variance.sum() <= 0.25 * self.residuals @ self.residuals / np.ptp(self.x) ** 2)

    def describe(self) -> str:
        return by_saddlepoint(f"relabellings of {self._units_in_words()}, given the covariates")

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Rosén's Pareto sampling, which follows each unit's chance and keeps the groups' sizes."""
        keys = logit(self.chance) + rng.logistic(size=(count, self.units.count))
        return self._dealt(self.x, keys)

    def redraw(self, totals: Floats, own: Floats, covariance: Floats) -> Floats:
        chance, taxa = self.chance, len(totals)
        if own.shape[1]:
            coef = np.tile(np.append(self.coef, np.zeros(own.shape[1])), (taxa, 1))
            chance = fit_logistic(self.label, self.rows, own, LABEL_RIDGE, coef, ROUGH * self.units.count)
        return relabel(
            totals, self.label[0], chance, self.rows, own, np.array([0.0, 1.0]), np.empty(0), covariance
        )
