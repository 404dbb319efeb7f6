"""A table that comes as a file per sample, as Kraken, Bracken and MetaPhlAn write them."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.metadata.numbers import is_number
from skda._messages import listed
from skda.io import _files
from skda.io._cohorts import cohort_names
from skda.io._copies import Namesakes
from skda.io._features import FeatureTable
from skda.io._files import ReadError, check_size
from skda.io._input import File, Input
from skda.io._kraken import is_kraken_report, kraken_table
from skda.io._layouts import find_layout
from skda.io._matrix import sheet_table
from skda.io._names import ANNOTATIONS, SAMPLE_HEADER, is_text, names_ids
from skda.io._record import Record
from skda.io._sheet import first_rows, read_sheet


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
                if (profile := _read_profile(source, self.decimal)) is None:
                    raise ReadError(
                        "It does not hold one sample's abundances. List only the files that do, or only "
                        "whole tables, which are then cohorts."
                    )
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


def is_profile(file: File, encoding: str, decimal: str | None) -> bool:
    """Whether a file holds one sample. Whatever is wrong with it is left for its reader to say."""
    try:
        return _read_profile(Input(file, "table", encoding, None, Record()), decimal) is not None
    except ValueError:
        return False


def _read_profile(source: Input, decimal: str | None) -> FeatureTable | None:
    """Taxa × one sample, or None for a table of another shape."""
    page = source.pages()[0]
    if is_kraken_report(page):
        return kraken_table(page, "sample")
    head = first_rows(page.rows())
    first = head[0].cells if head and not head[0].is_comment else []
    has_no_header = len(first) == 2 and first[0] and not names_ids(first[0]) and is_number(first[1])
    sheet = read_sheet(page, ["taxon", "abundance"] if has_no_header else None)
    if SAMPLE_HEADER.fullmatch(sheet.header[0]) and not sheet.header[0].startswith("#"):
        return None
    layout = find_layout(sheet, "abundance", (), source.record)
    numbers = (
        j
        for j, name in enumerate(layout.sheet.header)
        if j and name.lower() not in ANNOTATIONS and not is_text(layout.sheet.top_of(j))
    )
    if len(list(numbers)) != 1:
        return None
    return sheet_table(layout, Namesakes(pd.DataFrame()), (None, None), decimal, source.record)


def _side_by_side(profiles: dict[str, AnnData]) -> AnnData:
    taxa = pd.concat([profile.obs for profile in profiles.values()])
    taxa = taxa[~taxa.index.duplicated()]
    check_size(len(taxa) * len(profiles), _files.MAX_CELLS, "cells")
    values = np.zeros((len(taxa), len(profiles)))
    for j, profile in enumerate(profiles.values()):
        values[taxa.index.get_indexer(profile.obs_names), j] = profile.X[:, 0]
    return AnnData(values, taxa, pd.DataFrame(index=list(profiles)))
