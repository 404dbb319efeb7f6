"""Labelled data is matched by ID, and only unlabelled data by position."""

from typing import Any

import numpy as np
import pandas as pd

from skda._messages import check_unique, listed, warn


def explain_mismatch(samples: pd.Index, labels: pd.Index, taxa: pd.Index | None, what: str) -> str:
    """Return an error message with the likeliest reason why some `samples` are not among `labels`."""
    missing = samples[~samples.isin(labels)]
    if taxa is not None and taxa.isin(labels).mean() > max(0.5, samples.isin(labels).mean()):
        return (
            f"The table seems to be transposed: the IDs of {what} match its columns, not its rows. "
            "Pass samples × taxa, for example `table.T`."
        )
    message = f"{len(missing)} of {len(samples)} sample IDs are not in {what}: {listed(missing)}."
    if pd.api.types.is_numeric_dtype(samples) != pd.api.types.is_numeric_dtype(labels):
        ours, theirs = (
            ("integers", "text") if pd.api.types.is_numeric_dtype(samples) else ("text", "integers")
        )
        return (
            f"The sample IDs are {ours} ({listed(samples, 3)}), but those of {what} are "
            f"{theirs} ({listed(labels, 3)}). Index both by the ID column, read as text."
        )
    spare = labels[~labels.isin(samples)]
    return message + (f" Its unmatched IDs are {listed(spare)}." if len(spare) else "")


def align(
    data: Any, samples: pd.Index | None, n: int, what: str, taxa: pd.Index | None = None, quiet: bool = False
) -> Any:
    """Put a Series, DataFrame or array in the order of `samples`, or check its length if either has no IDs.

    IDs that match no sample are named in a warning, unless `quiet`.
    """
    if isinstance(data, pd.Series | pd.DataFrame):
        check_unique(data.index, f"sample IDs in {what}")
        if samples is not None:
            if data.index.equals(samples):
                return data
            positions = data.index.get_indexer(samples)
            if (positions < 0).any():
                raise ValueError(explain_mismatch(samples, data.index, taxa, what))
            if len(data) > n and not quiet:
                spare = data.index[~data.index.isin(samples)]
                warn(f"{len(spare)} IDs of {what} match no sample and are ignored: {listed(spare)}.")
            return data.iloc[positions]
    elif not isinstance(data, pd.Categorical):
        values = np.asarray(data)  # NumPy would turn a NaN in a list of text into the level "nan"
        data = np.asarray(data, dtype=object) if values.dtype.kind == "U" else values
    if np.ndim(data) == 0 or len(data) != n:
        size = len(data) if np.ndim(data) else 1
        hint = (
            " The table seems to be transposed: pass samples × taxa."
            if taxa is not None and size == len(taxa)
            else ""
        )
        raise ValueError(f"Inconsistent numbers of samples: {what} has {size} and X has {n}.{hint}")
    return data


def id_strings(ids: pd.Index) -> np.ndarray:
    return np.array(list(map(str, ids.tolist())), dtype=object)
