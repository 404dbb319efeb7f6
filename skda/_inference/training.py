"""The training taxa from which a taxon's component weights are learnt. See docs/methods/omnibus.md.

Weights must be nearly independent of the taxon's own z-scores, or its p-value is too small. So a taxon is
left out of its own training set, with the taxa that are highly correlated with it, and what all taxa share
by chance is taken out of their z-scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from skda._arrays import Floats
from skda._design.basis import normalize
from skda._design.design import fixed_uniform

#: Scores of more samples are randomly projected to this many numbers, which keep their correlations.
_PROFILE_SIZE = 64
#: A larger table learns from a sample of its taxa, so that time grows in proportion to their number.
_MOST_TRAINING_TAXA = 1000
#: Two taxa begin to count as duplicates at the first correlation, and are wholly so at the second.
_DISTINCT, _SAME = 0.5, 0.7
#: A correlation counts at this many standard errors under its estimate.
_MARGIN = 2
#: About the z-score of a false discovery.
_FALSE_DISCOVERY_Z = 3.0
#: A principal component's z-score may be chance up to the first value, and is taken for a real change from
#: the second.
_BY_CHANCE, _BEYOND_CHANCE = 2.5, 3.5
_BLOCK_TAXA = 100
_BANDWIDTH = 0.2


@dataclass(frozen=True)
class Profiles:
    """What is compared between taxa, with a row for each."""

    #: Of length 1, so that the product of two is the correlation of the taxa's scores.
    profile: Floats
    prevalence: Floats

    @cached_property
    def training(self) -> "TrainingTaxa":
        return TrainingTaxa(self)


def _profiles(scores: Floats, prevalence: Floats) -> Profiles:
    # The offset gives a row of zeros a direction, so that it is still a duplicate of itself.
    return Profiles(normalize(scores + 1e-150, tolerance=0.0), prevalence)


def profiles_of(scores: Floats, prevalence: Floats) -> Profiles:
    """`scores` (taxa × samples) are residualized on the covariates."""
    n = scores.shape[1]
    if n > _PROFILE_SIZE:
        signs = np.sign(fixed_uniform(np.arange(n)) - 0.5)
        edges = np.arange(_PROFILE_SIZE) * n // _PROFILE_SIZE
        scores = np.add.reduceat(scores * signs, edges, axis=1)
    return _profiles(scores, prevalence)


def joint_profiles(cohorts: Sequence[Profiles]) -> Profiles:
    """Of the same taxa in several cohorts, with NaN where one was not tested."""
    profile = np.nan_to_num(np.hstack([profiles.profile for profiles in cohorts]))
    prevalence = np.nan_to_num([profiles.prevalence for profiles in cohorts]).mean(axis=0)
    return _profiles(profile, prevalence)


def prevalence_classes(prevalence: Floats) -> Floats:
    """A few numbers per taxon. The product of two taxa's is a normal kernel of their ranks' distance."""
    place = (rankdata(prevalence.round(12)) - 0.5) / len(prevalence)
    bumps = np.exp(-(((place[:, None] - np.arange(-1, 7) * _BANDWIDTH) / _BANDWIDTH) ** 2))
    return normalize(bumps)


def _duplicates(profile: Floats, of: Floats) -> sparse.csr_array:
    """From 0 to 1: how far each row of `profile` is a near-duplicate of each row of `of`."""
    margin = _MARGIN / math.sqrt(max(profile.shape[1] - 3, 1))
    least = math.tanh(math.atanh(_DISTINCT) + margin)
    most = math.tanh(math.atanh(_SAME) + margin)
    cells = []
    correlations = []
    for start in range(0, len(profile), _BLOCK_TAXA):
        block = (profile[start : start + _BLOCK_TAXA] @ of.T).ravel()
        close = np.flatnonzero(np.abs(block, out=block) > least)
        cells.append(start * len(of) + close)
        correlations.append(block[close])
    share = np.minimum((np.concatenate(correlations) - least) / (most - least), 1.0)
    return sparse.csr_array((share, np.divmod(np.concatenate(cells), len(of))), (len(profile), len(of)))


def _principal_components(profile: Floats, votes: Floats) -> tuple[Floats, Floats]:
    """The loadings on the principal components that stand out from noise, and each one's typical loading.

    Noise reaches the Marchenko-Pastur edge.
    """
    weighted = profile * np.sqrt(votes / votes.sum())[:, None]
    edge = (profile.shape[1] ** -0.5 + votes.sum() ** -0.5) ** 2
    # Both products have the same positive eigenvalues. Many cohorts make profiles longer than taxa are many.
    is_wide = profile.shape[1] > len(profile)
    share, axes = np.linalg.eigh(weighted @ weighted.T if is_wide else weighted.T @ weighted)
    share, axes = share[share > edge], axes[:, share > edge]
    if is_wide:
        axes = weighted.T @ axes / np.sqrt(share)
    return profile @ axes, np.sqrt(share - edge)


class TrainingTaxa:
    """The taxa that weights are learnt from. Near-duplicates share one vote, and do not train one another.

    They are chosen without the tested variable, so one set serves any number of variables.
    """

    def __init__(self, profiles: Profiles) -> None:
        profile = profiles.profile
        size = len(profile)
        #: Their positions in the table.
        self.taxa = np.arange(size)
        if size > _MOST_TRAINING_TAXA:
            key = (profile * fixed_uniform(np.arange(profile.shape[1]), seed=1)).sum(axis=1)
            self.taxa = np.argsort(key)[np.arange(_MOST_TRAINING_TAXA) * size // _MOST_TRAINING_TAXA]
        self._duplicates = _duplicates(profile, profile[self.taxa])
        self.votes: Floats = 1 / self._duplicates.sum(axis=1)[self.taxa]
        self._loadings, self._typical_loading = _principal_components(profile[self.taxa], self.votes)
        self._classes = prevalence_classes(profiles.prevalence)
        self._similar_duplicates = self._duplicates.copy()
        rows = np.arange(size).repeat(np.diff(self._duplicates.indptr))
        columns = self.taxa[self._duplicates.indices]
        self._similar_duplicates.data *= sum(weights[rows] * weights[columns] for weights in self._classes.T)

    def adjusted_z(self, z: Floats) -> Floats:
        """The training taxa's z-scores, from those of all taxa (taxa × components × variables).

        When a null taxon has a large z-score by chance, so do the principal components that it loads on,
        and through them the other taxa. That much is taken out of each principal component, unless one of
        them is associated with the variable beyond chance.
        """
        z = z[self.taxa]
        if not len(self._typical_loading):
            return z
        weighted = self._loadings.T * self.votes
        weighted /= (weighted * self._loadings.T).sum(axis=1, keepdims=True)
        of_axes = np.tensordot(weighted.astype(z.dtype), np.where(np.isnan(z), 0.0, z), 1)
        most = _FALSE_DISCOVERY_Z * self._typical_loading[:, None, None]
        largest = np.abs(of_axes).max(axis=(0, 1))
        by_chance = np.interp(largest, [_BY_CHANCE, _BEYOND_CHANCE], [1, 0])
        shared = np.clip(of_axes, -most, most) * by_chance
        return z - np.tensordot(self._loadings.astype(z.dtype), shared.astype(z.dtype), 1)

    def sum_over_others(self, counts: Floats) -> Floats:
        """For each taxon, the sum of `counts` (training taxa × any), without its own near-duplicates."""
        return np.maximum(counts.sum(axis=0) - self._duplicates.astype(counts.dtype, copy=False) @ counts, 0)

    def sum_over_similar(self, counts: Floats) -> Floats:
        """The same, where a training taxon counts for less the more its prevalence differs."""
        classes = self._classes.astype(counts.dtype)
        totals = classes @ (classes[self.taxa].T @ counts)
        return np.maximum(totals - self._similar_duplicates.astype(counts.dtype, copy=False) @ counts, 0)
