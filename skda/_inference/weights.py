"""Learning from a table which components find its changes, and in which direction."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from skda._arrays import Bools, Floats
from skda._inference.teachers import Teachers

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


def _changed_by(z: Floats, prior: Floats, votes: Floats) -> Floats:
    """Each taxon's votes times the chance that it is changed, with a column per component and direction.

    Fitted by EM to a mixture in which a taxon is null, or has one deviate with a one-sided shift.
    """
    known = np.repeat(~np.isnan(z), 2, axis=1) * 1.0
    sided = (np.nan_to_num(z)[:, :, None] * _SIDES).reshape(len(z), -1)
    shrunk = sided * _SIGNAL_SD / np.hypot(1, _SIGNAL_SD)
    log_ratio = np.log(2 / np.hypot(1, _SIGNAL_SD)) + shrunk**2 / 2 + log_ndtr(shrunk)
    top = log_ratio.max(axis=1)
    ratio = np.exp(log_ratio - top[:, None]) * known
    null = np.exp(-top)
    counts = pseudocounts = np.repeat(PRIOR_TAXA * prior / 2, 2)
    share = 0.1
    for _ in range(_STEPS):
        weights = counts
        scale = votes * share / (share * (ratio @ weights) + (1 - share) * null * (known @ weights) + 1e-300)
        changed = weights * (scale @ ratio)
        counts = pseudocounts + changed
        share = changed.sum() / (votes.sum() + 1)
    return scale[:, None] * ratio * weights


def learn_weights(z: Floats, prior: Floats, signed: Bools, teachers: Teachers) -> Weights:
    """Each taxon's weights: the prior's, moved by the other taxa's deviates `z`, and then by like taxa's.

    The `signed` components, which rise with abundance, learn their direction together.
    """
    weight = prior / prior.sum()
    rising: Floats | float = 0.5
    changed = _changed_by(z[teachers.taxa], weight, teachers.votes)
    for counts in (teachers.among_all(changed), teachers.among_like(changed)):
        rises = counts[:, 0::2]
        changes = rises + counts[:, 1::2]
        weight = (changes + PRIOR_TAXA * weight) / (changes.sum(axis=1, keepdims=True) + PRIOR_TAXA)
        rising = (_shared(rises, signed) + PRIOR_TAXA * rising) / (_shared(changes, signed) + PRIOR_TAXA)
    return Weights(weight, rising)


def _shared(counts: Floats, signed: Bools) -> Floats:
    return np.where(signed, counts[:, signed].sum(axis=1, keepdims=True), counts)
