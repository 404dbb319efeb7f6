"""Empirical Bayes weights for a test's components and for its two tails, learnt from the other taxa."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from skda._arrays import Bools, Floats
from skda._inference.training import TrainingTaxa

#: The prior weights count for this many changed taxa.
PRIOR_TAXA = 6
# A changed taxon's z-score has a mean that is half-normal with this SD.
_SIGNAL_SD = 4.0
_STEPS = 20
# A larger z-score adds no information.
_LARGEST = 30.0
# Beside a taxon's largest likelihood, one of a smaller log ratio counts for nothing, and would underflow.
_LEAST_LOG_RATIO = -40.0


@dataclass(frozen=True)
class Weights:
    """Per taxon and component, or for all taxa: its weight, and the upper tail's share of the level."""

    weight: Floats
    rising: Floats | float = 0.5

    def pvalues(self, z: Floats) -> Floats:
        """Two-sided p-values with unequal tails."""
        tail = ndtr(-np.abs(z, dtype=float))
        level = 0.5 + np.copysign(1.0, z) * (self.rising - 0.5)
        return np.minimum(tail / level, (1 - tail) / (1 - level))


def _likelihoods(z: Floats) -> Floats:
    """Of a rise in each component, of a fall in each, and of no change in each, up to a factor per taxon.

    Both `z` and the result have a matrix for each variable, with a column per taxon.
    """
    known = ~np.isnan(z)
    spread = math.hypot(1, _SIGNAL_SD)
    shrunk = np.clip(np.where(known, z, 0.0), -_LARGEST, _LARGEST) * (_SIGNAL_SD / spread)
    squares = shrunk**2
    largest = squares.max(axis=1, keepdims=True)
    either = np.exp(np.maximum((squares - largest) / 2, _LEAST_LOG_RATIO)) * known / spread
    unchanged = np.exp(np.maximum(-largest / 2, _LEAST_LOG_RATIO)) * known
    # Twice the normal distribution function, less 1, to 4e-4. In a scan, erf would be the slowest step.
    lean = np.tanh(shrunk * (0.7979 + 0.0357 * squares))
    return np.concatenate([either * (1 + lean), either * (1 - lean), unchanged], axis=1)


def _posterior_changes(z: Floats, prior: Floats, votes: Floats) -> Floats:
    """Each taxon's votes times its posterior probability of each change: taxa × changes × variables.

    Fitted by EM to a mixture in which a taxon is null, or has one z-score with a one-sided shift.
    """
    likelihoods = _likelihoods(np.ascontiguousarray(z.T))
    size = len(prior)
    of_changes = likelihoods[:, : 2 * size]
    counts = pseudocounts = np.tile(PRIOR_TAXA * prior / 2, (z.shape[2], 1, 2))
    share = np.full((z.shape[2], 1, 1), 0.1, z.dtype)
    for _ in range(_STEPS):
        weights = share * counts
        null_weights = (1 - share) * (counts[..., :size] + counts[..., size:])
        scale = votes / (np.concatenate([weights, null_weights], axis=2) @ likelihoods + 1e-30)
        changed = weights * (scale @ of_changes.swapaxes(1, 2))
        counts = pseudocounts + changed
        share = changed.sum(axis=2, keepdims=True) / (votes.sum() + 1)
    return np.ascontiguousarray((of_changes * weights.swapaxes(1, 2) * scale).T)


def learn_weights(z: Floats, prior: Floats, signed: Bools, training: TrainingTaxa) -> Weights:
    """Each taxon's weights: the prior's, moved by the other taxa's z-scores `z`, and then by similar taxa's.

    `z` is taxa × components, or has a third axis of variables, each of which learns alone. The
    `signed` components, which rise with abundance, learn their direction together. The arithmetic
    has the precision of `z`.
    """
    block = np.atleast_3d(z)
    weight = (prior / prior.sum()).astype(z.dtype)[:, None]
    rising: Floats = np.array(0.5, z.dtype)
    changed = _posterior_changes(training.adjusted_z(block), weight[:, 0], training.votes.astype(z.dtype))
    changed = changed.reshape(len(training.taxa), -1)
    for sums in (training.sum_over_others(changed), training.sum_over_similar(changed)):
        rises, falls = np.split(sums.reshape(len(z), 2 * len(prior), -1), 2, axis=1)
        changes = rises + falls
        weight = (changes + PRIOR_TAXA * weight) / (changes.sum(axis=1, keepdims=True) + PRIOR_TAXA)
        rising = (_shared(rises, signed) + PRIOR_TAXA * rising) / (_shared(changes, signed) + PRIOR_TAXA)
    return Weights(weight.reshape(z.shape).astype(float), rising.reshape(z.shape).astype(float))


def _shared(counts: Floats, signed: Bools) -> Floats:
    """The counts, with those of the `signed` components pooled."""
    together = np.outer(signed, signed) | np.eye(len(signed), dtype=bool)
    return together.astype(counts.dtype) @ counts
