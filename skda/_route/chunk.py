"""A worker's task: one comparison on one chunk of taxa."""

from dataclasses import replace
from typing import Any

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.depth import DepthPlan
from skda._design.taxa import Taxa, as_taxon_covariates, no_taxon_covariates
from skda._route.change import change_tests
from skda._route.comparison import Comparison
from skda._route.findings import ABSENT, CONSTANT, FAILED, TOO_FEW, Findings, gather, untested
from skda._route.main_effects import MAIN_EFFECTS, subsample_main_effects
from skda._route.retry import retry_singly


def test_chunk(comparison: Comparison, values: Floats, measurements: Floats | None) -> Findings:
    """`values` are taxa × all samples of the table.

    `measurements` (taxa × kinds × samples) are each taxon's own covariates, such as its baseline.
    """
    design = comparison.design
    if design.skip_reason is not None:
        return untested(design.skip_reason, len(values))
    reads = values.take(design.rows, axis=1) * design.scale.to_reads
    measured = None if measurements is None else measurements.take(design.rows, axis=2)
    taxa = prepare_taxa(comparison.plan, reads, design.scale.size_factor, measured)

    def test(positions: Ints) -> Findings:
        some = taxa if len(positions) == len(taxa) else taxa.select(positions)
        null_fit = comparison.method.fit_null(some)
        findings = comparison.method.test(some, null_fit, effects=comparison.key is not None)
        if comparison.subsamples_main_effects:
            findings = _with_main_effects_removed(comparison, some, findings)
        if measured is not None:
            abundance = reads[positions] / design.scale.size_factor
            changes = change_tests(comparison.null, abundance, measured[positions])
            findings = replace(findings, sensitivity_tests={**findings.sensitivity_tests, **changes})
        return findings

    # A later status overrides an earlier one.
    untestable: dict[str, Any] = {
        TOO_FEW: ~taxa.reads.any(axis=1),
        CONSTANT: is_constant(reads, design.scale.size_factor),
        ABSENT: ~reads.any(axis=1),
    }
    testable = np.flatnonzero(~np.any(list(untestable.values()), axis=0))
    pieces, errors = retry_singly(test, testable) if len(testable) else ([], {})
    if len(pieces) == 1 and len(pieces[0][0]) == len(taxa):
        return pieces[0][1]
    others = [(where, untested(status, 1)) for status, where in untestable.items()]
    return gather([*pieces, *_failures(errors), *others], len(taxa))


def prepare_taxa(plan: DepthPlan, reads: Floats, size_factor: Floats, measured: Floats | None = None) -> Taxa:
    """Apply the depth plan to `reads` (taxa × the design's samples), whose size factors are given."""
    covariates = no_taxon_covariates(reads) if measured is None else as_taxon_covariates(measured)
    before_subsampling = reads / size_factor if plan.changes_values else None
    return Taxa(plan.apply(reads), plan.design.scale.size_factor, covariates, before_subsampling)


def is_constant(reads: Floats, size_factor: Floats) -> Bools:
    """Whether each taxon has the same reads, or the same relative abundance, in every sample."""
    abundance = reads / size_factor
    same_abundance = abundance.min(axis=1) > abundance.max(axis=1) * (1 - 1e-9)
    return same_abundance | (reads.min(axis=1) == reads.max(axis=1))


def _failures(errors: dict[int, str]) -> list[tuple[Ints, Findings]]:
    if not errors:
        return []
    failed = replace(untested(FAILED, len(errors)), error=np.array(list(errors.values()), object))
    return [(np.array(list(errors)), failed)]


def _with_main_effects_removed(comparison: Comparison, taxa: Taxa, findings: Findings) -> Findings:
    """Test an interaction once more, on reads that were subsampled to remove its main effects."""
    reads, sensitivity_test = subsample_main_effects(comparison.plan.design, taxa)
    method = comparison.method

    def test(positions: Ints) -> Findings:
        some = replace(taxa, reads=reads).select(positions)
        return method.test(some, method.fit_null(some), effects=False)

    is_left = reads.max(axis=1) > 0
    pieces, errors = retry_singly(test, np.flatnonzero(is_left)) if is_left.any() else ([], {})
    subsampled = gather([(~is_left, untested(TOO_FEW, 1)), *pieces, *_failures(errors)], len(taxa))
    return replace(findings, subsampled=subsampled, sensitivity_tests={MAIN_EFFECTS: sensitivity_test})
