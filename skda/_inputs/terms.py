"""Which terms a model has: the tested one, and covariates from names or formulas."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from skda._inputs.messages import listed

_FORMULA_SYNTAX = re.compile(r"[+*:(~`]")


@dataclass(frozen=True)
class Term:
    """A column, or, if `parsed` is set, a formulaic term on `columns`."""

    name: str
    columns: tuple[str, ...]
    parsed: Any = None
    as_factor: bool = False

    @property
    def is_product(self) -> bool:
        return self.parsed is not None and len(self.parsed.factors) > 1

    @property
    def key(self) -> frozenset[str]:
        """The same for a:b and b:a."""
        return frozenset([self.name] if self.parsed is None else (f.expr for f in self.parsed.factors))


def require_column(name: object, columns: Iterable[str], role: str) -> str:
    if str(name) not in (columns := list(columns)):
        valid = f"The columns are {listed(columns, 40)}." if columns else "No metadata was given."
        raise ValueError(f"Unknown {role} column {str(name)!r}. {valid}")
    return str(name)


def _from_factors(factors: Sequence[Any], columns: Sequence[str], role: str) -> Term:
    from formulaic import Formula
    from formulaic.parser.types import Term as Parsed

    if len(factors) == 1 and factors[0].eval_method.value == "lookup":
        return Term(factors[0].expr, (require_column(factors[0].expr, columns, role),))
    parsed = Parsed(factors)
    used = tuple(require_column(name, columns, role) for name in sorted(Formula([parsed]).required_variables))
    if len(used) == 1 and str(parsed) in (f"C({used[0]})", f"C(`{used[0]}`)"):
        return Term(used[0], used, as_factor=True)
    return Term(str(parsed), used, parsed)


def parse(text: object, columns: Sequence[str], role: str) -> list[Term]:
    """The terms of a column name or a formula."""
    text = str(text)
    if text in columns or not _FORMULA_SYNTAX.search(text):
        return [Term(text, (require_column(text, columns, role),))]
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    odd = sorted(
        (name for name in columns if name.strip() and not name.isidentifier()), key=len, reverse=True
    )
    odd = [name for name in odd if not name.isdigit()]
    if odd and "`" not in text:
        text = re.sub(r"(?<!\w)(" + "|".join(map(re.escape, odd)) + r")(?!\w)", r"`\1`", text)
    try:
        terms = list(Formula(text.strip().removeprefix("~")))
        return [_from_factors(term.factors, columns, role) for term in terms if term.degree > 0]
    except (FormulaicError, SyntaxError, AttributeError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"The {role} {text!r} is neither a column nor the right-hand side of a formula ({reason}) "
            f"The columns are {listed(columns, 40)}."
        ) from None


def parse_variable(text: object, columns: Sequence[str]) -> tuple[Term, list[Term]]:
    """The tested term, and the lower-order terms without which an interaction means nothing."""
    terms = parse(text, columns, "variable")
    tested = max(terms, key=lambda term: len(term.key), default=None)
    if tested is None or any(not term.key <= tested.key for term in terms):
        raise ValueError(f"`variable` must be one term, not {text!r}. Put the others in `covariates`.")
    factors = tested.parsed.factors if tested.is_product else ()
    margins = (subset for size in range(1, len(factors)) for subset in combinations(factors, size))
    return tested, [_from_factors(subset, columns, "variable") for subset in margins]


def parse_covariates(covariates: object, columns: Sequence[str], tested: Term) -> list[Term]:
    """A formula may hold the tested term, as `group * time` does; a list of names may not."""
    if covariates is None:
        return []
    items = (
        list(covariates)
        if isinstance(covariates, Iterable) and not isinstance(covariates, str)
        else [covariates]
    )
    if tested.name in map(str, items):
        raise ValueError(
            f"The tested variable {tested.name!r} is also a covariate, and so aliased with itself."
        )
    return [term for item in items for term in parse(item, columns, "covariate") if term.key != tested.key]
