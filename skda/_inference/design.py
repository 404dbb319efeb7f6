"""One comparison as arrays: a single tested column, and all that it is adjusted for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skda._arrays import Floats, Ints


def extend_basis(basis: Floats, rows: Iterable[Floats]) -> Floats:
    """Add what is new in `rows` to orthogonal rows of mean square 1, whatever their units and offsets."""
    n = basis.shape[1]
    for row in rows:
        centred = row - row.mean()
        rest = centred - (basis @ centred / n) @ basis
        rest -= (basis @ rest / n) @ basis
        norm = rest @ rest
        if norm > 1e-14 * (centred @ centred) + 1e-26 * (row @ row):
            basis = np.concatenate([basis, rest[None] * np.sqrt(n / norm)])
    return basis


def spans(basis: Floats, row: Floats) -> bool:
    return len(extend_basis(basis, [row])) == len(basis)


@dataclass(frozen=True)
class Design:
    """Samples are sorted by subject, so that none of this depends on the order of the input."""

    x: Floats
    name: str
    #: Whether x is a label that could have fallen otherwise, unlike a product of covariates.
    is_label: bool
    #: The rows of each covariate term and their names, and the terms that parts use by default.
    terms: Mapping[str, Floats]
    labels: Mapping[str, list[str]]
    default_terms: tuple[str, ...]
    #: Terms that every part adjusts for, such as the main effects of a tested interaction.
    forced_terms: tuple[str, ...]
    ids: pd.Index
    subjects: Ints
    #: Abundance is value / size, and relative abundance is value / total.
    size: Floats
    total: Floats
    #: The sequencing effort, on which detection depends.
    depth: Floats
    #: A uniform number per sample that depends only on its ID.
    noise: Floats

    @cached_property
    def starts(self) -> Ints:
        """Where each subject's samples begin, and then the number of samples."""
        return np.flatnonzero(np.diff(self.subjects, prepend=-1, append=-2))

    @cached_property
    def repeated(self) -> bool:
        return bool((self.subjects[1:] == self.subjects[:-1]).any())

    @cached_property
    def within(self) -> bool:
        """Whether x changes within any subject."""
        return bool(((self.subjects[1:] == self.subjects[:-1]) & (self.x[1:] != self.x[:-1])).any())

    @cached_property
    def binary(self) -> bool:
        return self.is_label and bool(((self.x == self.x.min()) | (self.x == self.x.max())).all())

    def adjusted_for(self, names: Iterable[str] | None = None) -> list[str]:
        return list(dict.fromkeys([*self.forced_terms, *(self.default_terms if names is None else names)]))

    def basis(self, names: Iterable[str] | None = None, *, depth: bool = False) -> Floats:
        """An intercept and the named terms. With `depth`, log depth too if it varies enough to matter."""
        key = (tuple(self.adjusted_for(names)), depth and self.depth_matters)
        if key not in self._bases:
            if key[1]:
                wider = extend_basis(self.basis(key[0]), [np.log(self.depth)])
                self._bases[key] = self.basis(key[0]) if spans(wider, self.x) else wider
            else:
                rows = (row for name in key[0] for row in self.terms[name])
                self._bases[key] = extend_basis(np.ones((1, len(self.x))), rows)
        return self._bases[key]

    @cached_property
    def _bases(self) -> dict[tuple[tuple[str, ...], bool], Floats]:
        return {}

    @cached_property
    def depth_matters(self) -> bool:
        # Below this, even a depth that follows x exactly moves a score by under a third of its SD.
        return bool(np.log(self.depth).var() * len(self.depth) > 1)

    def subset(self, keep: NDArray[np.bool_]) -> "Design":
        arrays = ("x", "ids", "subjects", "size", "total", "depth", "noise")
        terms = {name: rows[:, keep] for name, rows in self.terms.items()}
        return replace(self, terms=terms, **{name: getattr(self, name)[keep] for name in arrays})
