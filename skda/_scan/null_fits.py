"""The omnibus test's null fits of a whole table, and the p-values of a block of variables against them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.depth import DepthPlan
from skda._design.design import Design
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._design.variables.normal_scores import normal_scores
from skda._inference.combine import SMALLEST, truncated_cauchy, z_score
from skda._inference.continuous import ResidualPermutation
from skda._inference.label import LabelPermutation
from skda._inference.null_model import NullModel, Scores
from skda._inference.screen import Screen
from skda._inference.sign_flip import SignFlip
from skda._inference.training import Profiles, TrainingTaxa
from skda._inference.weights import Weights, learn_weights
from skda._methods.omnibus.method import PRIOR, Omnibus
from skda._methods.omnibus.spread import SPREAD
from skda._route.retry import _reraise_if_fatal as reraise_if_fatal
from skda._route.run import default_chunk_size
from skda._scan.survey import Kind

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
    training: TrainingTaxa
    #: The components to combine and their weights, which are only a prior if `learnt`.
    weights: Mapping[str, float]
    learnt: bool


def fit_nulls(
    plan: DepthPlan, values: Floats, within: bool, weights: Mapping[str, float] | None
) -> NullFits | None:
    """`values` are taxa × all of the input's samples. None if no taxon can be fitted."""
    design = plan.design
    if not within:  # rough fits then do, as they would in a single test
        design = design.with_values(design.clusters.first(design.x).repeat(design.clusters.visits))
    method = Omnibus(design, weights or PRIOR)
    reads = plan.apply(values.take(design.rows, axis=1) * design.scale.to_reads)
    taxa = Taxa(reads, design.scale.size_factor, no_taxon_covariates(reads))
    found = np.flatnonzero(reads.any(axis=1))
    if not len(found):
        return None
    size = default_chunk_size(reads.shape[1], len(found))
    chunks = np.split(found, np.arange(size, len(found), size))
    fitted = [piece for chunk in chunks for piece in _fit(method, taxa, chunk)]
    if not fitted:
        return None
    places, scores, of_chunks = zip(*fitted, strict=True)
    used = {name: weight for name, weight in (weights or PRIOR).items() if weight > 0}
    profiles = np.vstack([each.profile for each in of_chunks])
    prevalence = np.concatenate([each.prevalence for each in of_chunks])
    return NullFits(
        design,
        np.concatenate(places),
        taxa.detected[np.concatenate(places)].astype(np.float32),
        [_joined(pieces) for pieces in zip(*scores, strict=True) if used.keys() & pieces[0].names],
        TrainingTaxa(Profiles(profiles, prevalence)),
        used,
        learnt=weights is None,
    )


def _fit(method: Omnibus, taxa: Taxa, places: Ints) -> Iterator[tuple[Ints, list[Scores], Profiles]]:
    """After an error, taxa are tried one at a time, so that only those that raise it are lost."""
    try:
        fit = method.fit_null(taxa.select(places))
    except Exception as error:
        reraise_if_fatal(error)
        if len(places) > 1:
            for place in places:
                yield from _fit(method, taxa, np.array([place]))
    else:
        yield places, fit.scores, fit.profiles


def _joined(pieces: tuple[Any, ...]) -> Scores:
    weights = None if pieces[0].weights is None else np.vstack([piece.weights for piece in pieces])
    return replace(pieces[0], values=np.concatenate([piece.values for piece in pieces]), weights=weights)


def null_models(design: Design, values: Floats, kind: Kind) -> list[tuple[Ints, NullModel]]:
    """For variables of one kind: each null model, with the positions of the variables that it redraws."""
    basis = design.basis()
    x = normal_scores(values)
    everyone = np.arange(len(values))
    if kind is Kind.WITHIN:
        return [(everyone, SignFlip(design, basis, x))]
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
    for chosen, null in null_models(fits.design, values, kind):
        z_scores = _z_scores(fits, screens, null)
        for start in range(0, len(chosen), step):
            part = slice(start, start + step)
            z = np.empty((len(fits.taxa), len(fits.weights), len(chosen[part])))
            for k, name in enumerate(fits.weights):
                z[:, k] = z_scores[name][part].T
            pvalues[chosen[part]] = _combine(fits, z, null.is_permutation).T
            signs[chosen[part]] = signs_of(z, fits.weights).T
    return pvalues, signs * z_score(pvalues)


def _z_scores(fits: NullFits, screens: list[Screen], null: NullModel) -> dict[str, Floats]:
    """Each component's, variables × taxa."""
    x = null.variables
    known = ~np.isnan(x)
    # Among normal scores, a value that most samples share is the one nearest 0.
    usual = np.take_along_axis(x, np.fmin(np.abs(x), np.inf).argmin(axis=1, keepdims=True), axis=1)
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


def _never_together(marked: Bools, detected: np.ndarray, share: float) -> tuple[Ints, Ints]:
    """The pairs whose variable marks under a `share` of the samples, and none that has the taxon."""
    sparse = np.flatnonzero(marked.sum(axis=1) < share * marked.shape[1])
    rows, taxa = np.nonzero(marked[sparse].astype(detected.dtype) @ detected.T == 0)
    return sparse[rows], taxa


def _combine(fits: NullFits, z: Floats, learn_direction: bool) -> Floats:
    """`z` is taxa × components × variables."""
    prior = np.array(list(fits.weights.values()), float)
    weights = Weights(prior[:, None])
    if fits.learnt:
        weights = learn_weights(z, prior, np.array(list(fits.weights)) != SPREAD, fits.training)
        if not learn_direction:
            weights = Weights(weights.weight)
    pvalues = np.maximum(weights.pvalues(z), SMALLEST)
    return np.maximum(truncated_cauchy(pvalues, weights.weight), SMALLEST)


def signs_of(z: Floats, weights: Mapping[str, float]) -> Floats:
    """1 where the components that rise with abundance mostly point up, along the second axis, or else -1."""
    signed = np.array(
        [0.0 if name == SPREAD and len(weights) > 1 else weight for name, weight in weights.items()]
    )
    pull = z * np.abs(z)
    pull[np.isnan(pull)] = 0.0
    return np.where(np.einsum("tk...,k->t...", pull, signed) < 0, -1.0, 1.0)
