"""Why a study is too small for a discovery, and what can be done about it."""

from skda._design.model.checks import ways_on
from skda._design.model.description import DesignSummary
from skda._design.model.facts import Layout
from skda._messages import counted, counted_units
from skda._spelling import option


def describe_too_small(design: DesignSummary, n_taxa: int) -> str:
    units = counted(design.n_samples, "sample")
    if design.n_subjects < design.n_samples:
        units = counted_units(design.n_subjects, design.subject)
    advice = ways_on(design)
    within = design.procedure.within if design.procedure else ()
    chosen = [each.n_changing for each in within if each.only_within and each.fraction < 1]
    if design.layout is Layout.WITHIN_SUBJECTS and chosen and max(chosen) < design.n_subjects:
        units = f"changes in only {max(chosen)} of {units}"
        advice = f" {option('within_subjects', False)} also compares the subjects with each other."
    return (
        f"The design is too thin: {units} and {counted(n_taxa, 'taxon', 'taxa')} leave almost no chance of a "
        f"discovery for {design.variable!r}, since no taxon's own p-value can fall much under "
        f"{design.smallest_pvalue:.2g}. Take the largest effects as leads for a larger study.{advice}"
    )
