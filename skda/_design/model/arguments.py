"""The arguments of `fit` become a study."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.utils import check_array, column_or_1d

from skda._arrays import Floats
from skda._design.model.terms import require_column
from skda._inputs.frames import as_pandas, is_foreign_frame
from skda._inputs.ids import align
from skda._inputs.metadata.order import with_text_restored
from skda._inputs.table.common import common_taxa
from skda._inputs.table.measures import fingerprints, scale_of
from skda._inputs.table.pseudocount import Pseudocounts, without_pseudocounts
from skda._inputs.table.scale import OTHER, Scale, taxon_scale
from skda._inputs.table.values import Table, check_abundances, obs_of
from skda._messages import check_unique, listed, warn


def _text_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if all(type(name) is str for name in frame.columns) else frame.rename(columns=str)


def is_labelled(X: Any) -> bool:
    return isinstance(X, AnnData | pd.DataFrame | pd.Series)


def match_each_other(**arguments: Any) -> list[Any]:
    """Where X has no IDs, the first argument that has some gives the order of the rest."""
    labelled = (value for value in arguments.values() if isinstance(value, pd.Series))
    first = next(labelled, None)
    return [
        align(value, first.index, len(first), f"`{name}`", quiet=True)
        if first is not None and isinstance(value, pd.Series)
        else value
        for name, value in arguments.items()
    ]


def as_frame(X: Any) -> pd.DataFrame:
    """The variable and covariates of one taxon's model. An array's columns are x0, x1, …"""
    if isinstance(X, AnnData):
        return with_text_restored(obs_of(X), X.uns)
    X = as_pandas(X) if is_foreign_frame(X) else X
    if isinstance(X, pd.DataFrame | pd.Series):
        return _text_columns(X if X.ndim == 2 else X.to_frame())
    values = check_array(X, dtype=float, ensure_all_finite="allow-nan")
    return pd.DataFrame(values, columns=[f"x{j}" for j in range(values.shape[1])])


def per_sample(value: Any, frame: pd.DataFrame, role: str, labelled: bool = True) -> pd.Series | None:
    """A column of `frame` by name, or values that are matched to its rows."""
    if value is None:
        return None
    if isinstance(value, str):
        return frame[require_column(value, frame.columns, role)]
    values = align(value, frame.index if labelled else None, len(frame), f"`{role}`", quiet=True)
    if np.ndim(values) != 1:
        raise ValueError(f"`{role}` must be a column name or one value per sample.")
    return pd.Series(getattr(values, "array", values), index=frame.index, name=role)


def named_column(value: Any, frame: pd.DataFrame, role: str) -> str:
    """The column that an argument names, as the metadata spells it. Empty if it holds values instead."""
    return require_column(value, frame.columns, role) if isinstance(value, str) else ""


def amounts(value: Any, frame: pd.DataFrame, role: str, labelled: bool = True) -> Floats | None:
    """Read a depth or a load. Missing values stay NaN, for their samples to be dropped."""
    if (column := per_sample(value, frame, role, labelled)) is None:
        return None
    try:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The {role} must be one number per sample: {error}") from None
    if (bad := (numbers < 0) | np.isinf(numbers)).any():
        raise ValueError(f"The {role} is negative or infinite in samples {listed(frame.index[bad])}.")
    return numbers


def find_taxa(table: Table, names: Any) -> np.ndarray:
    names = [names] if isinstance(names, str) else list(names)
    positions = table.taxa.get_indexer(names)
    if (positions < 0).any():
        unknown = [name for name, k in zip(names, positions, strict=True) if k < 0]
        raise ValueError(f"Unknown taxon {listed(unknown)}. The taxa are {listed(table.taxa, 20)}.")
    return np.unique(positions)


class Taxon(NamedTuple):
    values: Floats
    scale: Scale
    #: What tells the samples apart, other than their names.
    contents: Floats
    #: The reads of the commonest taxa of its table, if it came with one.
    common: Floats
    pseudocounts: Pseudocounts | None = None


def read_taxon(X: Any, y: Any, frame: pd.DataFrame, depth: Any, layer: str | None) -> Taxon:
    """One taxon's values and their scale, from a vector or from its name in an AnnData."""
    labelled = is_labelled(X)
    check_unique(frame.index, "sample IDs in X")
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if layer is not None and not isinstance(y, str):
        raise ValueError("`layer` applies only to a taxon that is named in an AnnData.")
    if isinstance(y, str):
        if not isinstance(X, AnnData):
            raise ValueError(
                f"y is the name {y!r}, which needs X to be an AnnData. Pass the abundances instead."
            )
        table, pseudocounts = without_pseudocounts(Table(X, layer))
        values = next(table.chunks(np.arange(table.n), find_taxa(table, y), 1))[0]
        scale = scale_of(table, amounts(depth, frame, "depth"))
        common = common_taxa(table, [np.arange(table.n)]) * scale.to_reads
        return Taxon(values, scale, fingerprints(table), common, pseudocounts)
    name = getattr(y, "name", None) or "y"
    y = align(y, frame.index if labelled else None, len(frame), "y")
    try:
        nullable = isinstance(y, pd.Series)
        values = y.to_numpy(float, na_value=np.nan) if nullable else column_or_1d(y, dtype=float, warn=True)
    except ValueError as error:
        raise ValueError(f"y must be one taxon's abundance, with the tested variable in X: {error}") from None
    check_abundances(values[:, None], frame.index, [name])
    scale = taxon_scale(values, amounts(depth, frame, "depth", labelled))
    could_be_percent = scale.kind == OTHER and values.max() <= 100 and (scale.total > 100).mean() > 0.5
    if could_be_percent and values[values > 0].min() < 0.5:  # under half a read
        warn(
            "y is neither whole reads nor an exact fraction of `depth`, and was read as fractional reads. "
            "If it holds percentages, divide it by 100."
        )
    return Taxon(values, scale, values, np.empty((0, len(values))))


