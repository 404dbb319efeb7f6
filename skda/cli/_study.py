"""The files and conditions of a command become one AnnData."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.model.terms import find_column
from skda._inputs.sheet.labels import as_written, label
from skda._messages import listed
from skda.cli._where import chosen_samples
from skda.cli._words import split_names
from skda.io import read

Options = Mapping[str, Any]
_ROLES = ("table", "metadata", "taxonomy")
_RECORD = "skda_read"


def input_files(options: Options) -> list[Path]:
    return [Path(path).expanduser() for role in _ROLES for path in options[role] or ()]


def cohort_column(options: Options) -> str | None:
    """Several tables are never pooled as if they were one study."""
    return options["cohort"] or ("cohort" if len(options["table"]) > 1 else None)


def ranks_of(options: Options) -> list[str]:
    return split_names([word for value in options["rank"] or () for word in value.split()]) or []


def read_study(options: Options) -> AnnData:
    """One rank is read as such. Several are summed later, from the taxa as the file has them."""
    ranks = ranks_of(options)
    settings = {
        name: options[name] for name in signature(read).parameters if options.get(name) not in ((), None)
    }
    settings["missing"] = _missing_codes(options["missing"] or ())
    settings["rank"] = ranks[0] if len(ranks) == 1 else None
    files = zip(*(_for_each_table(options, role) for role in _ROLES), strict=True)
    studies = [read(**settings | dict(zip(_ROLES, paths, strict=True))) for paths in files]
    adata = studies[0] if len(studies) == 1 else _join(studies, options)
    if adata.obs.columns.empty:
        raise ValueError("There is no information on the samples. Give a sheet of it with --metadata.")
    return _select(adata, options["where"]) if options["where"] else adata


def _missing_codes(values: Sequence[str]) -> list[str] | dict[str, list[str]] | None:
    codes: dict[str, list[str]] = {}
    for value in values:
        column, _, text = value.rpartition("=")
        if re.fullmatch(r"-?\d+,\d+", text):
            raise ValueError(f"--missing {text} may be one number or two. Write a point, or give them apart.")
        codes.setdefault(column, []).extend(code.strip() for code in text.split(","))
    if "" in codes and len(codes) > 1:
        raise ValueError("--missing takes codes for all columns, or COLUMN=CODE for each, but not both.")
    return codes.get("", codes) or None


def _for_each_table(options: Options, role: str) -> list[Any]:
    files, count = list(options[role] or [None]), len(options["table"])
    if len(files) not in (1, count):
        raise ValueError(
            f"--{role} takes one file, or one for each table in the same order, but got {len(files)} "
            f"({listed(files)}) for {count}."
        )
    return files * (count // len(files))


def _select(adata: AnnData, conditions: Sequence[str]) -> AnnData:
    keep = chosen_samples(adata.obs, conditions)
    chosen = adata[keep].copy()
    record = chosen.uns[_RECORD]
    record["notes"].append(f"Kept the {keep.sum()} of {len(keep)} samples with {', '.join(conditions)}.")
    if not keep.all():
        record["left_out"]["samples_not_chosen"] = list(adata.obs_names[~keep])
    return chosen


def _cohort_names(tables: Sequence[Any]) -> list[str]:
    """The shortest part of the paths that tells them apart: the file's name, a folder's, or all of it."""
    paths = [Path(table).expanduser().resolve() for table in tables]
    if len(set(paths)) < len(paths):
        raise ValueError(
            f"A table is given twice: {listed({path for path in paths if paths.count(path) > 1})}."
        )
    common = os.path.commonpath(paths)
    parts = [(Path(path.name.removesuffix(".gz")).stem, *path.parts[-2::-1]) for path in paths]
    whole = [path.relative_to(common).as_posix() for path in paths]
    return list(next(names for names in (*zip(*parts, strict=False), whole) if len(set(names)) == len(paths)))


def _join(studies: list[AnnData], options: Options) -> AnnData:
    """A taxon that a table lacks is absent from its samples. Each table is a cohort, unless a column says."""
    names, column = _cohort_names(options["table"]), cohort_column(options)
    for name, study in zip(names, studies, strict=True):
        if find_column(column, study.obs.columns) is None:
            study.obs[column] = name
    ids = pd.Index(np.concatenate([study.obs_names for study in studies]))
    if ids.has_duplicates and len(options["metadata"] or ()) == 1:
        raise ValueError(
            f"Samples {listed(ids[ids.duplicated()].unique())} are in more than one table, so one sheet "
            "cannot describe them. Give --metadata a sheet for each table."
        )
    joined = anndata.concat(
        studies, join="outer", fill_value=0, keys=names, index_unique="-" if ids.has_duplicates else None
    )
    joined.uns[_RECORD] = _join_records(names, [study.uns[_RECORD] for study in studies])
    for name, values in joined.obs.items():
        declared = name in joined.uns[_RECORD].get("as_written", ())
        if declared or values.dtype == object:  # also numbers in one sheet and text in another
            text = values.map(label, na_action="ignore").astype("category")
            joined.obs[name] = as_written(text) if declared else text
    taxa = pd.concat([study.var.astype(object) for study in studies])
    joined.var = taxa.groupby(level=0).first().reindex(joined.var_names).infer_objects().fillna(np.nan)
    for name in split_names(options["variable"], partial(find_column, columns=joined.obs.columns)) or ():
        if name in joined.obs and joined.obs[name].dtype == "category" and name != column:
            _check_shared_labels(
                name, {cohort: study.obs.get(name) for cohort, study in zip(names, studies, strict=True)}
            )
    return joined


def _check_shared_labels(name: str, columns: dict[str, pd.Series | None]) -> None:
    """A cohort that codes the variable in its own way would drop out of every contrast."""
    labels = {
        cohort: {label(value).casefold() for value in column.dropna().unique()}
        for cohort, column in columns.items()
        if column is not None and column.notna().any()
    }
    for cohort, own in labels.items():
        others = set().union(*(found for other, found in labels.items() if other != cohort))
        if others and not own & others:
            raise ValueError(
                f"In {cohort!r}, {name!r} holds {listed(sorted(own))}, but in the other tables "
                f"{listed(sorted(others))}. Give it the same labels in every sheet."
            )


def _join_records(names: list[str], records: list[dict[str, Any]]) -> dict[str, Any]:
    joined: dict[str, Any] = {"left_out": {}, "notes": []}
    for name, record in zip(names, records, strict=True):
        joined["notes"] += [f"{name}: {note}" for note in record["notes"]]
        for why, ids in record["left_out"].items():
            joined["left_out"].setdefault(why, []).extend(ids)
    if declared := {name for record in records for name in record.get("as_written", ())}:
        joined["as_written"] = sorted(declared)
    for fact in records[0].keys() - joined.keys():
        joined[fact] = ", ".join(dict.fromkeys(str(record.get(fact)) for record in records))
    return joined
