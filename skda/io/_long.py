"""Long tables, which have a row for each sample and taxon, as phyloseq's `psmelt` writes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.metadata.numbers import Marks
from skda._inputs.table.lineage import RANK_OF_COLUMN, RANKS
from skda._messages import check_unique, listed
from skda._spelling import option
from skda.io import _files
from skda.io._features import FeatureTable
from skda.io._files import ReadError, check_size
from skda.io._names import ANNOTATIONS, SAMPLE_HEADER, is_text, names_taxon_ids
from skda.io._numbers import to_numbers
from skda.io._record import Record
from skda.io._sheet import Sheet

_ABUNDANCE = re.compile(
    r"(rel(ative)?[ _.]?)?abund(ance)?|(n|read)?[ _.]?counts?|(n|new_est)?[ _.]?reads|value|n", re.IGNORECASE
)


def find_long_columns(sheet: Sheet) -> list[str]:
    """The columns of samples, taxa and abundances, if the header names the first two and samples recur."""
    samples = [name for name in sheet.header if SAMPLE_HEADER.fullmatch(name)]
    if not samples or not (taxon := _taxon_column(sheet.header)):
        return []
    position = sheet.header.index(samples[0])
    named = [name for name in sheet.header if _ABUNDANCE.fullmatch(name)]
    if not named and len(sheet.header) > 3 and len(set(sheet.top_of(position))) == len(sheet.head):
        return []  # so that a wide table is not read twice
    ids = [row.cells[position].strip() for row in sheet.rows()]
    if len(set(ids)) > len(ids) / 2:
        return []
    numbers = [name for j, name in enumerate(sheet.header) if name and not is_text(sheet.top_of(j))]
    candidates = [name for name in named or numbers if name not in (samples[0], taxon)]
    if len(candidates) > 1:
        cells = sheet.columns(list(map(sheet.header.index, [samples[0], taxon, *candidates]))).frame()
        candidates = [name for name in candidates if not _follows(cells[name], cells[samples[0]])]
        if len(candidates) > 1:
            candidates = [name for name in candidates if not _follows(cells[name], cells[taxon])]
    if len(candidates) != 1:
        guess = next(iter(candidates), "count")
        raise ReadError(
            "It seems to have a row for each sample and taxon, but nothing shows which column holds the "
            f"abundances. Name all three, as in {_example(samples[0], taxon, guess)}."
        )
    return [samples[0], taxon, candidates[0]]


def _example(*columns: str) -> str:
    return option("table_columns", list(columns))


def _taxon_column(header: Sequence[str]) -> str | None:
    """A column of IDs, or else of lineages, of the lowest rank, or of NCBI's numbers."""
    by_name = {name.lower(): name for name in header}
    ranks = sorted(RANK_OF_COLUMN, key=lambda name: -RANKS.index(RANK_OF_COLUMN[name]))
    usual = ("taxon", "taxonomy", "lineage", *ranks, "taxonomy_id", "tax_id", "taxid")
    found = [*filter(names_taxon_ids, header), *(by_name[name] for name in usual if name in by_name)]
    return next(iter(found), None)


def _follows(column: pd.Series, key: pd.Series) -> bool:
    """Whether all rows with the same key have the same value."""
    return bool((column.groupby(key, sort=False).transform("first") == column).all())


def long_table(sheet: Sheet, columns: Sequence[str], decimal: str | None, record: Record) -> FeatureTable:
    """A pair without a row is a zero. Any other column describes the samples or the taxa, or is left out."""
    check_unique(sheet.header, "column names")
    cells = sheet.where(lambda row: not (row.is_comment and is_text(row.cells))).frame()
    sample, taxon, abundance = columns
    for name in (sample, taxon):
        if (blank := cells[name] == "").any():
            raise ReadError(f"Line {blank.idxmax()} has no ID in column {name!r}. Name or remove the row.")
    if (repeated := cells.duplicated([sample, taxon])).any():
        line = repeated.idxmax()
        raise ReadError(
            f"Line {line} has sample {cells.at[line, sample]!r} and taxon {cells.at[line, taxon]!r} a second "
            f"time. Sum such rows or, if other columns hold the IDs, change {_example(*columns)}."
        )
    rows, samples = pd.factorize(cells[sample])
    positions, taxa = pd.factorize(cells[taxon])
    check_size(len(samples) * len(taxa), _files.MAX_CELLS, "cells")
    values = np.zeros((len(samples), len(taxa)))
    values[rows, positions] = _abundances(cells[abundance], sheet.page.separator, decimal)

    others = [name for name in cells if name and name not in columns]
    by_taxon = [name for name in others if _follows(cells[name], cells[taxon])]
    by_sample = [name for name in others if _follows(cells[name], cells[sample])]
    # A constant follows both, so its name decides.
    by_sample = [name for name in by_sample if not (name in by_taxon and name.lower() in ANNOTATIONS)]
    by_taxon = [name for name in by_taxon if name not in by_sample]
    obs = cells.drop_duplicates(sample)[by_sample].set_axis(list(samples))
    var = cells.drop_duplicates(taxon)[by_taxon].set_axis(list(taxa))
    if taxon.lower() in RANK_OF_COLUMN:
        var[taxon] = taxa
    record.notes.append(f"Read a row for each {sample!r} and {taxon!r}, with the abundance in {abundance!r}.")
    varying = [name for name in others if name not in (*by_sample, *by_taxon)]
    if varying:
        record.left_out["long_columns"] = varying
        record.warn(
            f"Left out {listed(varying)}: neither each sample nor each taxon has only one value there."
        )
    table = FeatureTable(AnnData(values, obs, var), "long", "samples_as_rows", separator=sheet.page.separator)
    table.declared_metadata = set(by_sample)
    return table


def _abundances(column: pd.Series, separator: str | None, decimal: str | None) -> np.ndarray:
    marks = Marks()
    values = to_numbers([column.tolist()], marks, ".")[0].ravel()
    if marks.decimal_mark("The table", separator, decimal) == "," and marks.open:
        values = to_numbers([column.tolist()], marks, ",")[0].ravel()
    if len(lines := column.index[np.isnan(values)]):
        raise ReadError(
            f"Line {lines[0]} has {listed([column[lines[0]]])} in column {column.name!r}. "
            "Every abundance must be a number; write 0 for absence."
        )
    return values
