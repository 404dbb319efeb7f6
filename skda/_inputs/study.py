"""Metadata becomes a study: the samples that can be analysed, and the comparisons to make on them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skda._arrays import Bools, Floats
from skda._design.comparisons import (
    Comparison,
    Question,
    column_given_others,
    each_against_rest,
    level_against_reference,
)
from skda._design.design import Design
from skda._design.scale import Scale
from skda._inputs import checks
from skda._inputs.coding import Coding, label
from skda._inputs.description import DesignSummary
from skda._inputs.messages import listed, warn
from skda._inputs.model import Model
from skda._inputs.numbered import numbered_factor
from skda._inputs.samples import choose_samples

FEW_SUBJECTS = 5


class Study:
    """`rows` are the positions in the input of the samples analysed, in the order that designs use.

    `contents` has a number per sample that tells it from others, so that the order owes nothing to names.
    """

    def __init__(
        self, frame: pd.DataFrame, model: Model, subject: pd.Series | None, scale: Scale, contents: Floats
    ) -> None:
        self.model, self.n_input, name = model, len(frame), model.tested.name
        self.summary = DesignSummary(name, abundance=scale.kind, normalization=scale.normalization)
        data = model.read(frame)
        self.rows, subjects = choose_samples(
            frame.index, data, model.tested, subject, scale, contents, self.summary
        )
        self.data = {column: values[self.rows] for column, values in data.items()}
        self.coding = Coding(model.terms, self.data, model.references)
        self._is_factor = name in self.coding.levels
        terms, ids = dict(self.coding.rows), frame.index[self.rows]
        checks.check_terms(terms, model.tested, ids)
        self.tested = terms.pop(name)
        margins, labels = model.known(model.margins), dict(self.coding.labels)
        plain = [term.name for term in model.terms[1:] if term.parsed is None]
        numeric = [column for column in plain if column not in self.coding.levels]
        self.numbered = []
        for column in numeric:
            free = column not in margins and column not in model.derived
            if free and (factor := numbered_factor(column, terms[column][0], subjects)):
                terms[column], labels[column] = factor
                self.numbered.append(column)
        self.design = Design(
            x=self.tested[0],
            name=name,
            terms=terms,
            labels=labels,
            default_terms=model.known(model.default),
            forced_terms=margins,
            ids=ids,
            subjects=subjects,
            scale=scale.subset(self.rows),
            factors=model.known([term for term in model.margins if not term.is_product]),
            margins=margins,
            numeric_terms=tuple(column for column in numeric if column not in self.numbered),
        )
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
        summary.n_samples, summary.n_subjects = len(self.rows), design.units.count
        summary.coding = {term.name: self.coding.describe(term) for term in self.model.terms}
        summary.coding |= {
            name: f"factor of whole numbers; I({name}) would fit a slope" for name in self.numbered
        }
        codes, levels = self._groups()
        #: For each level of the tested variable, which of the input's samples are analysed in it.
        self.groups: dict[str, Bools] = {}
        for k, level in enumerate(levels):
            self.groups[level] = np.isin(np.arange(self.n_input), self.rows[codes == k])
            summary.per_level[level] = (int((codes == k).sum()), len(np.unique(design.subjects[codes == k])))
        summary.cautions += [
            f"Level {level!r} has only {count} subject{'s' * (count > 1)}, so its results rest on very few."
            for level, (_, count) in summary.per_level.items()
            if count < FEW_SUBJECTS
        ]
        summary.design = "independent samples"
        if design.units.repeated:
            within = any(map(design.units.changes, self.tested))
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

    def rescale(self, scale: Scale) -> None:
        self.design = replace(self.design, scale=scale)
        self.summary.normalization = scale.normalization

    def question(self) -> Question:
        return Question(self.contrasts(), self.directions())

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
