"""The facts of a study that are known before any taxon is tested."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.model.coding import Coding
from skda._design.model.contrasts import REFERENCE, Contrast
from skda._design.model.description import DesignSummary
from skda._design.model.facts import Layout, Pseudocount
from skda._design.model.grouping import Grouping, Membership
from skda._design.model.model import Model
from skda._design.model.samples import Samples
from skda._design.model.survival import CENSORED
from skda._design.series import is_series
from skda._messages import listed

_FEW_SUBJECTS = 5


def summary_of_arguments(samples: Samples, model: Model) -> DesignSummary:
    """The columns as they were resolved, and what the values were taken to be."""
    term = model.tested
    return DesignSummary(
        term.name,
        columns=term.columns,
        reference_is_given=any(name in model.references for name in term.columns),
        abundance=samples.scale.kind,
        normalization=samples.scale.normalization,
        time="" if samples.time is None else str(samples.time.name),
        strata_columns=tuple(samples.grouping.strata),
        coordinates=tuple(samples.coordinates),
        cohort_column=next(iter(samples.grouping.cohort), ""),
        depth_column=samples.depth_column,
        taxon_covariates=samples.taxon_covariates,
        baseline=samples.baseline_visits,
        excluded_taxa=samples.excluded_taxa,
        pseudocount=_pseudocount(samples),
    )


def _pseudocount(samples: Samples) -> Pseudocount | None:
    found = samples.pseudocounts
    return Pseudocount(found.constants()) if found and found.value.any() else None


def with_sizes(
    summary: DesignSummary,
    design: Design,
    grouping: Grouping,
    clusters: Membership,
    groups: Mapping[str, Bools],
) -> DesignSummary:
    """With the numbers of samples, units and strata. `groups` marks the samples of each level."""
    unit_counts = [int(codes.max()) + 1 for codes in grouping.nested_codes(design.rows)]
    per_level = {
        level: (int(members.sum()), len(np.unique(design.subjects[members])))
        for level, members in groups.items()
    }
    summary = replace(
        summary,
        n_samples=len(design.rows),
        n_subjects=design.clusters.count,
        n_strata=len(np.unique(np.asarray(clusters.strata))) if summary.strata else 0,
        subject=clusters.name,
        subject_columns=dict(zip(grouping.subjects, unit_counts, strict=True)),
        per_level=per_level,
    )
    small = [
        level for level, (_, n_subjects) in compared_levels(summary).items() if n_subjects < _FEW_SUBJECTS
    ]
    return replace(summary, small_groups=tuple(small))


def compared_levels(summary: DesignSummary) -> dict[str, tuple[int, int]]:
    """Those that need enough subjects. A time to event needs events, but nobody need be censored."""
    if summary.kind == "survival":
        return {level: size for level, size in summary.per_level.items() if level != CENSORED}
    return summary.per_level


def find_layout(design: Design, tested: Floats) -> Layout:
    clusters = design.clusters
    if is_series(design):
        return Layout.SERIES_PER_SUBJECT if clusters.repeated else Layout.ONE_SERIES
    if not clusters.repeated:
        return Layout.INDEPENDENT
    return Layout.WITHIN_SUBJECTS if any(map(clusters.changes, tested)) else Layout.BETWEEN_SUBJECTS


def describe_coding(model: Model, coding: Coding, contrasts: Mapping[str, Contrast]) -> dict[str, str]:
    """How each term was turned into numbers."""
    described = {term.name: coding.describe(term) for term in model.terms}
    term = model.tested
    if term.is_product and any(name in coding.levels for name in term.columns):
        described[term.name] = "; ".join(contrast.words for contrast in contrasts.values())
    if term.name in coding.levels and list(model.requests) != [REFERENCE]:
        described[term.name] = f"factor: {listed(coding.levels[term.name], 20)}"
    return described
