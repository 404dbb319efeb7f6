"""What the studies of one dataset share: their models, and all that is known of each sample."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Bools
from skda._design.model.arguments import named_column, per_sample
from skda._design.model.baseline import read_baseline
from skda._design.model.facts import ExcludedTaxa
from skda._design.model.grouping import Grouping, varies_in
from skda._design.model.model import Model, find_references
from skda._design.model.samples import Samples
from skda._design.model.survey import read_coordinates
from skda._design.model.terms import find_column
from skda._design.model.variables import read_variables, requests_by_variable
from skda._inputs.metadata.reader import ColumnReader
from skda._inputs.metadata.times import read_times
from skda._inputs.table.common import common_taxa
from skda._inputs.table.measures import fingerprints
from skda._inputs.table.scale import DepthSource, Scale
from skda._inputs.table.selection import sum_of_taxa
from skda._messages import warn
from skda._methods.estimator import TaxonEstimator
from skda._multi.dataset import Dataset
from skda._multi.normalise import choose_scale
from skda._spelling import option


def read_models(settings: Any, dataset: Dataset, grouping: Grouping) -> list[Model]:
    """A model for each tested variable."""
    frame = dataset.frame
    parts = settings.estimator._parts() if isinstance(settings.estimator, TaxonEstimator) else []
    variables = read_variables(frame, dataset.variable)
    terms = [variable.term for variable in variables]
    requests, factors = requests_by_variable(frame, settings.contrasts, variables)
    references = find_references(frame, settings.reference, terms)
    factors = factors.union(*(term.factors for term in terms))
    named = (*grouping.factors, settings.depth, settings.load, *(term.name for term in terms))
    reserved = [name for name in named if isinstance(name, str) and name in frame]
    reserved += dataset.ignored_columns
    others = terms if settings.mutually_adjusted else []
    models = []
    for variable in variables:
        covariates = settings.covariates
        if len(terms) > 1 and isinstance(covariates, list | tuple | str):
            items = [covariates] if isinstance(covariates, str) else covariates
            covariates = [
                item for item in items if (find_column(item, frame.columns) or item) != variable.term.name
            ]
        variable = replace(variable, requests=requests[variable.term.name])
        models.append(Model(frame, variable, covariates, references, parts, reserved, others, factors))
    return models


def read_samples(settings: Any, dataset: Dataset, grouping: Grouping, model: Model | None = None) -> Samples:
    """The terms of `model` may show the periods of a crossover."""
    table = dataset.table
    frame = dataset.frame
    cohorts = _cohort_members(grouping)
    scale, cohort_scales = choose_scale(dataset, settings, cohorts)
    shallow = _find_shallow(scale, [*cohort_scales.values()] or [scale], settings.min_depth)
    usable = ~scale.empty & (scale.size_factor > 0) & ~shallow
    rows_of_cohorts = [np.flatnonzero(members & usable) for members in [*cohorts.values()] or [usable]]
    time, doubt_of_time = _read_time(settings.time, dataset.reader)
    samples = Samples(
        frame,
        grouping,
        scale,
        contents=fingerprints(table),
        common=common_taxa(table, rows_of_cohorts, ~dataset.excluded) * scale.to_reads,
        eligible=np.arange(table.n),
        time=time,
        doubt_of_time=doubt_of_time,
        coordinates=read_coordinates(settings.coordinates, dataset.reader, cohorts),
        lacking={companion.name: np.isnan(companion.size_factor) for companion in dataset.companions},
        shallow=shallow,
        min_depth=float(settings.min_depth),
        cohorts=cohorts,
        cohort_scales=cohort_scales,
        reader=dataset.reader,
        within_subjects=settings.within_subjects,
        ignored_columns=dataset.ignored_columns,
        depth_column=named_column(settings.depth, frame, "depth"),
        taxon_covariates=tuple(companion.name for companion in dataset.companions),
        excluded_taxa=_excluded_taxa(dataset),
        pseudocounts=dataset.pseudocounts,
    )
    if settings.baseline is None:
        return samples
    terms = model.terms[::-1] if model else []
    in_model = [*grouping.strata, *(name for term in terms for name in term.columns)]
    baseline = read_baseline(frame, settings.baseline, grouping, usable, in_model, samples.time)
    return replace(
        samples,
        baselines=baseline.weights,
        eligible=baseline.later,
        lacking={**samples.lacking, **baseline.lacking},
        baseline_visits=baseline.visits,
    )


def _read_time(time: Any, reader: ColumnReader) -> tuple[pd.Series | None, str]:
    """Each sample's position and, if the order is only a guess, a message that says so."""
    column = per_sample(time, reader.whole, "time")
    if column is None:
        return None, ""
    positions = pd.Series(read_times(column).positions, column.index, name=column.name)[reader.members]
    try:
        read_times(column, strict=True)
    except ValueError as error:
        return positions, str(error)
    return positions, ""


def _find_shallow(scale: Scale, of_cohorts: list[Scale], min_depth: float) -> Bools:
    if min_depth and any(each.source not in (DepthSource.GIVEN, DepthSource.TOTALS) for each in of_cohorts):
        raise ValueError(
            f"{option('min_depth')} needs each sample's number of reads, which this table does not show. "
            f"Name the column that has it with {option('depth')}."
        )
    return (scale.depth < min_depth) & ~scale.empty


def _excluded_taxa(dataset: Dataset) -> ExcludedTaxa | None:
    if not dataset.excluded.any():
        return None
    table = dataset.table
    fraction = sum_of_taxa(table, dataset.excluded).sum() / table.totals.sum()
    return ExcludedTaxa(tuple(map(str, table.taxa[dataset.excluded])), float(fraction))


def _cohort_members(grouping: Grouping) -> dict[str, Bools]:
    if not grouping.cohort:
        return {}
    ((column, factor),) = grouping.cohort.items()
    members = {name: factor.codes == k for k, name in enumerate(factor.categories) if k in factor.codes}
    if len(members) < 2:
        raise ValueError(f"{option('cohort')} needs two cohorts or more, and {column!r} has {len(members)}.")
    for name, subjects in list(grouping.subjects.items())[:1]:
        known = (subjects.codes >= 0) & (factor.codes >= 0)
        if known.any() and varies_in(factor.codes[known], subjects.codes[known].astype(int)).any():
            warn(f"Labels of {name!r} recur in several cohorts, and mean different subjects in each.")
    return members
