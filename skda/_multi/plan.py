"""A tester's parameters and its input become studies: one for each variable, and for each cohort."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skda._arrays import Bools
from skda._design.comparisons import Question
from skda._estimators.base import TaxonEstimator
from skda._inputs.model.arguments import table_metadata
from skda._inputs.model.baseline import read_baseline
from skda._inputs.model.grouping import Grouping, read_grouping, varies_in
from skda._inputs.model.model import Model, Variable, find_references
from skda._inputs.model.repeats import refuse_unnamed_subjects
from skda._inputs.model.samples import Samples
from skda._inputs.model.study import Study
from skda._inputs.model.terms import find_column
from skda._inputs.model.variables import read_variables, requests_by_variable
from skda._inputs.table.common import common_taxa
from skda._inputs.table.companions import read_companions
from skda._inputs.table.measures import fingerprints
from skda._inputs.table.values import Table
from skda._messages import check_choice, listed, warn
from skda._multi.normalise import choose_scales, use_reference_taxa
from skda._multi.ranks import counted_once, read_ranks
from skda._spelling import option


@dataclass(frozen=True)
class Settings:
    """The parameters of a :class:`MultiTaxonTester` that describe its study."""

    variable: Any
    covariates: Any
    reference: Any
    subject: Any
    strata: Any
    cohort: Any
    mutually_adjusted: bool
    contrasts: Any
    baseline: Any
    taxon_covariates: Any
    rank: Any
    depth: Any
    layer: str | None
    normalization: str
    spike_in: Any
    load: Any
    #: The covariates of the estimator's parts that have their own.
    parts: list[Any]

    @classmethod
    def of(cls, tester: Any) -> Self:
        """Where the tester has no variable, covariates or reference, its estimator's hold."""
        given = {field.name: getattr(tester, field.name) for field in fields(cls) if field.name != "parts"}
        if not isinstance(own := tester.estimator, TaxonEstimator):
            return cls(**given, parts=[])
        unset = [name for name in ("variable", "covariates", "reference") if given[name] is None]
        return cls(**given | {name: getattr(own, name) for name in unset}, parts=own._parts())


@dataclass(frozen=True)
class Inquiry:
    """A study that is run, and what is asked of it."""

    study: Study
    question: Question
    cohort: str = ""


