"""One tested column with its method, run on chunks of taxa whatever they hold."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.depth import DepthPlan, plan_depth
from skda._design.design import Design
from skda._design.forms import with_functional_forms
from skda._design.model.study import Study
from skda._design.taxa import Taxa, as_taxon_covariates, no_taxon_covariates
from skda._inference.choose import choose_null
from skda._inference.null_model import NullModel
from skda._route.change import change_tests
from skda._route.findings import ABSENT, CONSTANT, FAILED, OK, TOO_FEW, Findings, gather, untested
from skda._route.main_effects import DESCRIPTION, MAIN_EFFECTS, subsample_main_effects, with_subsampled_test
from skda._route.method import Method
from skda._route.sensitivity import with_sensitivity_tests


class Comparison:
    """A design, made ready to test: covariates have their shapes, depth its plan, and it has its method.

    `key` names a contrast. Without one it is a level against the rest, which serves only the test
    of the whole variable and needs no effects.
    """

    def __init__(
        self, design: Design, key: str | None, prepare: Callable[[Design], Method], calibrated: bool
    ) -> None:
        if calibrated and design.skip_reason is None:
            design = with_functional_forms(design)
            if design.time is None:  # only a series needs them again, and every worker's task would hold them
                design = replace(design, common_in_input=design.common_in_input[:0])
        self.design = design
        self.calibrated = calibrated
        self.key = key
        self.plan = DepthPlan(design)
        self.subsamples_main_effects = calibrated and len(design.variable.factors) > 1
        if design.skip_reason is None:
            if calibrated:
                self.plan = self.calibrated_plan
            self.method = prepare(self.plan.design)

    @cached_property
    def calibrated_plan(self) -> DepthPlan:
        """The community test has it whatever the method."""
        design = self.design if self.calibrated else with_functional_forms(self.design)
        return plan_depth(design.with_fitted_variable())

    @cached_property
    def null(self) -> NullModel:
        """The design's null model, whether or not the method uses one."""
        return choose_null(self.plan.design, self.plan.design.basis())

    def describe_inference(self, n_taxa: int) -> str:
        described = self.method.describe_inference(n_taxa)
        if self.design.variable.kind == "survival":
            described = (
                "The outcome was each sample's martingale residual from a Cox model of the covariates, with "
                f"Efron's handling of ties. {described}"
            )
        return f"{described} {DESCRIPTION}" if self.subsamples_main_effects else described

    def _null_fit_key(self) -> Hashable:
        """Equal for comparisons whose fits without the variable are the same."""
        design = self.plan.design
        arrays = [
            design.rows,
            design.subjects,
            self.plan.rate,
            self.plan.threshold,
            design.scale.size_factor,
            design.basis(),
            design.basis(design.terms),
        ]
        contents = (None if array is None else np.asarray(array).tobytes() for array in arrays)
        return design.skip_reason, design.variable_is_permuted, *contents

    @np.errstate(all="ignore")
    def conclude(self, findings: Findings) -> Findings:
        """Borrow across taxa, once the findings of the whole table are in."""
        if findings.subsampled is not None:
            findings = with_subsampled_test(findings, self.conclude(findings.subsampled))
        tested = findings.status == OK
        if not tested.any():
            return findings
        concluded = with_sensitivity_tests(self.method.conclude(findings.select(tested)))
        if tested.all():
            return concluded
        rest = Findings(findings.status, findings.pvalue, error=findings.error).select(~tested)
        return gather([(tested, concluded), (~tested, rest)], len(tested))


def sharing_null_fits(comparisons: Iterable[Comparison]) -> list[list[Comparison]]:
    """Groups in which the fits without the variable need to be made only once."""
    groups: dict[Hashable, list[Comparison]] = {}
    for comparison in comparisons:
        groups.setdefault(comparison._null_fit_key(), []).append(comparison)
    return list(groups.values())


