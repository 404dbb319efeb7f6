"""The second part of Section 2.1, Equation 1, on log abundance: Q(τ | Y > 0) = β(τ)X + Zα(τ)."""

from dataclasses import replace

from skda._arrays import Bools, Floats
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._inference.intervals import Estimate, estimated
from skda._inference.null_model import Scores
from skda._inference.regressor import Regressor
from skda._kernels.quantile import fit_quantiles

_LEAST_RESIDUAL_DF = 3


def component_name(level: float) -> str:
    return f"quantile_{level:g}"


MEDIAN = component_name(0.5)


def enough_present(basis: Floats, taxa: Taxa) -> Bools:
    """Whether there are enough positive samples to say anything, whatever their x."""
    return taxa.n_detected >= len(basis) + taxa.taxon_covariates.shape[1] + _LEAST_RESIDUAL_DF


def above_zero(logs: Floats, detected: Floats) -> Floats:
    """Moved above 0 where the taxon is present, since the kernel skips zeros."""
    positive = logs + (1 - logs.min(axis=1, keepdims=True))
    positive *= detected
    return positive


def quantile_scores(
    basis: Floats, taxa: Taxa, levels: Floats, noise: Floats, residuals: Floats | None = None
) -> Scores:
    """The rank scores ψ of Section 2.2 at the sorted `levels`, from the fits without the variable.

    `noise` breaks ties. Where an approximate fit will do, pass the `residuals` of least squares, and only the
    intercepts are fitted.
    """
    if residuals is None:
        logs, covariates, taxon_covariates = taxa.present_logs, basis, taxa.taxon_covariates
    else:
        logs, covariates, taxon_covariates = residuals, basis[:1], no_taxon_covariates(residuals)
    psi, _, _ = fit_quantiles(
        above_zero(logs, taxa.detected), covariates, taxon_covariates, levels, noise, True
    )
    psi[~enough_present(basis, taxa)] = 0.0
    return Scores(tuple(map(component_name, levels)), psi, taxa.detected, where_present=True)


def estimate_quantiles(regressor: Regressor, taxa: Taxa, levels: Floats, z: Floats) -> dict[str, Estimate]:
    """β(τ), the log ratio at each of the sorted `levels`, with its test in that column of `z`.

    As in the paper, every positive sample counts alike, and only the standard error allows for subjects. A
    covariate that weighs subjects would follow their number of positive visits, and so their abundance, and
    make the quantile far noisier than that error says.
    """
    multiplier = regressor.multiplier(taxa.detected, taxa.taxon_covariates, correlation=0.0)
    tested_terms = regressor.tested_rows(replace(multiplier, control=None), taxa.taxon_covariates)
    logs = above_zero(taxa.present_logs, taxa.detected)
    psi, beta, sparsity = fit_quantiles(
        logs, regressor.basis, tested_terms, levels, regressor.design.noise, True
    )
    estimates = {}
    for k, level in enumerate(levels):
        se = regressor.standard_error(multiplier, psi[:, k]) * sparsity[:, k]
        estimates[component_name(level)] = estimated(z[:, k], beta[:, k] / regressor.scale, se)
    return estimates
