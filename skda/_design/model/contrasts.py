"""Which levels of the tested term are compared, and how each comparison is named and said."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import combinations, product
from typing import Any

import numpy as np

from skda._arrays import Floats
from skda._design.model.coding import Coding, label
from skda._design.model.survival import SurvivalTerm
from skda._design.model.terms import Term
from skda._messages import listed
from skda._spelling import option

REFERENCE, PAIRWISE, TREND, REST = _KINDS = "reference", "pairwise", "trend", "rest"
ANY_LEVEL = "any"
MOST_CONTRASTS = 300

#: A kind of contrast, or levels in rising order: a reference and a level, or the steps of a trend.
Request = str | tuple[str, ...]


class ContrastKind(StrEnum):
    #: One level against another.
    LEVELS = "levels"
    #: One level against all the others.
    AGAINST_REST = "against rest"
    #: The slope over three or more ordered levels.
    TREND = "trend"
    #: 1 against 0, in a numeric column that holds only those.
    INDICATOR = "indicator"
    #: Per unit of a number, or of a term of one column such as ``log(dose)``.
    SLOPE = "slope"
    #: One of several columns of a term such as a spline, given the others.
    COLUMN = "column"
    INTERACTION = "interaction"
    SURVIVAL = "survival"


@dataclass(frozen=True)
class Contrast:
    """One of the term's own columns given the others or, with `steps`, a product of scores.

    Each factor of `steps` scores 0, 1, … at its listed levels, and other levels' samples are left out.
    """

    key: str
    level: str
    reference: str | None
    words: str
    column: int = 0
    steps: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    kind: ContrastKind = field(kw_only=True)


def read_requests(contrasts: Any) -> list[Request]:
    """The `contrasts` argument, in which a pair is (level, reference)."""
    items = list(contrasts) if isinstance(contrasts, list | tuple) else [contrasts]
    is_flat = len(items) > 1 and not any(isinstance(item, list | tuple) for item in items)
    if is_flat and not all(item in _KINDS or ":" in str(item) for item in items):
        items = [items]  # the levels of one contrast
    requests: list[Request] = []
    for item in items or [contrasts]:
        item = item.split(":") if isinstance(item, str) and ":" in item else item
        levels = tuple(map(label, item)) if isinstance(item, list | tuple) else ()
        if 1 < len(levels) == len(set(levels)):
            requests.append(levels[::-1] if len(levels) == 2 else levels)
        elif isinstance(item, str) and item in _KINDS:
            requests.append(item)
        else:
            raise ValueError(
                f"{option('contrasts')} takes {listed(_KINDS)}, pairs of different levels, or the levels "
                f"of a trend in order; got {item!r}."
            )
    return list(dict.fromkeys(requests))


def _steps(request: Request, levels: list[str], order: tuple[str, ...] | None) -> list[tuple[str, ...]]:
    """What a request asks of one factor: nothing, if it is not about that factor."""
    if request == PAIRWISE:
        return list(combinations(levels, 2))
    if request == TREND:
        return [] if order is None else [order]
    if request == REFERENCE:
        return [(levels[0], level) for level in levels[1:]]
    return [tuple(request)] if set(request) <= set(levels) else []


@dataclass(frozen=True)
class Contrasts:
    """`orders` has the rising levels of the factors that a trend is over. `changing` differ within units."""

    term: Term
    coding: Coding
    reference: str | None
    orders: Mapping[str, tuple[str, ...]]
    changing: Sequence[str]

    def choose(self, requests: Sequence[Request]) -> dict[str, Contrast]:
        """By key. A term to which no request applies is compared with its reference."""
        if isinstance(self.term, SurvivalTerm):
            name = self.term.name
            return {name: Contrast(name, name, None, "hazard of the event", kind=ContrastKind.SURVIVAL)}
        chosen = [steps for request in requests if request != REST for steps in self._asked_by(request)]
        of_rest = self._against_rest() if REST in requests else []
        if list(requests) == [REFERENCE] or not (chosen or of_rest):
            contrasts = self._against_reference()
        elif self.term.key != set(self.term.columns):
            raise ValueError(
                f"{option('contrasts')} needs a factor or a product of plain columns, not {self.term.name!r}."
            )
        else:
            contrasts = [*map(self._of_steps, chosen), *of_rest]
        if len(contrasts) > MOST_CONTRASTS:
            raise ValueError(
                f"{self.term.name!r} has {len(contrasts)} contrasts; at most {MOST_CONTRASTS} can be tested."
            )
        by_key = {contrast.key: contrast for contrast in contrasts}
        if len(by_key) < len({tuple(contrast.steps.items()) for contrast in contrasts}):
            raise ValueError(
                f"Two contrasts of {self.term.name!r} have one name. Ask for one trend at a time."
            )
        return by_key

    def _asked_by(self, request: Request) -> list[dict[str, tuple[str, ...]]]:
        levels = {name: self.coding.levels[name] for name in self.term.columns if name in self.coding.levels}
        asked = {name: _steps(request, levels[name], self.orders.get(name)) for name in levels}
        if not any(asked.values()):
            return []
        choices = (steps or _steps(REFERENCE, levels[name], None) for name, steps in asked.items())
        return [dict(zip(levels, steps, strict=True)) for steps in product(*choices)]

    def _against_rest(self) -> list[Contrast]:
        name = self.term.name
        if self.term.is_product:
            raise ValueError(f"{option('contrasts', REST)} needs one column of groups, not {name!r}.")
        return [
            Contrast(
                f"{level} vs {REST}",
                level,
                REST,
                f"{level} against all the others",
                steps={name: (level,)},
                kind=ContrastKind.AGAINST_REST,
            )
            for level in self.coding.levels.get(name, ())
        ]

    def _against_reference(self) -> list[Contrast]:
        name = self.term.name
        named = [self._of_steps(steps) for steps in self._asked_by(REFERENCE) or [{}]]
        if name in self.coding.levels:
            return named
        labels = self.coding.labels[name]
        words = {
            contrast.level: contrast.words for contrast in named if self.term.key == set(self.term.columns)
        }
        other = "per unit of {}" if len(labels) == 1 else "{}, given the term's other columns"
        kind = ContrastKind.SLOPE if len(labels) == 1 else ContrastKind.COLUMN
        if self.term.is_product:
            kind = ContrastKind.INTERACTION
        return [
            Contrast(column, column, self.reference, words.get(column, other.format(column)), k, kind=kind)
            for k, column in enumerate(labels)
        ]

    def _of_steps(self, steps: dict[str, tuple[str, ...]]) -> Contrast:
        ends = {name: levels[1] if len(levels) == 2 else TREND for name, levels in steps.items()}
        level = ":".join(f"{name}[T.{ends[name]}]" if name in ends else name for name in self.term.columns)
        level = ends.get(self.term.name, level)
        words = self._in_words(steps)
        if self.term.is_product:
            kind = ContrastKind.INTERACTION
        elif any(len(levels) > 2 for levels in steps.values()):
            kind = ContrastKind.TREND
        else:
            kind = ContrastKind.LEVELS
        starts = {name: levels[0] for name, levels in steps.items() if len(levels) == 2}
        if all(start == self.coding.levels[name][0] for name, start in starts.items()):
            return Contrast(level, level, self.reference if starts else None, words, steps=steps, kind=kind)
        reference = ":".join(starts.values())
        return Contrast(f"{level} vs {reference}", level, reference, words, steps=steps, kind=kind)

    def _in_words(self, steps: Mapping[str, tuple[str, ...]]) -> str:
        """For a product, the change in one column comes first, and then what it is compared across."""

        def across(name: str) -> str:
            if name not in steps:
                return f"per unit of {name}"
            first, second, *rest = steps[name]
            return f"trend over {' < '.join(steps[name])}" if rest else f"{second} against {first}"

        *others, inner = sorted(
            self.term.columns, key=lambda name: (name in self.changing, name not in steps)
        )
        change = across(inner)
        if others and inner not in steps:
            change = f"change {change}"
        elif others and len(steps[inner]) == 2:
            change = "change from {} to {}".format(*steps[inner])
        return ", ".join([change, *map(across, others)])


def contrast_scores(contrast: Contrast, columns: Mapping[str, Any]) -> Floats:
    """Each sample's score: the product of its scores in the term's `columns`. NaN if it is left out."""
    product_of_scores: Any = 1.0
    for name, values in columns.items():
        if contrast.kind is ContrastKind.AGAINST_REST:
            scores = values == contrast.level
        elif steps := contrast.steps.get(name):
            of_levels = [steps.index(level) if level in steps else np.nan for level in values.categories]
            scores = np.array(of_levels)[values.codes]
        else:
            scores = values - values.mean()
        product_of_scores = product_of_scores * scores
    return product_of_scores


def find_contrast(level: object, contrasts: Mapping[str, Contrast]) -> Contrast | None:
    """By its key, its level, or a pair of level and reference. None is the whole of a term with several."""
    if level is None:
        return next(iter(contrasts.values())) if len(contrasts) == 1 else None
    wanted = ":".join(map(label, level)) if isinstance(level, tuple | list) else label(level)
    every = list(contrasts.values())
    by_key = [each for each in every if each.key == wanted]
    by_level = [each for each in every if wanted in (each.level, f"{each.level}:{each.reference}")]
    by_level_in_product = [each for each in every if f"[T.{wanted}]" in each.key]
    found = by_key or by_level or by_level_in_product
    if len(found) != 1:
        first, *others = dict.fromkeys(contrast.reference for contrast in every)
        against = "" if others or first is None else f", each against the reference {first!r}"
        raise ValueError(
            f"Unknown level {wanted!r}. The levels to test are {listed(contrasts, 50)}{against}."
        )
    return found[0]
