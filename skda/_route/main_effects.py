"""Removing an interaction's main effects by subsampling; see docs/methods/interactions.md.

Two fold changes that only multiply look like an interaction in ranks or presence, since each pushes
a taxon towards the limit of detection. Once they are removed they no longer do.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Floats
from skda._design.basis import extend_basis, is_binary, residual, span_of
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._design.variables.interaction import Interaction
from skda._inference.combine import SMALLEST, z_score
from skda._kernels.subsample import subsample
from skda._route.findings import Findings, SensitivityTest

MAIN_EFFECTS = "main effects"
#: No sample is subsampled more than twentyfold, so that a taxon that fills a single cell is still found.
_MOST = math.log(20)
#: A main effect is shrunk by this over its squared z-score.
_NOISE = 2.0
#: Keeps a main effect finite where a group lacks the taxon.
_RIDGE = 0.5
_STEPS = 8
#: A z-score that leaves no doubt.
_CERTAIN = 10.0
#: Along a number, reads are subsampled to the taxon's level at this quantile of it, not at its extreme.
_LOWEST = 0.1


def _fold_changes(rows: Floats, relative: Floats) -> Floats:
    """The log fold changes along `rows` that, divided out, leave log(1 + `relative`) free of them."""
    products = (rows[:, None] * rows).reshape(-1, rows.shape[1])
    coef = np.zeros((len(relative), len(rows)))
    for _ in range(_STEPS):
        rest = relative * np.exp(-np.einsum("tj,ji->ti", coef, rows))
        gradient = np.einsum("ti,ji->tj", np.log1p(rest), rows) - _RIDGE * coef
        slopes = np.einsum("ti,ji->tj", rest / (1 + rest), products).reshape(*coef.shape, -1)
        step = np.linalg.solve(slopes + _RIDGE * np.eye(len(rows)), gradient[..., None])[..., 0]
        coef += step / np.maximum(np.linalg.norm(step, axis=1, keepdims=True), 1.0)
    return coef


def _evidence(design: Design, factor: Floats, given: Floats, scores: Floats) -> Floats:
    """The size of the z-score of a factor's main effect, by a score test with a sandwich variance."""
    rows = extend_basis(given, factor)[len(given) :]
    if not len(rows):  # covariates absorb it, and it may well be real
        return np.full(len(scores), _CERTAIN)
    free = scores - np.einsum("tj,ji->ti", np.einsum("ti,ji->tj", scores, given), given) / given.shape[1]
    parts = design.clusters.totals(free[:, None] * rows)
    total = parts.sum(axis=2)
    precision = np.linalg.pinv(np.einsum("tjg,tkg->tjk", parts, parts), hermitian=True)
    return z_score(
        np.maximum(chdtrc(len(rows), np.einsum("tj,tjk,tk->t", total, precision, total)), SMALLEST)
    )


def _subsampled(design: Design, taxa: Taxa, kept: Floats) -> Floats:
    """The reads, had each taxon been `kept` times as abundant, under the same limit of detection."""
    if design.scale.counted:
        totals = design.scale.total
        reads = np.vstack(
            [subsample(row[None], totals, rate) for row, rate in zip(taxa.reads, kept, strict=True)]
        )
    else:
        reads = taxa.reads * kept
    has_zeros = taxa.n_detected < len(design.x)
    return np.where(has_zeros[:, None] & (reads < taxa.least), 0.0, reads)


@np.errstate(all="ignore")
def subsample_main_effects(design: Design, taxa: Taxa) -> tuple[Floats, SensitivityTest]:
    """The reads without main effects, and a sensitivity test that so far holds only their z-scores."""
    n = len(design.x)
    factors = design.variable.factors
    assert isinstance(design.variable, Interaction)
    names = sorted(set(design.adjusted_for()).difference([design.name], design.variable.margins))
    covariates = span_of((row for name in names for row in design.rows_of(name)), n)
    bases = [span_of(design.terms[name], n)[1:] for name in factors]
    relative = taxa.detected * np.exp(taxa.present_logs)
    coef = _fold_changes(np.array([residual(covariates, row) for row in np.vstack(bases)]), relative)
    by_factor = np.split(coef, np.cumsum(list(map(len, bases)))[:-1], axis=1)
    surplus = []
    evidence = []
    for k, name in enumerate(factors):
        given = extend_basis(covariates, np.vstack(bases[:k] + bases[k + 1 :]))
        z = _evidence(design, bases[k], given, np.log1p(relative))
        # Subsampling by an effect that is only noise would make an interaction.
        shrunk = by_factor[k] * np.maximum(1 - _NOISE / z**2, 0)[:, None]
        fitted = np.einsum("tj,ji->ti", shrunk, bases[k])
        lowest = 0.0 if all(map(is_binary, design.terms[name])) else _LOWEST
        surplus.append(np.clip(fitted - np.quantile(fitted, lowest, axis=1)[:, None], 0, _MOST))
        evidence.append(z)
    total = np.sum(surplus, axis=0)
    kept = np.exp(-total * _MOST / np.maximum(total.max(axis=1, keepdims=True), _MOST))
    two_strongest = np.sort(evidence, axis=0)[-2:].T
    untested = np.zeros(len(taxa))
    return _subsampled(design, taxa, kept), SensitivityTest(untested, untested, two_strongest)


def with_subsampled_test(findings: Findings, subsampled: Findings) -> Findings:
    """Fill in the sensitivity test from the concluded findings on the `subsampled` reads. It is two-sided."""
    parts = [
        part.z for part in (subsampled.main, *subsampled.components.values()) if part and part.z is not None
    ]
    size = z_score(np.nan_to_num(subsampled.pvalue, nan=1.0))
    z = np.copysign(size, np.nansum(parts, axis=0))
    test = replace(findings.sensitivity_tests[MAIN_EFFECTS], z=z, primary_z=z)
    sensitivity_tests = {**findings.sensitivity_tests, MAIN_EFFECTS: test}
    return replace(findings, subsampled=None, sensitivity_tests=sensitivity_tests)
