"""A model's coded terms become a design: the tested variable, the covariates and the strata."""

from dataclasses import replace
from typing import Any

import pandas as pd

from skda._arrays import Floats, Ints
from skda._design.basis import indicators
from skda._design.design import Design
from skda._design.model.checks import check_terms
from skda._design.model.coding import Coding
from skda._design.model.grouping import Membership
from skda._design.model.model import Model
from skda._design.model.samples import Samples
from skda._design.model.survival import SurvivalTerm
from skda._design.variables.base import Variable
from skda._design.variables.column import groups_or_number
from skda._design.variables.interaction import Interaction
from skda._inputs.metadata.coordinates import as_points


def make_design(
    samples: Samples, model: Model, rows: Ints, data: dict[str, Any], coding: Coding, clusters: Membership
) -> Design:
    """`data`, `coding` and `clusters` are those of the samples at `rows`. Strata are added afterwards."""
    ids = samples.frame.index[rows]
    check_terms(coding.rows, model.tested, ids)
    covariates = {name: values for name, values in coding.rows.items() if name != model.tested.name}
    plain_columns = [term.name for term in model.terms[1:] if term.parsed is None]
    assert clusters.subjects is not None
    return Design(
        variable=_variable(model, data, coding),
        terms=covariates,
        labels=dict(coding.labels),
        default_terms=model.known(model.default),
        forced_terms=model.known(model.margins),
        ids=ids,
        subjects=clusters.subjects,
        scale=samples.scale.subset(rows),
        rows=rows,
        common_in_input=samples.common,
        time=_time_of_series(samples, rows, clusters),
        points=as_points(pd.DataFrame(samples.coordinates).iloc[rows]) if samples.coordinates else None,
        numeric_terms=tuple(column for column in plain_columns if column not in coding.levels),
        within_subjects=samples.within_subjects,
        inner_subjects=samples.grouping.inner_codes(rows, clusters.name),
        product_terms=tuple(term.name for term in model.terms[1:] if term.is_product),
    )


def _variable(model: Model, data: dict[str, Any], coding: Coding) -> Variable:
    """The tested term's first column."""
    term = model.tested
    if isinstance(term, SurvivalTerm):
        return term.variable(data)
    first_column = coding.rows[term.name][0]
    if not model.margins:
        return groups_or_number(term.name, first_column)
    factors = model.known([margin for margin in model.margins if not margin.is_product])
    return Interaction(term.name, first_column, factors, model.known(model.margins))


def _time_of_series(samples: Samples, rows: Ints, clusters: Membership) -> Floats | None:
    """Only the innermost units can be series: a cage's samples are not one, but those of several mice."""
    innermost = list(samples.grouping.subjects)[-1:]
    if samples.time is None or clusters.name not in ("", *innermost):
        return None
    return samples.time.to_numpy()[rows]


def needs_strata_term(design: Design, coding: Coding, clusters: Membership) -> bool:
    """A single stratum needs none, and a factor of the tested product is in the design already."""
    if clusters.strata is None or not clusters.strata.any():
        return False
    name = clusters.strata_name
    return not (name in design.variable.factors and name in coding.levels)


def with_strata(design: Design, clusters: Membership) -> Design:
    """Their term replaces a covariate of that name."""
    codes = clusters.strata
    assert codes is not None
    name = clusters.strata_name
    if name in (design.name, *design.forced_terms):
        name += " (strata)"
    columns = indicators([codes])[1:]
    labels = [f"{name}[stratum {k}]" for k in range(1, len(columns) + 1)]
    # Whole units cannot be permuted within strata that cut across them.
    cut_across_units = design.clusters.changes(codes.astype(float))
    return replace(
        design,
        terms={**design.terms, name: columns},
        labels={**design.labels, name: labels},
        forced_terms=(name, *design.forced_terms),
        numeric_terms=tuple(term for term in design.numeric_terms if term != name),
        strata=None if cut_across_units else codes,
    )
