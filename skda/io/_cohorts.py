"""Joining several tables as the cohorts of one study."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from skda._design.model.terms import stored_name
from skda._inputs.metadata.labels import is_categorical, label, level_counts, other_spellings
from skda._inputs.table.lineage import LINEAGE_COLUMNS, RANKS, rank_name, rank_table
from skda._messages import listed
from skda._spelling import option
from skda.io._record import Record


def for_each_table(files: Any, role: str, count: int) -> list[Any]:
    """Return a file for each of `count` tables. A single file is used for all of them."""
    files = list(files) if isinstance(files, list | tuple) else [files]
    if len(files) not in (1, count):
        raise ValueError(
            f"{option(role)} takes one file, or one for each table in the same order, but got {len(files)} "
            f"({listed(files)}) for {count}."
        )
    return files * (count // len(files))


def cohort_names(tables: Sequence[Any]) -> list[str]:
    """The shortest part of the paths that tells them apart: the file's name, a folder's, or all of it."""
    paths = [Path(table).expanduser().resolve() for table in tables]
    if repeated := [path for path, count in Counter(paths).items() if count > 1]:
        raise ValueError(f"A table is given twice: {listed(repeated)}.")
    parts = [(Path(path.name.removesuffix(".gz")).stem, *path.parts[-2::-1]) for path in paths]
    for names in zip(*parts, strict=False):
        if len(set(names)) == len(paths):
            return list(names)
    return [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]


def spelling_key(name: str) -> str:
    """A column's name without case and the marks between words. `CD4+` and `CD4-` stay different."""
    return re.sub(r"[\s_.()\[\]]|(?<=\w)-(?=\w)", "", name.casefold()) or name


def align_columns(studies: dict[str, AnnData], records: dict[str, Record]) -> None:
    """Spell each metadata column as the first cohort does. Numbers keep their units if these differ."""
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for study in studies.values() for name in study.obs):
        spellings.setdefault(spelling_key(name), []).append(name)
    for first, *others in spellings.values():
        if any(study.obs.columns.isin([first, *others]).sum() > 1 for study in studies.values()):
            continue  # One file has both, so they are different columns.
        for cohort, study in studies.items():
            record = records[cohort]
            for name in study.obs.columns.intersection(others):
                study.obs = study.obs.rename(columns={name: first})
                record.notes.append(f"Column {name!r} is read as {first!r}, as another cohort spells it.")
                for by_column in (record.units, record.numbers_among_words):
                    if name in by_column:
                        by_column[first] = by_column.pop(name)
    for name in {name for record in records.values() for name in record.units}:
        units = {cohort: record.units[name] for cohort, record in records.items() if name in record.units}
        if len(set(units.values())) > 1:
            # As text again, it is refused by any analysis that uses it.
            for cohort, unit in units.items():
                numbers = studies[cohort].obs[name]
                studies[cohort].obs[name] = (
                    numbers.map(label).astype(object).add(f" {unit}").mask(numbers.isna())
                )


def join(
    studies: dict[str, AnnData], column: str, has_one_metadata_file: bool, merge_labels: bool
) -> AnnData:
    """Concatenate the studies. A taxon that a table lacks is zero in its samples.

    Each table's name goes in `column`, unless its metadata has that column already.
    """
    for name, study in studies.items():
        if stored_name(column) not in study.obs:
            study.obs[stored_name(column)] = pd.Categorical([name] * study.n_obs)
    ids = pd.Index(np.concatenate([study.obs_names for study in studies.values()]))
    if ids.has_duplicates and has_one_metadata_file:
        raise ValueError(
            f"Samples {listed(ids[ids.duplicated()].unique())} are in more than one table, so one metadata "
            f"file cannot describe them. Give {option('metadata')} a file for each table."
        )
    joined = anndata.concat(
        studies, join="outer", fill_value=0, index_unique="-" if ids.has_duplicates else None
    )
    for name, values in joined.obs.items():
        # Text is left for an analysis to judge: numbers in one file and words in another, or two spellings.
        is_misspelt = merge_labels and is_categorical(values) and other_spellings(level_counts(values.array))
        if is_misspelt or values.dtype == object:
            joined.obs[name] = values.astype(object).map(label, na_action="ignore")
    taxa = pd.concat([study.var.astype(object) for study in studies.values()])
    joined.var = taxa.groupby(level=0).first().reindex(joined.var_names).infer_objects().fillna(np.nan)
    return joined


def separate_conflicting_ids(studies: dict[str, AnnData], summed_to: list[str], record: Record) -> None:
    """Suffix the cohort's name to each taxon ID whose lineage differs between the tables.

    Each pipeline run numbers its own OTUs, so such an ID stands for different taxa.
    """
    own = set(summed_to).difference(RANKS)
    ranks = {}
    for name, study in studies.items():
        levels = study.var.rename(columns=rank_name).filter(own)
        ranks[name] = rank_table(study.var).join(levels)
    bare = [name for name in studies if ranks[name].columns.empty]
    if bare and len(bare) < len(studies):
        record.warn(f"Cohorts {listed(bare)} have no taxonomy, so that of the others is left out.")
        for study in studies.values():
            study.var = study.var[
                [name for name in study.var if rank_name(name) not in (*RANKS, *LINEAGE_COLUMNS, *own)]
            ]
    if bare:
        return
    lineages = pd.concat([table.astype(object) for table in ranks.values()]).fillna("").astype(str)
    versions = lineages.agg(";".join, axis=1).groupby(level=0).nunique()
    if (conflicting := versions.index[versions > 1]).empty:
        return
    for name, study in studies.items():
        study.var_names = study.var_names.where(
            ~study.var_names.isin(conflicting), study.var_names + f"-{name}"
        )
    say = record.notes.append if summed_to else record.warn
    say(
        f"The IDs {listed(conflicting)} have different lineages in different tables, so each cohort's is a "
        f"separate taxon. Cohorts share them only when summed to a {option('rank')}."
    )
