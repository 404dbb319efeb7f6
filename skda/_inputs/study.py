"""Metadata becomes a study: the samples that can be analysed, and the comparisons to make on them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skda._inference.design import Design, extend_basis, spans
from skda._inputs.coding import Coding, label
from skda._inputs.description import DesignSummary
from skda._inputs.ids import keyed_uniform
from skda._inputs.messages import listed, warn
from skda._inputs.model import Model
from skda._inputs.samples import choose_samples
from skda._inputs.scale import Scale
from skda._kernels.special import Floats
from skda._methods.analysis import Comparison
from skda._methods.columns import CONFOUNDED, THIN

MOST_TESTED_COLUMNS = 50
_HANDFUL = 6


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
        terms, ids = dict(self.coding.rows), frame.index[self.rows]
        for term, rows in terms.items():
            if (bad := ~np.isfinite(rows).all(axis=0)).any():
                raise ValueError(f"The term {term!r} is NaN or infinite in samples {listed(ids[bad])}.")
        self.tested = terms.pop(name)
        if not len(self.tested) or not np.ptp(self.tested, axis=1).any():
            raise ValueError(
                f"The tested variable {name!r} takes only one value, so there is nothing to compare."
            )
        if len(self.tested) > MOST_TESTED_COLUMNS:
            raise ValueError(
                f"{name!r} has {len(self.tested)} contrasts; at most {MOST_TESTED_COLUMNS} can be tested."
            )
        self.design = Design(
            self.tested[0], name, not model.tested.is_product, terms, self.coding.labels,
            model.known(model.default), model.known(model.margins), ids, subjects,
            scale.size[self.rows], scale.reach[self.rows], scale.depth[self.rows], keyed_uniform(ids),
        )  # fmt: skip
        self._count_levels()
        self._check_aliases()
        self._describe()

    def _groups(self) -> tuple[np.ndarray, list[str]] | None:
        """Level codes and names of the first tested column that is a factor or takes two values."""
        for column in self.model.tested.columns:
            values = self.data[column]
            if isinstance(values, pd.Categorical):
                levels = self.coding.levels[column]
                self.summary.reference = levels[0]
                return values.set_categories(levels).codes, levels
        for column in self.model.tested.columns:
            distinct, codes = np.unique(self.data[column], return_inverse=True)
            if len(distinct) == 2:
                return codes, [label(float(level)) for level in distinct]
        return None

    def _count_levels(self) -> None:
        subjects, name = self.design.subjects, self.design.name
        self.groups = self._groups()
        counts = self.summary.per_level
        if self.groups is not None:
            for k, level in enumerate(self.groups[1]):
                members = subjects[self.groups[0] == k]
                counts[level] = (len(members), len(np.unique(members)))
        thin = [level for level, (_, m) in counts.items() if m < 2]
        m = len(self.design.starts) - 1
        if m < 2 or len(counts) - len(thin) < min(2, len(counts)):
            where = f"level {listed(thin)} of {name!r} has" if thin else "the study has"
            raise ValueError(
                f"The design is too thin to test: {where} only one subject (1 sample or several)."
            )
        if thin:
            warn(f"Level {listed(thin)} of {name!r} has only one subject: too thin to test on its own.")
        ways = (
            2**m if self.design.within else math.comb(m, min((k for _, k in counts.values()), default=m // 2))
        )
        if m < 40 and ways < 40 and not thin:
            warn(
                f"The design is too thin: with {m} subjects, no relabelling gives a p-value much under 0.05."
            )

    def _check_aliases(self) -> None:
        design, n = self.design, len(self.rows)
        shared = design.adjusted_for()
        basis = np.ones((1, n))
        for term in shared:
            for row, column in zip(design.terms[term], design.labels[term], strict=True):
                rank, basis = len(basis), extend_basis(basis, [row])
                if len(basis) == rank:
                    self.summary.aliased.append(column)
            if not len(design.terms[term]):
                self.summary.aliased.append(term)
        basis = extend_basis(
            basis, (row for term in design.terms if term not in shared for row in design.terms[term])
        )
        if len(basis) + len(self.tested) >= n:
            raise ValueError(
                f"Too few samples: the design is too thin to test, with n_samples = {n} for "
                f"{len(basis) + len(self.tested)} coefficients."
            )
        if self._confounded(list(design.terms)):
            needed = list(design.terms)
            for term in design.terms:
                if self._confounded(fewer := [other for other in needed if other != term]):
                    needed = fewer
            raise ValueError(
                f"The tested variable {design.name!r} is aliased with {listed(needed) or 'the intercept'}: "
                "their effects cannot be told apart. Leave that covariate out."
            )
        if loud := [column for column in self.summary.aliased if column not in self.model.derived]:
            warn(f"Covariates {listed(loud)} are constant or aliased with others, and were dropped.")

    def _confounded(self, terms: list[str]) -> bool:
        basis = replace(self.design, forced_terms=()).basis(terms)
        gained = len(extend_basis(basis, self.tested)) - len(basis)
        return gained < (len(self.tested) if self._is_factor else 1)

    @property
    def _is_factor(self) -> bool:
        return self.design.name in self.coding.levels

    def _describe(self) -> None:
        design, summary = self.design, self.summary
        summary.n_samples, summary.n_subjects = len(self.rows), len(design.starts) - 1
        summary.coding = {term.name: self.coding.describe(term) for term in self.model.terms}
        within = any(replace(design, x=row).within for row in self.tested)
        repeated = (
            f"repeated measures; {design.name} {'changes within' if within else 'differs between'} subjects"
        )
        summary.design = repeated if design.repeated else "independent samples"
        if self.model.tested.parsed is None and not self._is_factor:
            values = np.unique(design.x)
            if 2 < len(values) <= min(_HANDFUL, len(design.x) / 2) and (values == np.rint(values)).all():
                warn(
                    f"{design.name!r} holds only the integers {listed(map(label, values.tolist()), 6)} "
                    "and is read as a linear trend. "
                    f"If they are groups, make them text or use 'C({design.name})'."
                )
        if design.depth_matters and spans(extend_basis(design.basis(), [np.log(design.depth)]), design.x):
            summary.notes.append(f"Depth is aliased with {design.name} and could not be adjusted for.")
            warn(summary.notes[-1] + " A difference in detection may be due to depth alone.")

    def rescale(self, size: Floats, normalization: str) -> None:
        self.design = replace(self.design, size=size, reach=size, depth=size)
        self.summary.normalization = normalization

    def contrasts(self) -> dict[str, Comparison]:
        """Each level against the reference, on their samples alone, or each column given the others."""
        design, labels = self.design, self.coding.labels[self.design.name]
        if self._is_factor:
            labels = self.coding.levels[design.name][1:]
        if len(self.tested) == 1:
            return {labels[0]: Comparison(design)}
        contrasts = {}
        for k, level in enumerate(labels):
            others = np.delete(self.tested, k, axis=0)
            if self._is_factor:
                keep = others.sum(axis=0) == 0
                contrasts[level] = _checked(replace(design, x=self.tested[k]).subset(keep), keep)
            else:
                terms, forced = {**design.terms, design.name: others}, (*design.forced_terms, design.name)
                names = {**design.labels, design.name: labels[:k] + labels[k + 1 :]}
                contrasts[level] = _checked(
                    replace(design, x=self.tested[k], terms=terms, labels=names, forced_terms=forced)
                )
        return contrasts

    def directions(self) -> list[Comparison]:
        """For a term of several columns: each level or cell against the rest."""
        if len(self.tested) == 1:
            return []
        if self._is_factor:
            cells: Any = [1 - self.tested.sum(axis=0), *self.tested]
        else:
            cells = self.coding.cells(self.model.tested, self.data)
        basis, seen = self.design.basis(), list[Floats]()
        directions = []
        for cell in cells:
            wider = extend_basis(basis, [cell])
            if len(wider) > len(basis) and all(abs(wider[-1] @ row) < len(row) * (1 - 1e-9) for row in seen):
                seen.append(wider[-1])
                directions.append(_checked(replace(self.design, x=np.ascontiguousarray(cell))))
        return directions


def _checked(design: Design, keep: np.ndarray | None = None) -> Comparison:
    basis = design.basis(design.terms)
    sides = (design.x == design.x.max(), design.x < design.x.max()) if design.binary else ()
    if len(basis) + 1 >= len(design.x) or any(len(np.unique(design.subjects[side])) < 2 for side in sides):
        return Comparison(design, keep, THIN)
    return Comparison(design, keep, CONFOUNDED if spans(basis, design.x) else None)