def compare(
    comparisons: Sequence[Comparison], values: Floats, measurements: Floats | None = None
) -> list[Findings]:
    """Test a chunk of taxa in comparisons that share their null fits.

    `values` are taxa × all of the input's samples. `measurements` (taxa × kinds × samples) adjust each taxon.
    """
    design = comparisons[0].design
    plan = comparisons[0].plan
    size = len(values)
    if design.skip_reason is not None:
        return [untested(design.skip_reason, size)] * len(comparisons)
    reads = values.take(design.rows, axis=1) * design.scale.to_reads
    constant = is_constant(reads, design.scale.size_factor)
    measured = None if measurements is None else measurements.take(design.rows, axis=2)
    rows = no_taxon_covariates(reads) if measured is None else as_taxon_covariates(measured)
    before_subsampling = reads / design.scale.size_factor if plan.changes_values else None
    taxa = Taxa(plan.apply(reads), plan.design.scale.size_factor, rows, before_subsampling)
    testable = taxa.reads.any(axis=1) & ~constant
    reasons = ((TOO_FEW, ~testable), (CONSTANT, constant), (ABSENT, reads.max(axis=1) == 0))
    rest = [(where, untested(status, 1)) for status, where in reasons if where.any()]
    if not testable.any():
        return [gather(rest, size)] * len(comparisons)
    if rest:
        taxa = taxa.select(testable)
    found = []
    for comparison, findings in zip(comparisons, _test(comparisons, taxa), strict=True):
        if comparison.subsamples_main_effects:
            findings = _with_subsampled(comparison, taxa, findings)
        if measured is not None:
            changes = change_tests(
                comparison.null, reads[testable] / design.scale.size_factor, measured[testable]
            )
            findings = replace(findings, sensitivity_tests={**findings.sensitivity_tests, **changes})
        found.append(gather([(testable, findings), *rest], size) if rest else findings)
    return found


def is_constant(reads: Floats, size_factor: Floats) -> Bools:
    """Whether each taxon has the same reads, or the same share, in every sample."""
    shares = reads / size_factor
    return (shares.min(axis=1) > shares.max(axis=1) * (1 - 1e-9)) | (reads.min(axis=1) == reads.max(axis=1))


def _with_subsampled(comparison: Comparison, taxa: Taxa, findings: Findings) -> Findings:
    """Test an interaction once more, with its main effects thinned away."""
    reads, sensitivity_test = subsample_main_effects(comparison.plan.design, taxa)
    left = reads.max(axis=1) > 0
    pieces = [(~left, untested(TOO_FEW, 1))]
    if left.any():
        (again,) = _test([comparison], replace(taxa, reads=reads).select(left), effects=False)
        pieces.append((left, again))
    return replace(
        findings, subsampled=gather(pieces, len(taxa)), sensitivity_tests={MAIN_EFFECTS: sensitivity_test}
    )


def _test(comparisons: Sequence[Comparison], taxa: Taxa, effects: bool = True) -> list[Findings]:
    """After an error, taxa are tried one at a time, so that only those that raise it fail."""
    try:
        with np.errstate(all="ignore"):  # what cannot be computed comes out as NaN, with a status
            null_fit = comparisons[0].method.fit_null(taxa)
            return [
                each.method.test(taxa, null_fit, effects and each.key is not None) for each in comparisons
            ]
    except Exception as error:
        reraise_if_fatal(error)
        if len(taxa) == 1:
            message = np.array([f"{type(error).__name__}: {error}"], object)
            return [replace(untested(FAILED, 1), error=message)] * len(comparisons)
    singles = [_test(comparisons, taxa.select(slice(k, k + 1)), effects) for k in range(len(taxa))]
    places = np.arange(len(taxa))[:, None]
    return [gather(zip(places, found, strict=True), len(taxa)) for found in zip(*singles, strict=True)]


def reraise_if_fatal(error: BaseException | None) -> None:
    """Lack of memory is no taxon's fault. Ctrl-C in a compiled kernel arrives as a SystemError's cause."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt | MemoryError):
            raise error from None
        error = error.__cause__


def comparisons_of(study: Study, prepare: Callable[[Design], Method], calibrated: bool) -> list[Comparison]:
    """One for each contrast and, if there are several, those that test the whole variable."""
    keyed: list[tuple[str | None, Design]] = list(study.designs().items())
    if len(keyed) > 1:
        keyed += [(None, design) for design in study.directions()]
    return [Comparison(design, key, prepare, calibrated) for key, design in keyed]
