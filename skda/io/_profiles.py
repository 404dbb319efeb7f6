"""A table that comes as a file per sample, as Kraken, Bracken and MetaPhlAn write them."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.metadata.numbers import is_number
from skda._messages import check_unique, listed
from skda.io import _files
from skda.io._cohorts import cohort_names
from skda.io._copies import Namesakes
from skda.io._features import FeatureTable
from skda.io._files import ReadError, check_size
from skda.io._input import File, Input
from skda.io._kraken import is_kraken_report, kraken_table
from skda.io._layouts import Layout, find_layout
from skda.io._matrix import sheet_table
from skda.io._names import ANNOTATIONS, SAMPLE_HEADER, is_text
from skda.io._record import Record
from skda.io._rows import Page
from skda.io._sheet import read_sheet


class Profiles(Input):
    """The files of one table's samples, which lie in `folder`."""

    def __init__(
        self, folder: Path, files: Sequence[File], encoding: str, decimal: str | None, record: Record
    ) -> None:
        super().__init__(folder, "table", encoding, None, record)
        self.files = files
        self.decimal = decimal

    def table(self, metadata: Input | None) -> FeatureTable:
        """Each sample is named after its file. A taxon that a file lacks is zero there."""
        profiles = {}
        kinds = {}
        for sample, file in zip(cohort_names(self.files), self.files, strict=True):
            source = Input(file, "table of one sample", self.encoding, None, record := Record())
            with source.blamed():
                profile = _read_profile(source, self.decimal)
            profiles[sample] = profile.data
            kinds[profile.format, *profile.data.obs] = source.path.name
            self.record.absorb(record)
        with self.blamed():
            if not kinds:
                raise ReadError("This folder has no files. Name a table, or a folder with a file per sample.")
            if len(kinds) > 1:
                raise ReadError(
                    f"The files {listed(kinds.values())} differ in format or rank. List only one kind."
                )
            data = _side_by_side(profiles)
        self.record.notes.append(f"Read {data.n_vars:,} files as a sample each, named after its file.")
        return FeatureTable(data, next(iter(kinds))[0], "samples_as_columns")


def files_in(folder: Path, others: Collection[File]) -> list[Path]:
    """A folder's visible files, except `others`, such as the metadata."""
    taken = {Path(file).expanduser().resolve() for file in others}
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and path.resolve() not in taken)
    return [path for path in files if not path.name.startswith(".")]


def is_profile(file: File, encoding: str) -> bool:
    """Whether a file holds one sample. Whatever is wrong with it is left for its reader to say."""
    try:
        page = Input(file, "table", encoding, None, record := Record()).pages()[0]
        return is_kraken_report(page) or _has_one_sample(_layout(page, record))
    except ValueError:
        return False


def _layout(page: Page, record: Record) -> Layout:
    """A blank control's file may be a single line, which is then no header."""
    rows = list(islice(page.rows(), 2))
    is_one_taxon = len(rows) == 1 and len(rows[0].cells) == 2 and is_number(rows[0].cells[1])
    sheet = read_sheet(page, ["taxon", "abundance"] if is_one_taxon else None)
    return find_layout(sheet, "abundance", (), record)


def _has_one_sample(layout: Layout) -> bool:
    sheet = layout.sheet
    names = enumerate(sheet.header)
    numbers = (
        j for j, name in names if j and name.lower() not in ANNOTATIONS and not is_text(sheet.top_of(j))
    )
    has_samples_as_rows = SAMPLE_HEADER.fullmatch(sheet.header[0]) and layout.format != "metaphlan"
    return len(list(numbers)) == 1 and not has_samples_as_rows


def _read_profile(source: Input, decimal: str | None) -> FeatureTable:
    """Taxa × one sample."""
    page = source.pages()[0]
    if is_kraken_report(page):
        return kraken_table(page, "abundance")
    layout = _layout(page, source.record)
    if not _has_one_sample(layout):
        raise ReadError(
            "It does not hold one sample's abundances. List only the files that do, or only whole tables, "
            "which are then cohorts."
        )
    profile = sheet_table(layout, Namesakes(pd.DataFrame()), (None, None), decimal, source.record)
    profile.data.obs_names = [" ".join(name.split()) for name in profile.data.obs_names]
    check_unique(profile.data.obs_names, "IDs in the first column")
    return profile


def _side_by_side(profiles: dict[str, AnnData]) -> AnnData:
    taxa = pd.concat([profile.obs for profile in profiles.values()])
    taxa = taxa[~taxa.index.duplicated()]
    check_size(len(taxa) * len(profiles), _files.MAX_CELLS, "cells")
    values = np.zeros((len(taxa), len(profiles)))
    for j, profile in enumerate(profiles.values()):
        values[taxa.index.get_indexer(profile.obs_names), j] = profile.X[:, 0]
    return AnnData(values, taxa, pd.DataFrame(index=list(profiles)))
