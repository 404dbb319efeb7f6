"""Metadata becomes a study: the samples that can be analysed, and the comparisons to make on them."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Bools, Floats, Ints
from skda._design.comparisons import (
    column_given_others,
    each_against_rest,
    with_variable_where_known,
    without_redundant_rows,
)
from skda._design.design import Design
from skda._design.forms import SharedForms
from skda._design.model import checks, study_facts
from skda._design.model.coding import Coding, label
from skda._design.model.contrasts import TREND, Contrast, ContrastKind, Contrasts, contrast_scores
from skda._design.model.design_matrix import make_design, needs_strata_term, with_strata
from skda._design.model.grouping import varies_in
from skda._design.model.idle_strata import without_idle_strata
from skda._design.model.model import Model
from skda._design.model.nesting import dependent_level
from skda._design.model.reference import choose_references
from skda._design.model.samples import Samples, arrange_samples, choose_samples
from skda._design.model.survey import check_survey
from skda._design.model.survival import SurvivalTerm
from skda._design.series import series_weight
from skda._inputs.metadata.order import trend_orders
from skda._inputs.table.scale import Scale
from skda._messages import warn


class Study:
    """One tested term. `rows` are the input's positions of the samples analysed, in the order of designs."""

    def __init__(self, samples: Samples, model: Model) -> None:
        self.samples = samples
        self.model = model
        self.cohort = ""
        self.reference_taxa = pd.Index([])
        #: The covariates' functional forms, if it shares them with other studies.
        self.forms: SharedForms | None = None
        self._designs: dict[str, Design] | None = None
        self.summary = study_facts.summary_of_arguments(samples, model)
        data = samples.read(model)
        rows = choose_samples(samples, data, model.tested, self.summary)
        rows = without_idle_strata(samples, [data[name] for name in model.tested.columns], rows, self.summary)

        # The variable suggests a level of nested units, and the taxa may call for one further out.
        self._arrange(data, rows, level=None)
        outer_levels = samples.grouping.nested_codes(self.rows)[: self.clusters.level]
        level = dependent_level(self.design, self.tested_rows(), outer_levels)
        if level is not None:
            self._arrange(data, rows, level)
            self.summary.outer_unit = True
            self.summary.effect_differs_by_unit = len(self.design.common) > 0

        self._count_groups()
        self._check()
        self.contrasts = self._choose_contrasts()
        summary = self.summary
        summary.comparisons = {key: contrast.words for key, contrast in self.contrasts.items()}
        summary.coding = study_facts.describe_coding(model, self.coding, self.contrasts)
        summary.covariates = tuple(term.name for term in model.terms[1:] if term.name not in summary.aliased)

    @property
    def _is_factor(self) -> bool:
        return self.model.tested.name in self.coding.levels

    def _arrange(self, data: dict[str, Any], rows: Ints, level: int | None) -> None:
        """Make the design, with the units of inference at this level of their nesting."""
        model = self.model
        self.rows, self.clusters = arrange_samples(self.samples, data, model.tested, rows, level)
        self.data = {column: values[self.rows] for column, values in data.items()}
        self.coding = Coding(model.terms, self.data, choose_references(model, self.data, self.clusters))
        self.tested = self.coding.rows[model.tested.name]
        self.design = make_design(self.samples, model, self.rows, self.data, self.coding, self.clusters)
        self.summary.kind = self.design.variable.kind
        self.summary.strata = ""
        if needs_strata_term(self.design, self.coding, self.clusters):
            self.design = with_strata(self.design, self.clusters)
            self.summary.strata = self.clusters.strata_name

    def tested_rows(self) -> Floats:
        """The columns that scores are summed against, a row each."""
        return self.tested if len(self.tested) > 1 else self.design.x[None]

    def _find_groups(self) -> tuple[dict[str, Bools], str | None]:
        """The samples at each level of the tested column that has levels or two values, and its reference."""
        term = self.model.tested
        columns = sorted(term.columns, key=lambda name: name not in self.model.references)
        for column in columns:
            if levels := self.coding.levels.get(column):
                codes = self.coding.relevel(column, self.data[column]).codes
                groups = {level: codes == k for k, level in enumerate(levels) if k in codes}
                return groups, levels[0] if column in term.key else None
        for column in columns:
            values = self.data[column]
            if len(distinct := np.unique(values)) == 2:
                return {label(value): values == value for value in distinct}, None
        return {}, None

    def _count_groups(self) -> None:
        groups, reference = self._find_groups()
        #: For each level of the tested variable, the input's positions of the samples analysed in it.
        self.groups = {level: self.rows[members] for level, members in groups.items()}
        self.summary.reference = reference
        self.summary.layout = study_facts.find_layout(self.design, self.tested)
        self.summary = study_facts.with_sizes(
            self.summary, self.design, self.samples.grouping, self.clusters, groups
        )

    def _check(self) -> None:
        design = self.design
        summary = self.summary
        if self.samples.doubt_of_time and series_weight(design):
            raise ValueError(self.samples.doubt_of_time)
        check_survey(design)
        summary.too_thin = checks.check_subjects(design, study_facts.compared_levels(summary), summary)
        if design.within_subjects is True:
            checks.check_changes_within(design, self.tested, list(self.samples.grouping.subjects))
        checks.check_strata(self.tested, self.clusters, design.name)
        needed_rank = len(self.tested) if self._is_factor else 1
        summary.aliased = checks.find_aliases(design, self.tested, needed_rank)
        checks.warn_of_aliases(design, summary.aliased, self.clusters.strata, self.model.derived)
        if self.model.tested.parsed is None and design.variable.kind == "number":
            checks.warn_of_trend(design)
        if summary.outer_unit and summary.n_subjects < checks.FEW_CLUSTERS:
            warn(checks.few_outer_units(summary.subject, summary.n_subjects))

    def _choose_contrasts(self) -> dict[str, Contrast]:
        term = self.model.tested
        requests = self.model.requests
        levels = {} if isinstance(term, SurvivalTerm) else self.coding.levels
        factors = {name: levels[name] for name in term.columns if name in levels}
        orders = trend_orders(self.samples.frame, factors) if TREND in requests else {}
        changing = [name for name in term.columns if varies_in(self.data[name], self.design.subjects).any()]
        contrasts = Contrasts(term, self.coding, self.summary.reference, orders, changing).choose(requests)
        is_indicator = not factors and term.parsed is None and list(self.groups) == ["0", "1"]
        if not is_indicator:
            return contrasts
        return {
            key: replace(contrast, words="1 against 0", kind=ContrastKind.INDICATOR)
            for key, contrast in contrasts.items()
        }

    def in_cohort(self, name: str, members: Bools, scale: Scale) -> "Study":
        """The same terms and contrasts on some of the input's samples, which have their own `scale`."""
        keep = members[self.rows]
        part = copy(self)
        part.cohort = name
        part.rows = self.rows[keep]
        part.clusters = self.clusters.subset(keep)
        part.tested = self.tested[:, keep]
        part.data = {column: values[keep] for column, values in self.data.items()}
        part.design = replace(without_redundant_rows(self.design.subset(keep)), scale=scale.subset(part.rows))
        part.summary = replace(self.summary, abundance=scale.kind, dropped={}, dropped_samples=(), missing={})
        part._designs = None
        part._count_groups()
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
        x = self.tested[0]
        if contrast.steps:
            x = contrast_scores(contrast, {name: self.data[name] for name in self.model.tested.columns})
        is_checked = not self.cohort and np.array_equal(x, self.tested[0])
        return self.design if is_checked else with_variable_where_known(self.design, x)

    def directions(self) -> list[Design]:
        """For a term of several columns: each level or cell against the rest."""
        if len(self.tested) == 1:
            return []
        if self._is_factor:
            in_reference = 1 - self.tested.sum(axis=0)
            return each_against_rest(self.design, [in_reference, *self.tested])
        return each_against_rest(self.design, self.coding.cells(self.model.tested, self.data))
