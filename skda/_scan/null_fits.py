"""The omnibus test's null fits of a whole table, and the p-values of a block of variables against them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.depth import DepthPlan
from skda._design.design import Design
from skda._design.variables.normal_scores import normal_scores
from skda._inference.combine import z_score
from skda._inference.continuous import ResidualPermutation
from skda._inference.label import LabelPermutation
from skda._inference.null_model import NullModel, Scores
from skda._inference.screen import Screen
from skda._inference.sign_flip import SignFlip
from skda._inference.training import Profiles, TrainingTaxa
from skda._methods.combined import combine_components
from skda._methods.omnibus.method import PRIOR, Omnibus
from skda._methods.omnibus.spread import SPREAD
from skda._route.chunk import prepare_taxa
from skda._route.retry import retry_singly
from skda._route.run import default_chunk_size
from skda._scan.checks import Kind, as_tested

#: Weights are learnt for so many pairs at a time, which stay in the processor's cache.
_COMBINED_PAIRS = 20_000


@dataclass(frozen=True)
class NullFits:
    design: Design
    #: The positions, among the taxa that were given, of those that have fits.
    taxa: Ints
    #: Taxa × samples: 1 where it is found.
    detected: np.ndarray
    scores: list[Scores]
    #: The components to combine, and their prior weights.
    weights: Mapping[str, float]
    #: The taxa from which weights are learnt, unless they are fixed.
    training: TrainingTaxa | None


def fit_nulls(
    plan: DepthPlan, values: Floats, within: bool, weights: Mapping[str, float] | None
) -> NullFits | None:
    """`values` are taxa × all of the input's samples. None if no taxon can be fitted."""
    design = plan.design
    if not within:
        # A variable that is constant within subjects is permuted, and then needs only approximate fits.
        clusters = design.clusters
        design = design.with_values(clusters.first(design.x).repeat(clusters.visits))
    method = Omnibus(design, weights or PRIOR)
    reads = values.take(design.rows, axis=1) * design.scale.to_reads
    taxa = prepare_taxa(plan, reads, design.scale.size_factor)
    present = np.flatnonzero(taxa.reads.any(axis=1))
    if not len(present):
        return None

    def fit(positions: Ints) -> tuple[list[Scores], Profiles]:
        null_fit = method.fit_null(taxa.select(positions))
        return null_fit.scores, null_fit.profiles

    size = default_chunk_size(reads.shape[1], len(present))
    pieces = []
    for start in range(0, len(present), size):
        results, _ = retry_singly(fit, present[start : start + size])
        pieces += [(positions, scores, profiles) for positions, (scores, profiles) in results]
    if not pieces:
        return None
    positions, scores, profiles = zip(*pieces, strict=True)
    fitted = np.concatenate(positions)
    used = positive_weights(weights)
    used_scores = [_joined(chunks) for chunks in zip(*scores, strict=True) if used.keys() & chunks[0].names]
    training = None
    if weights is None:
        prevalence = np.concatenate([each.prevalence for each in profiles])
        training = TrainingTaxa(Profiles(np.vstack([each.profile for each in profiles]), prevalence))
    return NullFits(design, fitted, taxa.detected[fitted].astype(np.float32), used_scores, used, training)


def positive_weights(weights: Mapping[str, float] | None) -> dict[str, float]:
    return {name: weight for name, weight in (weights or PRIOR).items() if weight > 0}


def _joined(pieces: tuple[Any, ...]) -> Scores:
    weights = None if pieces[0].weights is None else np.vstack([piece.weights for piece in pieces])
    return replace(pieces[0], values=np.concatenate([piece.values for piece in pieces]), weights=weights)


def null_models(design: Design, values: Floats, kind: Kind) -> list[tuple[Ints, NullModel]]:
    """For variables of one kind: each null model, with the positions of the variables that it resamples."""
    basis = design.basis()
    everyone = np.arange(len(values))
    if kind is Kind.WITHIN:
        return [(everyone, SignFlip(design, basis, as_tested(design, values)[0]))]
    x = normal_scores(values)
    if kind is Kind.NUMBER:
        return [(everyone, ResidualPermutation(design, basis, x))]
    label = LabelPermutation(design, basis, x)
    separated = label.separated
    if not separated.any():
        return [(everyone, label)]
    parts = ((everyone[~separated], LabelPermutation), (everyone[separated], ResidualPermutation))
    return [(chosen, model(design, basis, x[chosen])) for chosen, model in parts if len(chosen)]


def test_block(fits: NullFits, screens: list[Screen], values: Floats, kind: Kind) -> tuple[Floats, Floats]:
    """The p-values and signed z-scores of variables of one kind: variables × the taxa that have fits."""
    pvalues, signs = np.empty((2, len(values), len(fits.taxa)))
    step = max(1, _COMBINED_PAIRS // len(fits.taxa))
    signed = fits.weights.keys() - {SPREAD}
    for chosen, null in null_models(fits.design, values, kind):
        z_scores = _z_scores(fits, screens, null)
        for start in range(0, len(chosen), step):
            part = slice(start, start + step)
            # The z-scores come from products in single precision, in which weights are learnt faster too.
            z: np.ndarray = np.empty((len(fits.taxa), len(fits.weights), len(chosen[part])), np.float32)
            for k, name in enumerate(fits.weights):
                z[:, k] = z_scores[name][part].T
            combined = combine_components(z, fits.weights, signed, fits.training, null.is_permutation)
            pvalues[chosen[part]] = combined.pvalue.T
            signs[chosen[part]] = signs_of(z, fits.weights).T
    return pvalues, signs * z_score(pvalues)


def _z_scores(fits: NullFits, screens: list[Screen], null: NullModel) -> dict[str, Floats]:
    """Each component's, variables × taxa."""
    x = null.variables
    known = ~np.isnan(x)
    # Among normal scores, a value that most samples share is the one nearest 0.
    distance_from_zero = np.where(known, np.abs(x), np.inf)
    usual = np.take_along_axis(x, distance_from_zero.argmin(axis=1, keepdims=True), axis=1)
    # Pairs in which no sample with the taxon has a value, or none has other than the usual value.
    never_measured = _never_together(known, fits.detected, 1.0)
    never_unusual = _never_together(known & (x != usual), fits.detected, 0.5)
    z_scores: dict[str, Floats] = {}
    for screen in screens:
        z = screen.z_scores(null)
        z[never_measured] = np.nan
        if screen.scores.where_present:
            z[never_unusual] = np.nan
        z_scores.update(zip(screen.scores.names, np.moveaxis(z, 2, 0), strict=True))
    return z_scores


def _never_together(marked: Bools, detected: np.ndarray, fraction: float) -> tuple[Ints, Ints]:
    """The pairs whose variable marks under a `fraction` of the samples, and none that has the taxon."""
    sparse = np.flatnonzero(marked.sum(axis=1) < fraction * marked.shape[1])
    rows, taxa = np.nonzero(marked[sparse].astype(detected.dtype) @ detected.T == 0)
    return sparse[rows], taxa


def signs_of(z: Floats, weights: Mapping[str, float]) -> Floats:
    """1 where the components that rise with abundance mostly point up, along the second axis, or else -1."""
    votes = np.array(list(weights.values()), float)
    if len(weights) > 1:
        votes[[name == SPREAD for name in weights]] = 0.0
    signed_squares = z * np.abs(z)
    signed_squares[np.isnan(signed_squares)] = 0.0
    return np.where(np.einsum("tk...,k->t...", signed_squares, votes) < 0, -1.0, 1.0)
