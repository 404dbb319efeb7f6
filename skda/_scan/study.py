"""What all the variables of a scan share: the samples, their covariates and units, and the taxa."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Floats, Ints
from skda._design.comparisons import where_scored
from skda._design.design import Design, fixed_uniform
from skda._design.forms import with_functional_forms
from skda._design.model.description import DesignSummary
from skda._design.model.effects import ODDS_OF_PRESENCE, TYPICAL_FOLD_CHANGE
from skda._design.model.grouping import read_grouping
from skda._design.model.unnamed import read_structures, refuse_structure
from skda._design.variables.normal_scores import normal_scores
from skda._inputs.metadata.reader import ColumnReader
from skda._methods.omnibus.method import Omnibus
from skda._multi.dataset import counted_once, read_dataset
from skda._multi.plan import _check_prevalence as check_prevalence
from skda._multi.studies import make_studies
from skda._results.names import short_names
from skda._results.sentences import with_sentences
from skda._route.chunk import is_constant, test_chunk
from skda._route.comparison import Comparison
from skda._route.findings import ABSENT, CONSTANT, EXCLUDED, OK, RARE, SPIKE_IN, Findings
from skda._scan.variables import Variables

#: The column that stands in the model where each variable will. Its name reads well in messages.
STAND_IN = "the variables"
#: So many variables, evenly spaced, are checked for a dependence between samples that was not named.
_CHECKED = 100


@dataclass(frozen=True)
class Scan:
    variables: Variables
    #: Its variable is a stand-in, and its covariates are as they were given.
    design: Design
    #: The same, with the shapes that the taxa call for.
    with_forms: Design
    summary: DesignSummary
    #: A row per taxon: its name to show, its prevalence and its status.
    taxa: pd.DataFrame
    #: The positions of the taxa to test, and their values in all of the input's samples.
    tested: Ints
    values: Floats
    #: One row with the input's columns, by which scikit-learn records their names.
    header: Any

    def single_fit(
        self, values: Floats, taxa: Ints, weights: Mapping[str, float] | None, effects: bool
    ) -> Findings:
        """One variable against some of the `tested` taxa, as a test of that variable alone would run."""
        design = where_scored(self.design, values)
        key = STAND_IN if effects else None
        comparison = Comparison(design, key, partial(Omnibus, weights=weights), True)
        return comparison.conclude(test_chunk(comparison, self.values[taxa], None))


def read_scan(settings: Any, X: Any, data: Any, metadata: Any) -> Scan:
    """`settings` are the parameters of a table's tester, with `STAND_IN` as its variable."""
    given = read_dataset(settings, X, None, metadata)
    header = np.empty((1, len(given.table.taxa)))
    dataset = next(counted_once(given))
    table = dataset.table
    frame = dataset.frame
    has_ids = table.samples is not None or isinstance(metadata, pd.DataFrame)
    variables = Variables(data, frame.index if has_ids else None, table.n)
    measured = variables.measured()
    if not measured.any():
        raise ValueError("`variables` holds no number, and no column of two levels, for any of the samples.")
    stand_in = np.where(measured, fixed_uniform(np.arange(table.n)), np.nan)
    frame = frame.assign(**{STAND_IN: stand_in})
    dataset = replace(dataset, frame=frame, reader=ColumnReader(frame))
    # Of nested units only the outermost will do for every variable, since one may be constant within them.
    nested = list(read_grouping(frame, settings.subject, None, None).subjects)
    if len(nested) > 1:
        settings.subject = nested[0]
    (study,) = make_studies(settings, dataset)[0]
    design = study.design
    if settings.subject is not False and (structures := read_structures(study.samples, {STAND_IN})):
        refuse_structure(study.samples, design, _some_of(variables, design), structures)

    (rank,) = dataset.tested_ranks()
    summed = rank.sum(table)
    prevalence = summed.count_positive(study.rows) / len(study.rows)
    set_aside = {SPIKE_IN: dataset.spikes, EXCLUDED: dataset.excluded} if rank.groups is None else {}
    check_prevalence(prevalence, set_aside, settings.min_prevalence)
    status = np.full(len(prevalence), OK, dtype=object)
    for reason, taxa in {
        RARE: prevalence < settings.min_prevalence,
        ABSENT: prevalence == 0,
        **set_aside,
    }.items():
        status[taxa] = reason
    tested = np.flatnonzero(status == OK)
    values = next(summed.chunks(np.arange(table.n), tested, len(tested)))
    constant = is_constant(values.take(design.rows, axis=1) * design.scale.to_reads, design.scale.size_factor)
    if constant.all():
        raise ValueError(f"No taxon differs between the samples, among n_features = {len(prevalence)}.")
    status[tested[constant]] = CONSTANT
    columns = {"name": short_names(rank.annotations), "prevalence": prevalence, "status": status}
    return Scan(
        variables,
        design,
        with_functional_forms(design, use_variable=False),
        with_sentences(study.summary.with_units(TYPICAL_FOLD_CHANGE, ODDS_OF_PRESENCE)),
        pd.DataFrame(columns, rank.taxa),
        tested[~constant],
        values[~constant],
        pd.DataFrame(header, columns=given.table.taxa) if given.table.named else header,
    )


def _some_of(variables: Variables, design: Design) -> dict[str, Floats]:
    """By name, each as one row of normal scores, with gaps at the centre."""
    columns = np.unique(np.linspace(0, len(variables) - 1, _CHECKED).astype(int))
    _, values = next(variables.blocks(columns, design.rows, _CHECKED))
    scores = np.nan_to_num(normal_scores(values))
    return {str(name): row[None] for name, row in zip(variables.names[columns], scores, strict=True)}
