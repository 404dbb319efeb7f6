"""Metadata becomes a study: the samples that can be analysed, and the comparisons to make on them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from skda._arrays import Floats
from skda._inference.design import Design
from skda._inputs import checks
from skda._inputs.coding import Coding, label
from skda._inputs.comparisons import column_given_others, each_against_rest, level_against_reference
from skda._inputs.description import DesignSummary
from skda._inputs.ids import keyed_uniform
from skda._inputs.messages import listed, warn
from skda._inputs.model import Model
from skda._inputs.samples import choose_samples
from skda._inputs.scale import Scale
from skda._methods.analysis import Analysis, Comparison
from skda._methods.columns import Method


class Study:
    """`rows` are the positions in the input of the samples analysed, in the order that designs use."""

    def __init__(self, frame: pd.DataFrame, model: Model, subject: pd.Series | None, scale: Scale) -> None:
        self.model, self.n_input, name = model, len(frame), model.tested.name
        self.summary = DesignSummary(name, abundance=scale.kind, normalization=scale.normalization)
        data = model.read(frame)
        self.rows, subjects = choose_samples(frame.index, data, model.tested, subject, scale, self.summary)
        self.data = {column: values[self.rows] for column, values in data.items()}
        self.factor = scale.factor[self.rows]
        self.coding = Coding(model.terms, self.data, model.references)
        self._is_factor = name in self.coding.levels
        terms, ids = dict(self.coding.rows), frame.index[self.rows]
        checks.check_terms(terms, model.tested, ids)
        self.tested = terms.pop(name)
        self.design = Design(
            self.tested[0], name, not model.tested.is_product, terms, self.coding.labels,
            model.known(model.default), model.known(model.margins), ids, subjects,
            scale.size[self.rows], scale.total[self.rows], scale.depth[self.rows], keyed_uniform(ids),
        )  # fmt: skip
        self._describe()
        self._check()

    def _groups(self) -> tuple[np.ndarray, list[str]]:
        """Level codes and names of the tested column that has a reference, levels, or two values."""
        columns = [*self.model.references, *self.model.tested.columns]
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
        design, summary = self.design, self.summary
        summary.n_samples, summary.n_subjects = len(self.rows), len(design.starts) - 1
        summary.coding = {term.name: self.coding.describe(term) for term in self.model.terms}
        codes, levels = self._groups()
        for k, level in enumerate(levels):
            members = design.subjects[codes == k]
            summary.per_level[level] = (len(members), len(np.unique(members)))
        summary.design = "independent samples"
        if design.repeated:
            within = any(replace(design, x=row).within for row in self.tested)
            how = "changes within" if within else "differs between"
            summary.design = f"repeated measures; {design.name} {how} subjects"

    def _check(self) -> None:
        design, summary = self.design, self.summary
        checks.check_subjects(design, summary.per_level)
        summary.aliased = checks.find_aliases(design, self.tested, len(self.tested) if self._is_factor else 1)
        if own := [column for column in summary.aliased if column not in self.model.derived]:
            warn(f"Covariates {listed(own)} are constant or aliased with others, and were dropped.")
        if self.model.tested.parsed is None and not self._is_factor:
            checks.warn_of_trend(design)

    def rescale(self, size: Floats, normalization: str) -> None:
        self.design = replace(self.design, size=size)
        self.summary.normalization = normalization

    def analysis(self, prepare: Callable[[Design], Method], calibrated: bool) -> Analysis:
        analysis = Analysis(self.contrasts(), self.directions(), prepare, calibrated)
        if any(detection.tied for detection in analysis.detections):
            self.summary.notes.append(
                f"Depth follows {self.design.name} too closely to be adjusted for, "
                "so the deeper samples were thinned to match the others."
            )
        if any(detection.stark for detection in analysis.detections):
            warn(self.summary.notes[-1])
        return analysis

    def contrasts(self) -> dict[str, Comparison]:
        """Each level against the reference, or each column of the term given the others."""
        name = self.design.name
        labels = self.coding.levels[name][1:] if self._is_factor else self.coding.labels[name]
        if len(labels) == 1:
            return {labels[0]: Comparison(self.design)}
        compare = level_against_reference if self._is_factor else column_given_others
        return {level: compare(self.design, self.tested, k) for k, level in enumerate(labels)}

    def directions(self) -> list[Comparison]:
        """For a term of several columns: each level or cell against the rest."""
        if len(self.tested) == 1:
            return []
        if self._is_factor:
            return each_against_rest(self.design, [1 - self.tested.sum(axis=0), *self.tested])
        return each_against_rest(self.design, self.coding.cells(self.model.tested, self.data))
