"""Reading a command's files into one AnnData, and applying its --where conditions."""

import re
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd
import typer
from anndata import AnnData

from skda._design.model.terms import find_column, require_column
from skda._inputs.metadata.columns import read_column
from skda._inputs.metadata.order import with_text_restored
from skda._inputs.table.lineage import RANKS
from skda._messages import listed
from skda.cli._where import chosen_samples
from skda.cli._words import split_names
from skda.io import read

Options = Mapping[str, Any]
_ROLES = ("table", "metadata", "taxonomy")
_RECORD = "skda_read"


def input_files(options: Options) -> list[Path]:
    return [Path(path).expanduser() for role in _ROLES for path in options[role] or ()]


def cohort_column(adata: AnnData, options: Options) -> str | None:
    """Return the column of cohorts. Several tables are always analysed as cohorts."""
    return options["cohort"] or adata.uns[_RECORD].get("cohort")


def ranks_of(options: Options) -> list[str]:
    """Spaces separate the usual ranks. The name of another column, such as "Drug Class", may hold them."""
    return split_names(options["rank"], lambda name: name if name.lower() in RANKS else None) or []


def read_study(options: Options) -> AnnData:
    """Read the files and apply --where. The taxa are not summed to a rank here: the tester does that."""
    settings = {
        name: options[name] for name in signature(read).parameters if options.get(name) not in ((), [], None)
    }
    settings["missing"] = missing_codes(options["missing"] or ())
    settings["rank"] = ranks_of(options) or None
    settings["table_columns"] = split_names(options["table_columns"])
    adata = _read_aloud(settings)
    if adata.obs.columns.empty and options["variable"]:
        raise ValueError("There is no information on the samples. Give a file of it with --metadata.")
    if "cohort" in adata.uns[_RECORD]:
        find = partial(find_column, columns=adata.obs.columns)
        for name in filter(None, map(find, split_names(options["variable"], find) or ())):
            _check_shared_labels(
                adata.obs[name],
                adata.obs[require_column(cohort_column(adata, options), adata.obs.columns, "cohort")],
            )
    return _select(adata, options["where"]) if options["where"] else adata


def _read_aloud(settings: Options) -> AnnData:
    """Read the files, and say once what was left out or changed: as a warning, or else as a note."""
    with warnings.catch_warnings(record=True) as caught:
        adata = read(**settings)
    warned = {str(warning.message) for warning in caught}
    for note in adata.uns[_RECORD]["notes"]:
        if note not in warned:
            typer.echo(f"Note: {note}", err=True)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=1)
    return adata


def missing_codes(values: Sequence[str]) -> list[str] | dict[str, list[str]] | None:
    codes: dict[str, list[str]] = {}
    for value in values:
        column, _, text = value.rpartition("=")
        if re.fullmatch(r"-?\d+,\d+", text):
            raise ValueError(f"--missing {text} may be one number or two. Write a point, or give them apart.")
        codes.setdefault(column, []).extend(code.strip() for code in text.split(","))
    if "" in codes and len(codes) > 1:
        raise ValueError("--missing takes codes for all columns, or COLUMN=CODE for each, but not both.")
    return codes.get("", codes) or None


def _select(adata: AnnData, conditions: Sequence[str]) -> AnnData:
    keep = chosen_samples(adata.obs, conditions, adata.uns)
    chosen = adata[keep].copy()
    chosen.obs = with_text_restored(chosen.obs, chosen.uns)
    record = chosen.uns[_RECORD]
    record["notes"].append(f"Kept the {keep.sum()} of {len(keep)} samples with {', '.join(conditions)}.")
    if not keep.all():
        record["left_out"]["samples_not_chosen"] = list(adata.obs_names[~keep])
    return chosen


def _check_shared_labels(column: pd.Series, cohorts: pd.Series) -> None:
    """Refuse a cohort that has none of the others' labels, as it would drop out of every contrast."""
    values = read_column(column)
    if not isinstance(values, pd.Categorical) or column.name == cohorts.name:
        return
    for cohort in cohorts.dropna().unique():
        here, elsewhere = (set(values[rows].dropna()) for rows in (cohorts == cohort, cohorts != cohort))
        if here and elsewhere and not here & elsewhere:
            raise ValueError(
                f"In {cohort!r}, {column.name!r} holds {listed(sorted(here))}, but in the other tables "
                f"{listed(sorted(elsewhere))}. Give it the same labels in every metadata file."
            )
