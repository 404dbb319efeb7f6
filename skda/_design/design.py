"""One comparison as arrays: a single tested column, and all that it is adjusted for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import span_of
from skda._design.clusters import Clusters
from skda._design.model.facts import CovariateForm
from skda._design.variables.base import Variable
from skda._inputs.table.scale import Scale


def fixed_uniform(positions: Ints, seed: int = 0) -> Floats:
    """A number in (0, 1) per position that depends on nothing but the position and the seed."""
    mixed = pd.util.hash_array(pd.util.hash_array(positions + 1) + np.uint64(seed))
    return ((mixed >> np.uint64(12)) + 0.5) / 2.0**52


def orientation(values: Floats) -> int:
    """1 or -1, by whether the first change along `values` is a rise. Negating them reverses it.

    A design's samples have a fixed order. So a step that must work from one end of a variable, such as
    a random draw, can choose that end by this, and the variable's sign then does not matter.
    """
    first_change = (values != values[0]).argmax()
    return -1 if values[first_change] < values[0] else 1


@dataclass(frozen=True)
class FunctionalForm:
    """A numeric covariate's nonlinear terms."""

    rows: Floats
    facts: CovariateForm


@dataclass(frozen=True)
class Design:
    """Samples are sorted by subject and by their contents, so nothing depends on their order or names."""

    variable: Variable
    #: Each covariate term's rows of the design matrix and their names, and the terms used by default.
    terms: Mapping[str, Floats]
    labels: Mapping[str, list[str]]
    default_terms: tuple[str, ...]
    #: Terms that every model adjusts for, such as the main effects of a tested interaction and the strata.
    forced_terms: tuple[str, ...]
    ids: pd.Index
    #: A code per sample for the unit of inference.
    subjects: Ints
    scale: Scale
    #: The positions of its samples in the input.
    rows: Ints
    #: The reads of the table's commonest taxa in all of the input's samples. Designs share one copy.
    common_in_input: Floats
    #: Each sample's position in time, if the study names one.
    time: Floats | None = None
    #: Where each sample was taken (axes × samples), if the study names coordinates.
    points: Floats | None = None
    #: Why the variable cannot be tested on these samples, if it cannot.
    skip_reason: str | None = None
    #: The terms that are plain numeric columns, which may be given nonlinear terms.
    numeric_terms: tuple[str, ...] = ()
    #: The terms that are products of others.
    product_terms: tuple[str, ...] = ()
    #: A code per sample for the blocks within which x is compared. Their indicators are a forced term.
    strata: Ints | None = None
    #: The numeric terms that have more than a slope; see `forms`.
    forms: Mapping[str, FunctionalForm] = field(default_factory=dict)
    #: The caller's choice of whether subjects are compared only with themselves; see `within`.
    within_subjects: bool | str = "auto"
    #: A code per sample for the innermost subjects, where the unit of inference is an outer one.
    inner_subjects: Ints | None = None
    #: Where subjects are compared only with themselves, the variable's changes within them, in its own units.
    changes_as_given: Floats | None = None

    @property
    def name(self) -> str:
        return self.variable.name

    @cached_property
    def x(self) -> Floats:
        """The column that scores are summed against."""
        return self.variable.x

    @property
    def common(self) -> Floats:
        """The reads of the table's commonest taxa, before any subsampling: taxa × samples, or no rows."""
        reads = self.common_in_input.take(self.rows, axis=1)
        return reads[reads.any(axis=1)]

    def with_fitted_variable(self) -> "Design":
        variable = self.variable.given(self)
        return self if variable is self.variable else replace(self, variable=variable)

    def with_values(self, values: Floats) -> "Design":
        """With another column of the tested term as its variable."""
        return replace(self, variable=self.variable.with_values(values))

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters(self.subjects)

    @cached_property
    def within(self) -> bool:
        """Whether x, or a factor of it, changes within any subject: a product is 0 at a reference level."""
        factors = (row for name in self.variable.factors for row in self.terms[name])
        return any(map(self.clusters.changes, (self.x, *factors)))

    @cached_property
    def centred(self) -> Floats:
        return self.variable.centred(self)

    @property
    def variable_is_permuted(self) -> bool:
        """Whether x itself is permuted given the covariates, so that an approximate null fit is valid."""
        return not (self.variable.factors or self.within)

    @cached_property
    def cells(self) -> Floats | None:
        return self.variable.cells(self)

    @cached_property
    def noise(self) -> Floats:
        """A fixed uniform number per sample, to break ties with."""
        return fixed_uniform(np.arange(len(self.x)))

    def adjusted_for(self, names: Iterable[str] | None = None) -> list[str]:
        return list(dict.fromkeys([*self.forced_terms, *(self.default_terms if names is None else names)]))

    def rows_of(self, name: str) -> Floats:
        """A term's rows of the design matrix, with its nonlinear terms."""
        rows = self.terms[name]
        return np.vstack([rows, self.forms[name].rows]) if name in self.forms else rows

    def basis(self, names: Iterable[str] | None = None) -> Floats:
        """A basis for the intercept and the named terms, with their nonlinear terms."""
        used = tuple(self.adjusted_for(names))
        if used not in self._bases:
            self._bases[used] = span_of((row for name in used for row in self.rows_of(name)), len(self.x))
        return self._bases[used]

    @cached_property
    def _bases(self) -> dict[tuple[str, ...], Floats]:
        return {}

    def subset(self, keep: Bools) -> "Design":
        return replace(
            self,
            variable=self.variable.subset(keep),
            rows=self.rows[keep],
            time=None if self.time is None else self.time[keep],
            points=None if self.points is None else self.points[:, keep],
            terms={name: rows[:, keep] for name, rows in self.terms.items()},
            forms={name: replace(form, rows=form.rows[:, keep]) for name, form in self.forms.items()},
            ids=self.ids[keep],
            subjects=self.subjects[keep],
            inner_subjects=None if self.inner_subjects is None else self.inner_subjects[keep],
            scale=self.scale.subset(keep),
            strata=None if self.strata is None else self.strata[keep],
        )
