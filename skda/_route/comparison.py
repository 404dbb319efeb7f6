"""One tested column with its method. It is all that a worker needs, besides a chunk of taxa."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from skda._design.comparisons import checked_once_fitted, with_variable_where_known
from skda._design.depth import DepthPlan, plan_depth
from skda._design.design import Design
from skda._design.forms import SharedForms
from skda._design.model.study import Study
from skda._design.within import Subjects, choose_subjects, of_informative_subjects, with_subject_means
from skda._inference.choose import choose_null
from skda._inference.null_model import NullModel
from skda._route.findings import OK, Findings, gather
from skda._route.main_effects import with_subsampled_test
from skda._route.method import Method
from skda._route.sensitivity import with_sensitivity_tests
from skda._spelling import option


def calibrated_design(design: Design, subjects: Subjects | None, forms: SharedForms) -> Design:
    """With its covariates' functional forms, and comparing any `subjects` only with themselves."""
    if subjects is None:
        return forms.apply(design)
    design, subjects = of_informative_subjects(design, subjects)
    if design.skip_reason is None:
        design = forms.apply(design)
    return design if design.skip_reason else with_subject_means(design, subjects)


class Comparison:
    """A design, made ready to test: with its covariates' functional forms, its depth plan and its method.

    `key` names a contrast. Without one it is a level against the rest, which serves only the test
    of the whole variable and needs no effects.
    """

    def __init__(
        self,
        design: Design,
        key: str | None,
        prepare: Callable[[Design], Method],
        calibrated: bool,
        forms: SharedForms | None = None,
    ) -> None:
        if design.points is not None and not calibrated:
            raise ValueError(
                f"{option('coordinates')} needs calibrated inference, since a method's own test takes no "
                f"account of space. Use one of skda's methods with {option('inference', 'calibrated')}."
            )
        forms = forms or SharedForms([design])
        self._unused_forms = None if calibrated else forms
        subjects, self.within = choose_subjects(design, calibrated)
        if calibrated and design.skip_reason is None:
            design = checked_once_fitted(calibrated_design(design, subjects, forms))
            # Only a series or a survey needs them again, and every worker's task would hold them.
            if design.time is None and design.points is None:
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
        design = self._unused_forms.apply(self.design) if self._unused_forms else self.design
        return plan_depth(design.with_fitted_variable())

    @cached_property
    def null(self) -> NullModel:
        """The design's null model, whether or not the method uses one."""
        return choose_null(self.plan.design, self.plan.design.basis())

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


def comparisons_of(
    study: Study, prepare: Callable[[Design], Method], calibrated: bool, pooled: Study | None = None
) -> list[Comparison]:
    """One for each contrast and, if there are several, one for each level against the rest."""
    keyed = [*study.designs().items(), *((None, design) for design in against_rest(study, pooled))]
    forms = study.forms or shared_forms([study])
    return [Comparison(design, key, prepare, calibrated, forms) for key, design in keyed]


def shared_forms(studies: Iterable[Study]) -> SharedForms:
    """Chosen on each level against the rest, so that the reference and the contrasts have no say."""
    designs = (
        design
        for study in studies
        if study.design.numeric_terms
        for design in study.directions() or list(study.designs().values())[:1]
    )
    return SharedForms(design for design in designs if design.skip_reason is None)


def against_rest(study: Study, pooled: Study | None) -> list[Design]:
    """The designs that test a variable of several contrasts for any difference, whatever its reference.

    A cohort has the levels of its `pooled` study, in the same order, whether or not it can test them.
    """
    if len(study.contrasts) == 1:
        return []
    if pooled is None:
        return study.directions()
    members = np.isin(pooled.rows, study.rows)
    return [
        with_variable_where_known(study.design, each.variable.values[members]) for each in pooled.directions()
    ]
