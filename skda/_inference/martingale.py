"""The residual permutation test of a time to event. See docs/methods/survival.md.

The martingale residuals of a Cox model of the covariates are permuted among clusters. Each is scaled by the
SD that its own follow-up gives it.
"""

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.model.facts import NullKind
from skda._inference.continuous import LEAST_SPREAD, ResidualPermutation


class MartingalePermutation(ResidualPermutation):
    """The design's `x` holds martingale residuals, and `events` says which samples had the event."""

    kind = NullKind.MARTINGALE_PERMUTATION

    def __init__(self, design: Design, basis: Floats, events: Bools) -> None:
        self.events = design.clusters.first(events)
        super().__init__(design, basis)

    def fit_spread(self) -> Floats:
        """A cluster's observed and expected events both estimate its residual's variance without bias.

        This is the mix of the two that is uncorrelated with the residuals, and so tells nothing of them.
        """
        expected = self.events - self.x
        share = np.clip(-(expected @ self.x) / (self.x @ self.x), 0, 1)
        variance = expected + share * self.x
        return np.sqrt(np.maximum(variance / variance.mean(), LEAST_SPREAD**2))

    def _orientation(self) -> int:
        return 1  # the sign of a martingale residual is not the user's choice
