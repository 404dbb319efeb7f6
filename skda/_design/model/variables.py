"""Several tested variables become a model each."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from skda._design.model.contrasts import PAIRWISE, REFERENCE, REST, Request, read_requests
from skda._design.model.model import WrittenTerm, describe_levels, find_holders, read_variable
from skda._design.model.terms import find_column
from skda._messages import check_unique, listed
from skda._spelling import option


def read_variables(frame: pd.DataFrame, variable: Any) -> list[WrittenTerm]:
    texts = list(variable) if pd.api.types.is_list_like(variable) else [variable]
    columns = list(frame.columns)
    if not texts:
        raise ValueError(f"{option('variable')} names nothing to test.")
    variables = [read_variable(text, columns) for text in texts]
    check_unique([variable.term.name for variable in variables], "tested variables")
    return variables


def find_variable(name: object, names: Sequence[str]) -> str:
    """A tested variable, as it was written or as results name it."""
    plain = {"".join(known.split()): known for known in names}
    written = "".join(str(name).split()).replace("`", "")
    spellings = (written, written.replace("*", ":"), written.removeprefix("C(").removesuffix(")"))
    found = find_column(name, names) or next((plain[text] for text in spellings if text in plain), None)
    if found is None:
        raise ValueError(f"Unknown variable {str(name)!r}. The tested variables are {listed(names, 40)}.")
    return found


def _factors_asked_for(
    frame: pd.DataFrame, requests: list[Request], variables: list[WrittenTerm]
) -> set[str]:
    """The columns whose levels are named, even if they are numbers. Each name must be some column's level."""
    columns = list(dict.fromkeys(name for variable in variables for name in variable.term.columns))
    factors = set(columns if {PAIRWISE, REST} & set(requests) and len(columns) == 1 else ())
    for levels in (request for request in requests if isinstance(request, tuple)):
        if not (holders := find_holders(frame, columns, levels)):
            raise ValueError(
                f"No tested column has all the levels {listed(sorted(levels), 20)} of {option('contrasts')}. "
                f"{describe_levels(frame, columns)}"
            )
        factors.update(holders)
    return factors


def requests_by_variable(
    frame: pd.DataFrame, contrasts: Any, variables: list[WrittenTerm]
) -> tuple[dict[str, list[Request]], set[str]]:
    """The contrasts asked of each variable, and the columns that they make factors."""
    by_name = {variable.term.name: variable for variable in variables}
    if not isinstance(contrasts, Mapping):
        shared = read_requests(contrasts)
        return dict.fromkeys(by_name, shared), _factors_asked_for(frame, shared, variables)
    requests: dict[str, list[Request]] = {name: [REFERENCE] for name in by_name}
    factors = set[str]()
    for text, asked in contrasts.items():
        name = find_variable(text, list(by_name))
        requests[name] = read_requests(asked)
        factors |= _factors_asked_for(frame, requests[name], [by_name[name]])
    return requests, factors
