"""Which terms a model has: the tested one, and covariates from names or formulas."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any

from skda._design.model.expressions import columns_in, disguised, revealed, with_placeholders
from skda._messages import listed
from skda._spelling import option

_FORMULA_SYNTAX = re.compile(r"[+*:(~`]")
# Quoted text is matched whole, so that the words in it are passed over.
_BARE_NAME = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])(?!np\.)[A-Za-z]\w*(?![\w(]|=[^=])""")
_AS_FACTOR = re.compile(r"C\((\w+)\)")


@dataclass(frozen=True)
class Term:
    """A column, or, if `parsed` is set, a formulaic term on `columns`. `factors` were written in C().

    In `parsed`, columns go by their `disguised` names.
    """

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
        if self.parsed is None:
            return frozenset([self.name])
        return frozenset(revealed(factor.expr, self.columns) for factor in self.parsed.factors)


def stored_name(header: str) -> str:
    """The name that a file's column has in `obs`, where it must be one that h5ad can store."""
    return {"_index": "index", ".": "_"}.get(header, header.replace("/", "_"))


def find_column(name: object, columns: Iterable[str]) -> str | None:
    """The column that `name` means: itself, the one read with that header, or the only one but for case."""
    known = set(columns)
    stored = stored_name(str(name))
    if str(name) in known or stored in known:
        return str(name) if str(name) in known else stored
    alike = [column for column in known if str(column).casefold() == stored.casefold()]
    return alike[0] if len(alike) == 1 else None


def require_column(name: object, columns: Iterable[str], role: str) -> str:
    if (found := find_column(name, columns := list(columns))) is None:
        valid = f"The columns are {listed(columns, 40)}." if columns else "No metadata was given."
        raise ValueError(f"Unknown {role} column {str(name)!r}. {valid}")
    if columns.count(found) > 1:
        raise ValueError(f"Duplicate metadata columns: {found!r}.")
    return found


def _name_of(item: object, columns: Sequence[str]) -> str:
    """An array's column may be given by its number."""
    numbered = isinstance(item, Integral) and str(item) not in columns and f"x{item}" in columns
    return f"x{item}" if numbered else find_column(item, columns) or str(item)


def _from_factors(factors: Sequence[Any], columns: Sequence[str], role: str) -> Term:
    """C(x) becomes the column x read as a factor, so that it is the same term wherever it appears."""
    from formulaic.parser.types import Factor
    from formulaic.parser.types import Term as Parsed

    wrapped = {f.expr: match[1] for f in factors if (match := _AS_FACTOR.fullmatch(f.expr))}
    factors = [Factor(wrapped[f.expr], eval_method="lookup") if f.expr in wrapped else f for f in factors]
    known = {disguised(name): name for name in columns}
    names = (
        known.get(name, name)
        for f in factors
        for name in ([f.expr] if f.eval_method.value == "lookup" else columns_in(f.expr, known))
    )
    used = tuple(require_column(name, columns, role) for name in dict.fromkeys(names))
    as_factors = tuple(known[name] for name in wrapped.values())
    if len(factors) == 1 and factors[0].eval_method.value == "lookup":
        return Term(used[0], used, None, as_factors)
    return Term(revealed(str(Parsed(factors)), used), used, Parsed(factors), as_factors)


def parse(text: object, columns: Sequence[str], role: str) -> list[Term]:
    """The terms of a column name or a formula."""
    text = _name_of(text, columns)
    if text in columns or not _FORMULA_SYNTAX.search(text):
        name = require_column(text, columns, role)
        return [Term(name, (name,))]
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    safe = with_placeholders(text, columns, lambda name: require_column(name, columns, role))
    safe = _BARE_NAME.sub(
        lambda word: disguised(found) if (found := find_column(word[0], columns)) else word[0], safe
    )
    try:
        terms = list(Formula(safe.strip().removeprefix("~")))
        return [_from_factors(term.factors, columns, role) for term in terms if term.degree > 0]
    except (FormulaicError, SyntaxError, AttributeError, TypeError) as error:
        reason = revealed(str(error).splitlines()[0], columns)
        raise ValueError(
            f"The {role} {text!r} is neither a column nor the right-hand side of a formula ({reason}) "
            f"The columns are {listed(columns, 40)}."
        ) from None


def parse_variable(text: object, columns: Sequence[str]) -> tuple[Term, list[Term]]:
    """The tested term, and the lower-order terms without which an interaction means nothing."""
    terms = parse(text, columns, "variable")
    tested = max(terms, key=lambda term: len(term.key), default=None)
    if tested is None or any(not term.key <= tested.key for term in terms):
        raise ValueError(
            f"Each `{option('variable')}` must be one term, not {text!r}. "
            f"Name several one by one, or put the others in `{option('covariates')}`."
        )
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
            f"The tested variable {tested.name!r} is also a covariate. Leave it out of the covariates."
        )
    return [term for item in items for term in parse(item, columns, "covariate") if term.key != tested.key]
