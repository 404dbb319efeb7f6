"""Metadata becomes a study: the samples that can be analysed, and the comparisons to make on them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import indicators
from skda._design.comparisons import (
    column_given_others,
    each_against_rest,
    where_scored,
    without_idle_rows,
)
from skda._design.design import Design
from skda._design.model import checks
from skda._design.model.coding import Coding, label
from skda._design.model.contrasts import REFERENCE, TREND, Contrast, ContrastKind, Contrasts, Request
from skda._design.model.description import DesignSummary
from skda._design.model.facts import Layout
from skda._design.model.grouping import varies_in
from skda._design.model.model import Model
from skda._design.model.nesting import dependent_level
from skda._design.model.samples import Samples, arrange_samples, choose_samples
from skda._design.model.survival import CENSORED, SurvivalTerm
from skda._design.series import is_series, series_weight
from skda._design.variables.base import Variable
from skda._design.variables.column import groups_or_number
from skda._design.variables.interaction import Interaction
from skda._inputs.metadata.order import trend_orders
from skda._inputs.table.scale import Scale
from skda._messages import listed, warn

FEW_SUBJECTS = 5


class Study:
    """One tested term. `rows` are the input's positions of the samples analysed, in the order of designs."""

    def __init__(self, samples: Samples, model: Model) -> None:
        term = model.tested
        scale = samples.scale
        self.samples = samples
        self.model = model
        self.cohort = ""
        self.reference_taxa = pd.Index([])
        self._designs: dict[str, Design] | None = None
        self.summary = DesignSummary(term.name, abundance=scale.kind, normalization=scale.normalization)
        data = samples.read(model)
        rows = choose_samples(samples, data, term, self.summary)
        self._lay_out(data, rows, None)
        outer_levels = samples.grouping.nested_codes(self.rows)[: self.clusters.level]
        level = dependent_level(self.design, self.tested_rows(), outer_levels)
        if level is not None:
            self._lay_out(data, rows, level)
        self._is_factor = term.name in self.coding.levels
        self.summary.columns = term.columns
        self.summary.kind = self.design.variable.kind
        self.summary.time = "" if samples.time is None else str(samples.time.name)
        self._describe()
        self._check()
        self.summary.covariates = tuple(
            each.name for each in model.terms[1:] if each.name not in self.summary.aliased
        )
        if level is not None:
            self._explain_outer_level()
        self.contrasts = self._choose_contrasts(samples, model.requests)
        self.summary.reference_is_given = any(name in model.references for name in term.columns)
        self.summary.depth_column = samples.depth_column
        self.summary.taxon_covariates = samples.taxon_covariates
        self.summary.baseline = samples.baseline_visits
        self.summary.excluded_taxa = samples.excluded_taxa

    def _lay_out(self, data: dict[str, Any], rows: Ints, level: int | None) -> None:
        """Make the design, with the units of inference at this level of their nesting."""
        model = self.model
        self.rows, self.clusters = arrange_samples(self.samples, data, model.tested, rows, level)
        self.data = {column: values[self.rows] for column, values in data.items()}
        self.coding = Coding(model.terms, self.data, model.references)
        self.tested = self.coding.rows[model.tested.name]
        self.summary.coding = {term.name: self.coding.describe(term) for term in model.terms}
        self.summary.strata = ""
        self.design = self._with_strata(self._design(self.samples))

    def tested_rows(self) -> Floats:
        """The columns that scores are summed against, a row each."""
        return self.tested if len(self.tested) > 1 else self.design.x[None]

    def _explain_outer_level(self) -> None:
        self.summary.outer_unit = True
        self.summary.effect_differs_by_unit = len(self.design.common) > 0
        count = self.design.clusters.count
        if count < checks.FEW_CLUSTERS:
            warn(checks.few_outer_units(self.clusters.name, count))

    def _design(self, samples: Samples) -> Design:
        model = self.model
        coding = self.coding
        ids = samples.frame.index[self.rows]
        terms = dict(coding.rows)
        labels = dict(coding.labels)
        margins = model.known(model.margins)
        checks.check_terms(terms, model.tested, ids)
        del terms[model.tested.name]
        subjects = self.clusters.subjects
        assert subjects is not None
        plain = [term.name for term in model.terms[1:] if term.parsed is None]
        return Design(
            variable=self._variable(),
            terms=terms,
            labels=labels,
            default_terms=model.known(model.default),
            forced_terms=margins,
            ids=ids,
            subjects=subjects,
            scale=samples.scale.subset(self.rows),
            rows=self.rows,
            common_in_input=samples.common,
            time=self._time_of_series(),
            numeric_terms=tuple(column for column in plain if column not in coding.levels),
        )

    def _time_of_series(self) -> Floats | None:
        """Only the innermost units can be series: a cage's samples are not one, but those of several mice."""
        time = self.samples.time
        subjects = list(self.samples.grouping.subjects)
        if time is None or self.clusters.name not in ("", *subjects[-1:]):
            return None
        return time.to_numpy()[self.rows]

    def _variable(self) -> Variable:
        """The tested term's first column."""
        model = self.model
        if isinstance(model.tested, SurvivalTerm):
            return model.tested.variable(self.data)
        if not model.margins:
            return groups_or_number(model.tested.name, self.tested[0])
        factors = model.known([term for term in model.margins if not term.is_product])
        return Interaction(model.tested.name, self.tested[0], factors, model.known(model.margins))

    def _with_strata(self, design: Design) -> Design:
        """Their term replaces a covariate of that name. A factor of the tested product is there already."""
        name = self.clusters.strata_name
        codes = self.clusters.strata
        if (
            codes is None
            or not codes.any()
            or (name in design.variable.factors and name in self.coding.levels)
        ):
            return design
        self.summary.strata = name
        if name in (design.name, *design.forced_terms):
            name += " (strata)"
        rows = indicators([codes])[1:]
        labels = [f"{name}[stratum {k}]" for k in range(1, len(rows) + 1)]
        return replace(
            design,
            terms={**design.terms, name: rows},
            labels={**design.labels, name: labels},
            forced_terms=(name, *design.forced_terms),
            numeric_terms=tuple(term for term in design.numeric_terms if term != name),
            # Whole units cannot be relabelled within strata that cut across them.
            strata=None if design.clusters.changes(codes.astype(float)) else codes,
        )

    def _groups(self) -> tuple[np.ndarray, list[str]]:
        """Level codes and names of the tested column that has a reference, levels, or two values."""
        columns = sorted(self.model.tested.columns, key=lambda name: name not in self.model.references)
        for column in columns:
            if levels := self.coding.levels.get(column):
                self.summary.reference = levels[0] if column in self.model.tested.key else None
                return self.coding.relevel(column, self.data[column]).codes, levels
        for column in columns:
            distinct, codes = np.unique(self.data[column], return_inverse=True)
            if len(distinct) == 2:
                return codes, list(map(label, distinct))
        return np.empty(0), []

    def _describe(self) -> None:
        design = self.design
        summary = self.summary
        summary.n_samples = len(self.rows)
        grouping = self.samples.grouping
        counts = [int(codes.max()) + 1 for codes in grouping.nested_codes(self.rows)]
        summary.subject_columns = dict(zip(grouping.subjects, counts, strict=True))
        summary.strata_columns = tuple(grouping.strata)
        summary.cohort_column = next(iter(grouping.cohort), "")
        summary.n_subjects = design.clusters.count
        codes, levels = self._groups()
        #: For each level of the tested variable, the input's positions of the samples analysed in it.
        self.groups = {level: self.rows[codes == k] for k, level in enumerate(levels) if k in codes}
        summary.per_level = {
            level: (int((codes == k).sum()), len(np.unique(design.subjects[codes == k])))
            for k, level in enumerate(levels)
            if level in self.groups
        }
        compared = self._compared_levels()
        summary.small_groups = tuple(level for level, (_, count) in compared.items() if count < FEW_SUBJECTS)
        summary.subject = self.clusters.name
        if summary.strata:
            summary.n_strata = len(np.unique(design.terms[design.forced_terms[0]], axis=1).T)
        summary.layout = _layout(design, self.tested)

    def _compared_levels(self) -> dict[str, tuple[int, int]]:
        """Those that need enough subjects. A time to event needs events, but nobody need be censored."""
        is_survival = isinstance(self.model.tested, SurvivalTerm)
        return {
            level: n for level, n in self.summary.per_level.items() if not is_survival or level != CENSORED
        }

    def _check(self) -> None:
        design = self.design
        summary = self.summary
        if self.samples.doubt_of_time and series_weight(design):
            raise ValueError(self.samples.doubt_of_time)
        checks.check_subjects(design, self._compared_levels(), self.clusters.name)
        checks.check_strata(self.tested, self.clusters, design.name)
        summary.aliased = checks.find_aliases(design, self.tested, len(self.tested) if self._is_factor else 1)
        expected = {*self.model.derived, *self._absorbed_by_strata()}
        if unexpected := [column for column in summary.aliased if column not in expected]:
            warn(f"Covariates {listed(unexpected)} are constant or follow from the others, and were dropped.")
        if self.model.tested.parsed is None and design.variable.kind == "number":
            checks.warn_of_trend(design)

    def _absorbed_by_strata(self) -> list[str]:
        """The covariate columns that differ between strata and not within them."""
        design = self.design
        strata = self.clusters.strata
        return [
            column
            for name, rows in (design.terms if strata is not None else {}).items()
            for row, column in zip(rows, design.labels[name], strict=True)
            if np.ptp(row) and not varies_in(row, strata).any()  # type: ignore[arg-type]
        ]

    def _choose_contrasts(self, samples: Samples, requests: Sequence[Request]) -> dict[str, Contrast]:
        term = self.model.tested
        summary = self.summary
        levels = self.coding.levels
        is_survival = isinstance(term, SurvivalTerm)
        factors = {name: levels[name] for name in term.columns if name in levels and not is_survival}
        orders = trend_orders(samples.frame, factors) if TREND in requests else {}
        changing = [name for name in term.columns if varies_in(self.data[name], self.design.subjects).any()]
        contrasts = Contrasts(term, self.coding, summary.reference, orders, changing).choose(requests)
        if not factors and term.parsed is None and list(self.groups) == ["0", "1"]:
            contrasts = {
                key: replace(contrast, words="1 against 0", kind=ContrastKind.INDICATOR)
                for key, contrast in contrasts.items()
            }
        summary.comparisons = {key: contrast.words for key, contrast in contrasts.items()}
        if term.is_product and factors:
            summary.coding[term.name] = "; ".join(summary.comparisons.values())
        if self._is_factor and list(requests) != [REFERENCE]:
            summary.coding[term.name] = f"factor: {listed(levels[term.name], 20)}"
        return contrasts

    def in_cohort(self, name: str, members: Bools, scale: Scale) -> "Study":
        """The same terms and contrasts on some of the input's samples, which have their own `scale`."""
        keep = members[self.rows]
        part = copy(self)
        part.cohort = name
        part.rows = self.rows[keep]
        part.tested = self.tested[:, keep]
        part.data = {column: values[keep] for column, values in self.data.items()}
        part.design = replace(without_idle_rows(self.design.subset(keep)), scale=scale.subset(part.rows))
        part.summary = replace(self.summary, abundance=scale.kind, dropped={}, missing={})
        part._designs = None
        part._describe()
        return part

    def rescale(self, scale: Scale, reference_taxa: pd.Index) -> None:
        self.design = replace(self.design, scale=scale)
        self.reference_taxa = reference_taxa
        self.summary.normalization = scale.normalization
        self._designs = None

    def divisors(self) -> pd.Series:
        """What each analysed sample is divided by, in the units of the table."""
        order = np.argsort(self.rows)
        scale = self.design.scale
        return pd.Series((scale.size_factor / scale.to_reads)[order], self.design.ids[order])

    def sample_columns(self) -> pd.DataFrame:
        """The tested columns as they were read, and those of units and time, in the input's order."""
        order = np.argsort(self.rows)
        rows = self.rows[order]
        time = self.samples.time
        columns = {name: factor[rows] for name, factor in self.samples.grouping.factors.items()}
        if time is not None:
            columns[str(time.name)] = time.to_numpy()[rows]
        for name in self.model.tested.columns:
            columns[name] = self.coding.relevel(name, self.data[name])[order]
        return pd.DataFrame(columns, self.samples.frame.index[rows])

    def designs(self) -> dict[str, Design]:
        """Each contrast's, by its key."""
        if self._designs is None:
            self._designs = {key: self._design_of(contrast) for key, contrast in self.contrasts.items()}
        return self._designs

    def _design_of(self, contrast: Contrast) -> Design:
        if not contrast.steps and len(self.tested) > 1:
            return column_given_others(self.design, self.tested, contrast.column)
        x = self._scores(contrast) if contrast.steps else self.tested[0]
        is_checked = not self.cohort and np.array_equal(x, self.tested[0])
        return self.design if is_checked else where_scored(self.design, x)

    def _scores(self, contrast: Contrast) -> Floats:
        x = np.ones(len(self.rows))
        for name in self.model.tested.columns:
            values = self.data[name]
            if contrast.kind is ContrastKind.AGAINST_REST:
                x *= values == contrast.level
            elif steps := contrast.steps.get(name):
                places = [steps.index(level) if level in steps else np.nan for level in values.categories]
                x *= np.array(places)[values.codes]
            else:
                x *= values - values.mean()
        return x

    def directions(self) -> list[Design]:
        """For a term of several columns: each level or cell against the rest."""
        if len(self.tested) == 1:
            return []
        if self._is_factor:
            return each_against_rest(self.design, [1 - self.tested.sum(axis=0), *self.tested])
        return each_against_rest(self.design, self.coding.cells(self.model.tested, self.data))


def _layout(design: Design, tested: Floats) -> Layout:
    clusters = design.clusters
    if is_series(design):
        return Layout.SERIES_PER_SUBJECT if clusters.repeated else Layout.ONE_SERIES
    if not clusters.repeated:
        return Layout.INDEPENDENT
    return Layout.WITHIN_SUBJECTS if any(map(clusters.changes, tested)) else Layout.BETWEEN_SUBJECTS