class Plan:
    """`studies` has each variable's whole study. Its `inquiries` are that, or else its cohorts."""

    def __init__(self, settings: Settings, X: Any, y: Any, metadata: Any) -> None:
        check_choice("mutually_adjusted", settings.mutually_adjusted, (True, False))
        self.settings, self.table = settings, Table(X, settings.layer)
        frame, self.variables = self._read_variables(X, y, metadata)
        grouping = read_grouping(frame, settings.subject, settings.strata, settings.cohort)
        self.cohorts = _cohort_members(grouping)
        self.requests, factors = requests_by_variable(frame, settings.contrasts, self.variables)
        self.models = self._models(frame, grouping, factors)
        ranks = read_ranks(X, self.table, settings.rank)
        self._counted = counted_once(self.table, ranks)
        scale, self._scales, self.spikes = choose_scales(
            self.table, self._counted, frame, settings, self.cohorts
        )
        self.ranks = [rank.without(self.spikes) for rank in ranks]
        self.reference_taxa = self.table.taxa[self.spikes]
        everyone = np.arange(len(frame))
        cohorts = [np.flatnonzero(members) for members in self.cohorts.values()] or [everyone]
        common = common_taxa(self._counted, cohorts) * scale.to_reads
        samples = Samples(frame, grouping, scale, fingerprints(self._counted), common, everyone)
        self.samples = self._with_taxon_covariates(samples, X)
        self.studies: dict[str, Study] = {}
        self.inquiries: dict[str, list[Inquiry]] = {}
        #: Why each variable of a scan that has no study could not be tested.
        self.untestable: dict[str, str] = {}
        self._make_studies()
        if settings.subject is not False and not grouping.subjects:
            refuse_unnamed_subjects(self._counted, self.samples, list(self.studies.values()))

    def _read_variables(self, X: Any, y: Any, metadata: Any) -> tuple[pd.DataFrame, list[Variable]]:
        variable = self.settings.variable
        frame, name = table_metadata(self.table, X, metadata, y if variable is None else None)
        if variable is None and name is None:
            known = f" The metadata columns are {listed(frame.columns, 40)}." if frame.shape[1] else ""
            raise ValueError(
                f"Without `variable`, fit requires y to be passed, but the target y is None.{known}"
            )
        return frame, read_variables(frame, name or variable)

    def _models(self, frame: pd.DataFrame, grouping: Grouping, factors: set[str]) -> dict[str, Model]:
        settings, terms = self.settings, [variable.term for variable in self.variables]
        references = find_references(frame, settings.reference, terms)
        factors = factors.union(*(term.factors for term in terms))
        named = (*grouping.factors, settings.depth, settings.load, *(term.name for term in terms))
        reserved = [name for name in named if isinstance(name, str) and name in frame]
        others = terms if settings.mutually_adjusted else []
        models = {}
        for variable in self.variables:
            covariates, name = settings.covariates, variable.term.name
            if len(terms) > 1 and isinstance(covariates, list | tuple | str):
                items = [covariates] if isinstance(covariates, str) else covariates
                covariates = [item for item in items if not find_column(item, [name])]
            models[name] = Model(
                frame, variable, covariates, references, settings.parts, reserved, others, factors
            )
        return models

    def _with_taxon_covariates(self, samples: Samples, X: Any) -> Samples:
        settings, scale = self.settings, samples.scale
        normalise = scale.normalization != "none"
        self.companions = read_companions(X, self.table, settings.taxon_covariates, settings.layer, normalise)
        lacking = {companion.name: np.isnan(companion.divisor) for companion in self.companions}
        self.baseline = None
        if settings.baseline is None:
            return replace(samples, lacking=lacking)
        model, usable = next(iter(self.models.values())), ~scale.empty & (scale.divisor > 0)
        in_model = [*samples.grouping.strata, *(name for term in model.terms[::-1] for name in term.columns)]
        self.baseline = read_baseline(samples.frame, settings.baseline, samples.grouping, usable, in_model)
        return replace(samples, eligible=self.baseline.later, lacking=lacking | self.baseline.lacking)

    def _make_studies(self) -> None:
        """In a scan, a variable that cannot be tested does not stop the others."""
        for name, model in self.models.items():
            try:
                study = Study(self.samples, model, self.requests[name])
                self.inquiries[name] = self._inquiries(study)
                self.studies[name] = study
            except ValueError as error:
                self.untestable[name] = str(error)
                if self.settings.mutually_adjusted or len(self.untestable) == len(self.models):
                    raise
        for name, reason in self.untestable.items():
            warn(f"{name!r} was not tested. {reason}")
        for study in self.studies.values():
            study.summary.notes += self._notes()

    def _inquiries(self, study: Study) -> list[Inquiry]:
        if not self.cohorts:
            return [self._inquiry(study)]
        present = {name: members for name, members in self.cohorts.items() if members[study.rows].any()}
        inquiries = [self._inquiry(study.part(present[name], self._scales[name]), name) for name in present]
        tested = [
            q.cohort for q in inquiries if any(c.obstacle is None for c in q.question.contrasts.values())
        ]
        why = "the variable is constant or aliased with covariates, or samples are too few"
        if not tested:
            raise ValueError(f"No cohort can test {study.design.name!r}: in each, {why}.")
        if idle := [name for name in self.cohorts if name not in tested]:
            study.summary.notes.append(note := f"Cohorts {listed(idle, 20)} were left out: in each, {why}.")
            warn(f"For {study.design.name!r}: {note}")
        return [inquiry for inquiry in inquiries if inquiry.cohort in tested]

    def _inquiry(self, study: Study, cohort: str = "") -> Inquiry:
        if self.settings.normalization == "reference":
            chosen = use_reference_taxa(self._counted, study)
            if not self.studies:
                self.reference_taxa = self.reference_taxa.union(chosen, sort=False)
        return Inquiry(study, study.question(), cohort)

    def _notes(self) -> list[str]:
        notes, count = [] if self.baseline is None else [self.baseline.describe()], len(self.studies)
        if self.companions:
            names = listed(companion.name for companion in self.companions)
            notes.append(f"Each taxon was adjusted for its own presence and log abundance in {names}.")
        if len(self.models) > 1:
            how = (
                "the others and the covariates" if self.settings.mutually_adjusted else "the covariates alone"
            )
            notes.append(f"Each of {count} variables was tested in turn, adjusted for {how}.")
        if self.untestable:
            notes.append(f"The variables {listed(self.untestable, 20)} could not be tested.")
        return notes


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
