"""A further metadata file, with a row per subject, site or sample."""

import pandas as pd
from anndata import AnnData

from skda._inputs.metadata.labels import label
from skda._messages import check_unique, listed
from skda.io._cohorts import spelling_key
from skda.io._columns import Conventions, storable, typed_columns
from skda.io._files import ReadError
from skda.io._ids import partners
from skda.io._input import Input
from skda.io._metadata import declarations
from skda.io._names import SAMPLE_HEADER
from skda.io._record import Record


def add_metadata(adata: AnnData, file: Input, conventions: Conventions, record: Record) -> None:
    """Join the file's rows to the samples, by their IDs or by columns that `obs` has too."""
    sheet = file.sheet_about(adata.obs_names)
    check_unique(sheet.header, "column names")
    cells = sheet.frame()
    declared = declarations(cells)
    cells = cells[~cells.iloc[:, 0].str.startswith("#")].drop(columns="", errors="ignore")
    typed = storable(typed_columns(cells, conventions, sheet.page.separator, declared, record), record)
    cells = cells.set_axis(typed.columns, axis=1)
    known = {spelling_key(name): name for name in adata.obs}
    shared = {name: known[spelling_key(name)] for name in cells if spelling_key(name) in known}

    id_column = spelling_key(record.facts["id_column"])
    ids = [name for name in cells if spelling_key(name) == id_column or SAMPLE_HEADER.fullmatch(name)]
    if keys := [name for name in ids if name not in shared][:1]:
        lines = _lines_by_id(adata.obs_names, cells[keys[0]])
    else:
        keys = _keys(cells, adata.obs, shared)
        lines = _lines_by_keys(adata.obs[[shared[name] for name in keys]], cells[keys], typed[keys])
    if lines.isna().all():
        raise ReadError(
            f"None of its values of {listed(keys)} is a sample's. Spell them alike in both files."
        )
    if lines.isna().any():
        record.warn(
            f"{file.path.name} has no row for the {listed(keys)} of the samples "
            f"{listed(adata.obs_names[lines.isna()])}, so its columns are missing for them."
        )
    added = typed.drop(columns=keys).reindex(lines.to_numpy()).set_axis(adata.obs_names)
    for name in added.columns.intersection(list(shared)):
        _check_same(added[name], adata.obs[shared[name]])
        if adata.obs[shared[name]].count() < added[name].count():
            adata.obs[shared[name]] = added[name].where(added[name].notna(), adata.obs[shared[name]])
    adata.obs = adata.obs.join(added.drop(columns=list(shared), errors="ignore"))
    unused = cells.loc[~cells.index.isin(lines), keys[0]]
    record.leave_out("metadata_rows", unused, f"rows of {file.path.name} without a table sample")
    record.notes.append(f"Joined {file.path.name} to the samples by {listed(keys)}.")


def _keys(cells: pd.DataFrame, obs: pd.DataFrame, shared: dict[str, str]) -> list[str]:
    """The fewest shared columns, from the left, that tell the rows apart: `patient`, then `visit`."""
    if not shared:
        raise ReadError(
            f"It shares no column with the first metadata file, which has {listed(obs, 20)}. "
            "Give the column that joins them, such as the subjects', the same name in both."
        )
    names = list(shared)
    for count in range(1, len(names) + 1):
        if not cells.duplicated(names[:count]).any():
            return names[:count]
    repeated = cells.loc[cells.duplicated(names), names[0]]
    raise ReadError(
        f"It has several rows for the {names[0]!r} {listed(repeated.unique())}. Keep one for each."
    )


def _lines_by_id(samples: pd.Index, ids: pd.Series) -> pd.Series:
    ids = ids[ids != ""]
    check_unique(ids, "sample IDs")
    line_of = dict(zip(ids, ids.index, strict=True))
    pairs = partners(samples, list(ids))
    return pd.Series([line_of.get(pairs.get(name)) for name in samples], dtype=float)


def _lines_by_keys(wanted: pd.DataFrame, text: pd.DataFrame, typed: pd.DataFrame) -> pd.Series:
    """Each file typed its columns alone, so a key is looked up as it was written and as it was typed."""
    as_typed = typed[~typed.duplicated(keep=False)]
    line_of = {key: line for keys in (as_typed, text) for line, key in _as_labels(keys).items()}
    found = {sample: line_of.get(key) for sample, key in _as_labels(wanted).items()}
    return pd.Series([found.get(sample) for sample in wanted.index], dtype=float)


def _as_labels(keys: pd.DataFrame) -> dict[object, tuple[str, ...]]:
    return {row: tuple(map(label, values)) for row, *values in keys.dropna().itertuples(name=None)}


def _check_same(added: pd.Series, known: pd.Series) -> None:
    both = _as_labels(pd.concat([added, known], axis=1))
    if differing := [sample for sample, (new, old) in both.items() if new.casefold() != old.casefold()]:
        raise ReadError(
            f"Its column {added.name!r} differs from the first metadata file's in the samples "
            f"{listed(differing)}. Correct or rename one of the two."
        )
