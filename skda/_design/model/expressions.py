"""What of a formula may reach formulaic, which evaluates its terms as Python.

Column names come from files, so an odd one is replaced by a placeholder. A header may also be passed on as
a covariate without being a column, so a term may hold only arithmetic and the functions listed here.
"""

import ast
import keyword
import re
from collections.abc import Callable, Collection, Iterable

import numpy as np

_CONTRASTS = ("treatment", "SAS", "sum", "helmert", "diff", "poly", "custom")
_SUMMARIES = ("mean", "median", "std", "var", "min", "max", "sum", "quantile", "clip", "round", "where")
_FUNCTIONS = {
    *("C", "I", "bs", "cr", "cs", "cc", "poly", "center", "scale", "standardize", "lag", "hashed"),
    *("Treatment", "Sum", "Helmert", "Diff", "Poly"),
    *("log", "log2", "log10", "exp", "exp2", "exp10", "abs", "round", "pow", "int", "float", "bool", "str"),
    *(f"contr.{name}" for name in _CONTRASTS),
    *(f"np.{name}" for name, member in vars(np).items() if isinstance(member, np.ufunc)),
    *(f"np.{name}" for name in (*_SUMMARIES, "percentile", "digitize", "isin", "pi", "e", "inf")),
}
_METHODS = {*_SUMMARIES, "abs", "astype", "between", "isin", "rank", "map"}
_NO_NAME = "0123456789 .,+-*/:()=_"  # a header of these alone could be any part of a formula
_SYNTAX = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


def disguised(name: str) -> str:
    """A column's name in formulaic: its own if Python reads that as a variable, or else a placeholder."""
    is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain and not name.startswith("_") else f"_{name.encode().hex()}_"


def revealed(text: str, columns: Iterable[str]) -> str:
    """Put the names of `columns` back in place of their placeholders."""
    names = {disguised(name): name for name in columns}
    return re.sub(r"\b_[0-9a-f]*_\b", lambda match: names.get(match[0], match[0]), text)


def with_placeholders(formula: str, columns: Collection[str], resolve: Callable[[str], str]) -> str:
    """Disguise the columns that a formula names, as written or in backticks. `resolve` looks a name up."""
    odd = [name for name in columns if (disguised(name) != name or "_" in name) and name.strip(_NO_NAME)]
    # A slash in a file's header is an underscore in the column's name.
    spellings = [re.escape(name).replace("_", "[_/]") for name in sorted(odd, key=len, reverse=True)]

    def replace(match: re.Match[str]) -> str:
        if match["quoted"] is not None:
            return disguised(resolve(match["quoted"]))
        name = match["name"]
        if name is None:
            return match[0]
        if name not in columns and all(part in columns or part.isdigit() for part in name.split("/")):
            return "/".join(disguised(part) if part in columns else part for part in name.split("/"))
        return disguised(resolve(name))

    names = "|".join(spellings) or "(?!)"
    return re.sub(
        rf"""`(?P<quoted>[^`]*)`|(?<!\w)(?P<name>{names})(?!\w)|'[^']*'|"[^"]*\"""", replace, formula
    )


def columns_in(expression: str, columns: Collection[str]) -> list[str]:
    """The variables that an expression reads. Raises a SyntaxError if it does more than compute with them."""

    def read(node: ast.AST) -> list[str]:
        if isinstance(node, ast.Name):
            return [node.id] if node.id in columns or node.id not in _FUNCTIONS else []
        if isinstance(node, ast.Attribute) and ast.unparse(node) in _FUNCTIONS:
            return []
        if isinstance(node, ast.Call):
            parts: list[ast.AST] = [*node.args, *node.keywords]
            if ast.unparse(node.func) not in _FUNCTIONS:
                if not (isinstance(node.func, ast.Attribute) and node.func.attr in _METHODS):
                    raise SyntaxError(f"{ast.unparse(node.func)} is not a function that formulas may call.")
                parts.insert(0, node.func.value)
        elif isinstance(node, _SYNTAX):
            parts = list(ast.iter_child_nodes(node))
        else:
            raise SyntaxError(f"{ast.unparse(node)} is not arithmetic on columns.")
        return [name for part in parts for name in read(part)]

    if "`" in expression:
        raise SyntaxError("A backtick is out of place.")
    return read(ast.parse(expression.strip(), mode="eval"))
