"""The null model of a variable that changes within subjects: their contributions' signs are random."""

import math

from skda._arrays import Floats
from skda._design.design import Design
from skda._inference.null_model import NullModel, Scored, Scores, by_saddlepoint
from skda._kernels.flip import flip


class Signs(NullModel):
    def __init__(self, design: Design, basis: Floats) -> None:
        super().__init__(design, basis)
        self.log_labellings = self.units.count * math.log(2)

    def describe(self) -> str:
        return by_saddlepoint("sign flips of each subject's contribution")

    def refer(self, scores: Scores, own: Floats, covariance: bool) -> Scored:
        h = self.regressor.instrument(scores.weights, own)
        z, matrices = flip(scores.values, h.weights, h.values, h.leverage, self.units.starts)
        return Scored(z, matrices if covariance else None)
