"""The residual permutation test of a time to event. See docs/methods/survival.md.

The martingale residuals of a Cox model of the covariates are permuted among clusters. Each is scaled by the
SD that its own follow-up gives it.
"""

import numpy as np

from skda._arrays import Floats
from skda._design.cox import RiskSets
from skda._design.design import Design
from skda._design.model.facts import NullKind
from skda._design.variables.survival import Survival
from skda._inference.continuous import LEAST_SPREAD, ResidualPermutation

#: It bounds the weights, so that their running totals stay exact enough.
_MOST_HAZARD = 10.0


class MartingalePermutation(ResidualPermutation):
    """The design's `x` holds martingale residuals of the `outcome`."""

    kind = NullKind.MARTINGALE_PERMUTATION

    def __init__(self, design: Design, basis: Floats, outcome: Survival) -> None:
        self.outcome = outcome
        super().__init__(design, basis)

    def fit_spread(self) -> Floats:
        """A cluster's observed and expected events both estimate its residual's variance without bias.

        This is the mix of the two that is uncorrelated with the residuals.
        """
        expected = self.clusters.first(self.outcome.events) - self.x
        share = np.clip(-(expected @ self.x) / (self.x @ self.x), 0, 1)
        return _as_spread(expected + share * self.x)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """`spread` is near 0 for some large residuals, so whole resamples need one that is smoother."""
        spread = _as_spread(self._probability_of_event())
        keys = rng.random((count, self.clusters.count))
        return self._assign_by_rank(self.residuals / spread, keys) * spread

    def _probability_of_event(self) -> Floats:
        """During the follow-up that was planned. It is the residual's variance.

        An event hides when follow-up would have ended, so that is taken from those who were censored later.
        Each of them stands for as many as the inverse of its probability of surviving so long.
        """
        outcome = self.outcome
        assert outcome.predictor is not None
        times, events, predictor = map(
            self.clusters.first, (outcome.times, outcome.events, outcome.predictor)
        )
        risk = np.exp(predictor)
        hazard = events - self.x
        weights = ~events * np.exp(np.minimum(hazard, _MOST_HAZARD))
        risk_sets = RiskSets(times, events, self.strata)
        later, baseline = risk_sets.sums_at_risk(np.array([weights, weights * hazard / risk]))
        planned = np.where(later > 0.5, risk * baseline / np.maximum(later, 0.5), np.inf)
        return -np.expm1(-np.where(events, planned, hazard))


def _as_spread(variance: Floats) -> Floats:
    return np.sqrt(np.maximum(variance / variance.mean(), LEAST_SPREAD**2))
