"""Size factors from reference taxa: those whose change with the variable is nearest the modal one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.depth import plan_depth
from skda._design.design import Design
from skda._design.taxa import Taxa, no_taxon_covariates, smallest_positive
from skda._inference.regressor import Regressor
from skda._methods.tobit.model import LogAbundance, location_score
from skda._spelling import option

FEWEST_CANDIDATES = 5
_ROUNDS = 3


@dataclass(frozen=True)
class Reference:
    chosen: Bools
    size_factor: Floats
    #: As `Scale.size_factor_error`.
    error: float


def _log_ratio(design: Design, reads: Floats, size_factor: Floats) -> tuple[Floats, Floats]:
    """One-step Tobit estimates and standard errors, per unit length of x, after any subsampling."""
    plan = plan_depth(replace(design, scale=replace(design.scale, size_factor=size_factor)))
    regressor = Regressor(plan.design, plan.design.basis())
    data = LogAbundance(Taxa(plan.apply(reads), plan.design.scale.size_factor, no_taxon_covariates(reads)))
    score = location_score(regressor.basis, data, design.variable_is_permuted)
    multiplier = regressor.multiplier(None, data.taxon_covariates)
    unit = data.scale / score.var(axis=1) / multiplier.information * np.sqrt(len(size_factor))
    effect = np.einsum("ti,ti->t", score, multiplier.values)
    return effect * unit, regressor.score_sd(multiplier, score) * unit


def _mode(effects: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Per column, the mode of a kernel density in which each taxon has its own error, and its variance."""
    width = np.sqrt(errors**2 + np.median(errors, axis=0) ** 2)
    kernel = np.exp(-0.5 * ((effects[:, None] - effects) / width) ** 2) / width
    mode = np.take_along_axis(effects, kernel.sum(axis=1).argmax(axis=0)[None], axis=0)[0]
    for _ in range(20):  # mean shift
        weight = np.exp(-0.5 * ((effects - mode) / width) ** 2) / width**3
        mode = (weight * effects).sum(axis=0) / weight.sum(axis=0)
    # The sandwich of that estimating equation, with the slope that unchanged taxa would give it.
    slope = (weight * width**2 / (width**2 + errors**2)).sum(axis=0)
    return mode, ((weight * (effects - mode)) ** 2).sum(axis=0) / slope**2


def find_reference(designs: Sequence[Design], reads: Floats) -> Reference:
    """Choose the half of the taxa whose change is nearest the commonest one, and pool their abundance."""
    size_factor = designs[0].scale.size_factor
    mean_abundance = (reads / size_factor).mean(axis=1)
    with np.errstate(all="ignore"):
        for _ in range(_ROUNDS):
            effects, errors = np.stack([_log_ratio(design, reads, size_factor) for design in designs], axis=2)
            known = np.isfinite(effects + errors).all(axis=1)
            if known.sum() < FEWEST_CANDIDATES:
                raise ValueError(
                    f"{option('normalization', 'reference')} needs at least {FEWEST_CANDIDATES} testable "
                    f"taxa, most of them unchanged; there are {known.sum()}."
                )
            mode, variance = _mode(effects[known], errors[known])
            distance = np.abs((effects - mode) / errors).max(axis=1)
            chosen = distance <= np.median(distance[known])
            # Dominant taxa count for no more than a common one, lest one of them be the reference.
            weights = np.minimum(1, np.quantile(mean_abundance[chosen], 0.8) / mean_abundance[chosen])
            size_factor = weights @ reads[chosen]
            size_factor = np.maximum(size_factor, 0.5 * smallest_positive(size_factor))
    return Reference(chosen, size_factor, float(variance.max()))
