"""The choices that the caller left to skda, each with its reason and the argument that overrules it."""

from collections.abc import Iterator

from skda._design.model.description import DesignSummary
from skda._design.model.facts import Decision, FormKind, Procedure, Topic
from skda._inputs.table.scale import DepthSource
from skda._results.sentences import DEPTH_SOURCES, describe_forms, describe_reads_lost, describe_threshold
from skda._spelling import option


def list_decisions(design: DesignSummary) -> tuple[Decision, ...]:
    decisions = list(_of_design(design))
    if design.procedure:
        decisions += _of_depth(design.variable, design.procedure)
        decisions += _of_forms(design.variable, design.procedure)
    return tuple(decisions)


def _of_design(design: DesignSummary) -> Iterator[Decision]:
    variable = design.variable
    if design.reference is not None and not design.reference_is_given:
        reason = "none was named, and it is the first of the variable's levels"
        yield Decision(variable, Topic.REFERENCE, design.reference, reason, option("reference"))
    if design.subject and list(design.subject_columns) != [design.subject]:
        yield Decision(variable, Topic.UNIT, design.subject, _reason_for_unit(design), option("subject"))
    reason = "judged by whether the values are whole numbers, and by what each sample's add up to"
    yield Decision(variable, Topic.VALUES, design.abundance, reason, "")


def _reason_for_unit(design: DesignSummary) -> str:
    if design.subject not in design.subject_columns:
        return "the strata are many small matched sets, each with the same mix of values"
    if design.outer_unit:
        return "the units within it could not be taken as independent"
    return "of the nested units, it is the level at which the variable is compared"


def _of_depth(variable: str, procedure: Procedure) -> Iterator[Decision]:
    depth = procedure.depth
    for source in depth.sources:
        if source is not DepthSource.GIVEN:
            yield Decision(variable, Topic.DEPTH, DEPTH_SOURCES[source], "none was given", option("depth"))
    if depth.reads_lost:
        choice = f"the deeper samples were subsampled, which cost {describe_reads_lost(depth)}"
        yield Decision(variable, Topic.SUBSAMPLING, choice, "sequencing depth differed with the variable", "")
    if depth.threshold:
        choice = f"{describe_threshold(depth.threshold)} counted as not found"
        reason = "the limit of detection would otherwise differ with the variable"
        yield Decision(variable, Topic.THRESHOLD, choice, reason, "")


def _of_forms(variable: str, procedure: Procedure) -> Iterator[Decision]:
    nonlinear = {form.covariate for form in procedure.forms if form.steps or form.kind is not FormKind.LINE}
    for covariate, words in describe_forms(procedure.forms).items():
        if covariate in nonlinear:
            reason = "a straight line would have left confounding"
            override = option("covariates", f"I({covariate})")
        else:
            reason = "there was too little evidence that a straight line leaves confounding"
            override = option("covariates", f"bs({covariate}, df=4)")
        yield Decision(variable, Topic.FORM, f"{covariate} as {words}", reason, override)
