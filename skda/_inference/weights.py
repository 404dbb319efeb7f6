"""Learning from a table which components find its changes, and in which direction."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from skda._arrays import Bools, Floats

#: The prior weights count for this many changed taxa.
PRIOR_TAXA = 6
# A changed taxon's deviate has a mean that is half-normal with this SD.
_SIGNAL_SD = 4.0
_STEPS = 20
_SIDES = np.array([1.0, -1.0])


@dataclass(frozen=True)
class Weights:
    """Per taxon and component, or for all taxa: its weight, and the share of its level spent on a rise."""

    weight: Floats
    rising: Floats | float = 0.5

    def pvalues(self, z: Floats) -> Floats:
        """Two-sided p-values with unequal tails."""
        return np.minimum(ndtr(-z) / self.rising, ndtr(z) / (1 - self.rising))


def _changed_by(z: Floats, prior: Floats) -> Floats:
    """The chance that each taxon is changed, in the way of each component and direction.

    Fitted by EM to a mixture in which a taxon is null, or has one deviate with a one-sided shift.
    """
    known = np.repeat(~np.isnan(z), 2, axis=1) * 1.0
    shrunk = (
        (np.nan_to_num(z)[:, :, None] * _SIDES).reshape(len(z), -1) * _SIGNAL_SD / np.hypot(1, _SIGNAL_SD)
    )
    log_ratio = np.log(2 / np.hypot(1, _SIGNAL_SD)) + shrunk**2 / 2 + log_ndtr(shrunk)
    top = log_ratio.max(axis=1)
    ratio, null = np.exp(log_ratio - top[:, None]) * known, np.exp(-top)
    counts = pseudocounts = np.repeat(PRIOR_TAXA * prior / 2, 2)
    share = 0.1
    for _ in range(_STEPS):
        weights = counts
        scale = share / (share * (ratio @ weights) + (1 - share) * null * (known @ weights) + 1e-300)
        changed = weights * (scale @ ratio)
        counts, share = pseudocounts + changed, changed.sum() / (len(z) + 1)
    return (scale[:, None] * ratio * weights).reshape(*z.shape, 2)


def learn_weights(z: Floats, prior: Floats, signed: Bools) -> Weights:
    """Each taxon's weights: the prior's, plus what the other taxa's deviates `z` show.

    The `signed` components, which rise with abundance, learn their direction together.
    """
    prior = prior / prior.sum()
    if len(z) == 1:
        return Weights(prior[None], np.full(z.shape, 0.5))
    changed = _changed_by(z, prior)
    others = np.maximum(changed.sum(axis=0) - changed, 0)
    sides = np.where(signed[:, None], others[:, signed].sum(axis=1, keepdims=True), others) + PRIOR_TAXA / 2
    return Weights(PRIOR_TAXA * prior + others.sum(axis=2), sides[..., 0] / sides.sum(axis=2))