def _from_foreign(metadata: Any, ids: pd.Index | None) -> pd.DataFrame:
    """Such a frame has no index. Its first column may hold the sample IDs; if not, it is in their order."""
    frame = as_pandas(metadata)
    if frame.index.name is not None:
        if frame.index.is_unique and ids is not None and frame.index.isin(ids).any():
            return frame
        if frame.index.has_duplicates or ids is None:
            frame = frame.reset_index()
    positional = frame.index.name is None and ids is not None and len(ids) == len(frame)
    return frame.set_axis(ids) if positional else frame


def table_metadata(table: Table, X: Any, metadata: Any, y: Any) -> tuple[pd.DataFrame, str | None]:
    """The metadata in the table's order, and the name under which `y` has joined it."""
    ids = table.samples
    frame = (
        with_text_restored(obs_of(X), X.uns)
        if isinstance(X, AnnData)
        else pd.DataFrame(index=pd.RangeIndex(table.n) if ids is None else ids)
    )
    if is_foreign_frame(metadata):
        metadata = _from_foreign(metadata, ids)
    if metadata is not None:
        if not isinstance(metadata, pd.DataFrame | pd.Series):
            raise ValueError(
                f"`metadata` must be a DataFrame with a row per sample, not {type(metadata).__name__}."
            )
        given = _text_columns(pd.DataFrame(align(metadata, ids, table.n, "the metadata", table.taxa)))
        rest = frame.drop(columns=given.columns, errors="ignore")
        frame = pd.concat([given, rest], axis=1) if rest.shape[1] else given
    if y is None:
        return frame, None
    if isinstance(y, str):
        return frame, y
    known = ids if metadata is None else frame.index
    y = align(y, known, table.n, "y", table.taxa, quiet=metadata is not None)
    name = str(getattr(y, "name", None) or ("target y" if "y" in frame else "y"))
    values = getattr(y, "array", y) if np.ndim(y) == 1 else column_or_1d(y, warn=True)
    return frame.assign(**{name: values}), name
