"""What all the variables of a scan share: the samples, their covariates and units, and the taxa."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skda._arrays import Floats, Ints
from skda._design.comparisons import with_variable_where_known
from skda._design.design import Design, fixed_uniform
from skda._design.forms import with_functional_forms
from skda._design.model.description import DesignSummary, with_units
from skda._design.model.effects import ODDS_OF_PRESENCE, TYPICAL_FOLD_CHANGE
from skda._design.model.grouping import read_grouping
from skda._design.model.unnamed import read_structures, refuse_structure
from skda._design.variables.normal_scores import normal_scores
from skda._inputs.metadata.reader import ColumnReader
from skda._methods.omnibus.method import Omnibus
from skda._multi.dataset import counted_once, read_dataset
from skda._multi.plan import skipped_taxa, source_of
from skda._multi.studies import make_studies
from skda._results.names import short_names
from skda._results.sentences import with_sentences
from skda._route.chunk import is_constant, test_chunk
from skda._route.comparison import Comparison
from skda._route.findings import CONSTANT, OK, Findings
from skda._scan.variables import Variables

#: The column that holds each variable's place in the model. Its name reads well in messages.
PLACEHOLDER = "the variables"
#: So many variables, evenly spaced, are checked for a dependence between samples that was not named.
_CHECKED = 100


@dataclass(frozen=True)
class Scan:
    variables: Variables
    #: Its variable is the placeholder, and its covariates are as they were given.
    design: Design
    #: The same, with the functional forms that the taxa call for.
    with_forms: Design
    summary: DesignSummary
    #: A row per taxon: its name to show, its prevalence and its status.
    taxa: pd.DataFrame
    annotations: pd.DataFrame
    #: The positions of the taxa to test, and their values in all of the input's samples.
    tested: Ints
    values: Floats
    #: One row with the input's columns, by which scikit-learn records their names.
    header: Any

    def map_blocks(
        self, work: Callable[[Floats], Any], columns: Ints, size: int, n_jobs: int | None
    ) -> Iterator[tuple[Ints, Any]]:
        """Each block of `columns`, in order, with what `work` gives for its values."""

        def task(block: Ints, values: Floats) -> tuple[Ints, Any]:
            with np.errstate(all="ignore"):
                return block, work(values)

        tasks = (delayed(task)(*block) for block in self.variables.blocks(columns, self.design.rows, size))
        yield from Parallel(n_jobs, require="sharedmem", return_as="generator", batch_size=1)(tasks)

    def single_fit(
        self, values: Floats, taxa: Ints, method: Callable[[Design], Omnibus], effects: bool
    ) -> Findings:
        """One variable against some of the `tested` taxa, as a test of that variable alone would run."""
        design = with_variable_where_known(self.design, values)
        key = PLACEHOLDER if effects else None
        comparison = Comparison(design, key, method, True)
        return comparison.conclude(test_chunk(comparison, self.values[taxa], None))


def read_scan(settings: Any, X: Any, data: Any, metadata: Any) -> Scan:
    """`settings` are the parameters of a table's tester, with `PLACEHOLDER` as its variable."""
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
    placeholder = np.where(measured, fixed_uniform(np.arange(table.n)), np.nan)
    frame = frame.assign(**{PLACEHOLDER: placeholder})
    dataset = replace(dataset, frame=frame, reader=ColumnReader(frame))
    # Of nested clusters only the outermost will do for every variable, since one may be constant within them.
    grouping = read_grouping(frame, settings.subject, None, None)
    nested = list(grouping.subjects)
    if len(nested) > 1:
        settings.subject = nested[0]
    (study,) = make_studies(settings, dataset)[0]
    design = replace(study.design, inner_subjects=grouping.inner_codes(study.rows, study.clusters.name))
    if settings.subject is not False and (structures := read_structures(study.samples, {PLACEHOLDER})):
        refuse_structure(study.samples, design, _some_of(variables, design), structures)

    (rank,) = dataset.tested_ranks()
    source = source_of(dataset, rank, [study])
    prevalence = source.counts[study][None].prevalence
    status = np.full(len(prevalence), OK, dtype=object)
    for reason, taxa in skipped_taxa(dataset, source, {study: [study]}, settings.min_prevalence)[
        study
    ].items():
        status[taxa] = reason
    tested = np.flatnonzero(status == OK)
    values, _ = next(source.chunks(tested, len(tested)))
    reads = values.take(design.rows, axis=1) * design.scale.to_reads
    constant = is_constant(reads, design.scale.size_factor)
    if constant.all():
        raise ValueError(f"No taxon differs between the samples, among n_features = {len(prevalence)}.")
    status[tested[constant]] = CONSTANT
    columns = {"name": short_names(rank.annotations), "prevalence": prevalence, "status": status}
    return Scan(
        variables,
        design,
        with_functional_forms(design, use_variable=False),
        with_sentences(with_units(study.summary, TYPICAL_FOLD_CHANGE, ODDS_OF_PRESENCE)),
        pd.DataFrame(columns, rank.taxa),
        rank.annotations,
        tested[~constant],
        values[~constant],
        pd.DataFrame(header, columns=given.table.taxa) if given.table.named else header,
    )


def _some_of(variables: Variables, design: Design) -> dict[str, Floats]:
    """By name, each as one row of normal scores, with missing values at 0."""
    columns = np.unique(np.linspace(0, len(variables) - 1, _CHECKED).astype(int))
    _, values = next(variables.blocks(columns, design.rows, _CHECKED))
    scores = np.nan_to_num(normal_scores(values))
    return {str(name): row[None] for name, row in zip(variables.names[columns], scores, strict=True)}
