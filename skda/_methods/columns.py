"""What every method returns for a chunk of taxa."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from skda._arrays import Floats
from skda._inference.intervals import Estimate

Columns = dict[str, np.ndarray]
#: Takes taxa × samples, where every taxon has a positive value.
Method = Callable[[Floats], Columns]

OK = "ok"
ABSENT = "absent"
CONSTANT = "constant"
RARE = "below min_prevalence"
SPIKE_IN = "spike-in"
TOO_FEW = "too few positive samples"
THIN = "too few subjects"
CONFOUNDED = "aliased with covariates"
NOT_CONVERGED = "not converged"
FAILED = "failed"


def tabulate(
    pvalue: Floats,
    main: Estimate,
    components: Mapping[str, Estimate],
    converged: np.ndarray | bool = True,
    labels: Mapping[str, np.ndarray] | None = None,
) -> Columns:
    """`main` supplies the effect. Each component adds its p-value and any effect of its own."""
    status = np.where(np.isnan(pvalue), TOO_FEW, np.where(converged, OK, NOT_CONVERGED)).astype(object)
    columns = {"pvalue": pvalue, **main.interval(), "effect_pvalue": main.pvalue, **(labels or {})}
    for name, component in components.items():
        columns[f"{name}_pvalue"] = component.pvalue
        columns.update({f"{name}_{key}": value for key, value in component.interval().items()})
    failed = status != OK
    return {name: np.where(failed, np.nan, value) for name, value in columns.items()} | {"status": status}


def gather(pieces: Iterable[tuple[np.ndarray, Columns]], size: int) -> Columns:
    """Join the columns of taxa at several sets of positions, with NaN wherever nothing was given."""
    joined: Columns = {}
    for positions, columns in pieces:
        for name, values in columns.items():
            if name not in joined:
                joined[name] = np.full(size, np.nan, dtype=values.dtype)
            elif values.dtype == object:
                joined[name] = joined[name].astype(object, copy=False)
            joined[name][positions] = values
    return joined


def level_column(name: str, level: str) -> str:
    """The column for one level's result, in a table that holds several levels."""
    return f"{name}[{level}]"


def levels_in(name: str, columns: Iterable[object]) -> list[str]:
    """The levels that have a `level_column` of this name."""
    return [column[len(name) + 1 : -1] for column in map(str, columns) if column.startswith(f"{name}[")]


def untested(status: str, size: int) -> Columns:
    return {"pvalue": np.full(size, np.nan), "status": np.full(size, status, dtype=object)}


def smallest_positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.inf).min(axis=1, keepdims=True)


def no_rows(values: Floats) -> Floats:
    """For a kernel that takes extra rows per taxon: none."""
    return np.empty((len(values), 0, values.shape[1]))
