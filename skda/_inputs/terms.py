"""Which terms a model has: the tested one, and covariates from names or formulas."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any

from skda._inputs.messages import listed

_FORMULA_SYNTAX = re.compile(r"[+*:(~`]")
_QUOTED = re.compile(r"`([^`]*)`")
_AS_FACTOR = re.compile(r"C\((?:`([^`]*)`|(\w+))\)")


@dataclass(frozen=True)
class Term:
    """A column, or, if `parsed` is set, a formulaic term on `columns`. `factors` were written in C()."""

    name: str
    columns: tuple[str, ...]
    parsed: Any = None
    factors: tuple[str, ...] = ()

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
    if columns.count(str(name)) > 1:
        raise ValueError(f"Duplicate metadata columns: {str(name)!r}.")
    return str(name)


def _name_of(item: object, columns: Sequence[str]) -> str:
    """An array's column may be given by its number."""
    numbered = isinstance(item, Integral) and str(item) not in columns and f"x{item}" in columns
    return f"x{item}" if numbered else str(item)


def _names_in(factor: Any, columns: Sequence[str]) -> list[str]:
    """The columns that a factor reads. Formulaic's own list lacks those in splines and named `center`."""
    from formulaic.transforms import TRANSFORMS

    if factor.eval_method.value == "lookup":
        return [factor.expr]
    nodes = list(ast.walk(ast.parse(_QUOTED.sub("0", factor.expr))))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    bare = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
    return _QUOTED.findall(factor.expr) + [name for name in bare if name in columns or name not in TRANSFORMS]


def _from_factors(factors: Sequence[Any], columns: Sequence[str], role: str) -> Term:
    """C(x) becomes the column x read as a factor, so that it is the same term wherever it appears."""
    from formulaic.parser.types import Factor
    from formulaic.parser.types import Term as Parsed

    matches = {f.expr: _AS_FACTOR.fullmatch(f.expr) for f in factors if f.expr not in columns}
    wrapped = {expr: match[1] or match[2] for expr, match in matches.items() if match}
    factors = [Factor(wrapped[f.expr], eval_method="lookup") if f.expr in wrapped else f for f in factors]
    names = (name for f in factors for name in _names_in(f, columns))
    used = tuple(require_column(name, columns, role) for name in dict.fromkeys(names))
    if len(factors) == 1 and factors[0].eval_method.value == "lookup":
        return Term(used[0], used, None, tuple(wrapped.values()))
    return Term(str(Parsed(factors)), used, Parsed(factors), tuple(wrapped.values()))


def parse(text: object, columns: Sequence[str], role: str) -> list[Term]:
    """The terms of a column name or a formula."""
    text = _name_of(text, columns)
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
    if tested.name in (_name_of(item, columns) for item in items):
        raise ValueError(
            f"The tested variable {tested.name!r} is also a covariate, and so aliased with itself."
        )
    return [term for item in items for term in parse(item, columns, "covariate") if term.key != tested.key]
