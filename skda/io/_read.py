"""From a table file and a metadata file to one AnnData."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from anndata import AnnData
from pandas.api.types import is_string_dtype

from skda._design.model.terms import require_column
from skda._inputs.metadata.dates import DATE_ORDERS
from skda._inputs.table.lineage import rank_name
from skda._messages import check_choice, listed
from skda._spelling import option
from skda.io._cohorts import align_columns, cohort_names, for_each_table, join, separate_conflicting_ids
from skda.io._columns import Conventions
from skda.io._further_metadata import add_metadata
from skda.io._input import File, Input
from skda.io._layouts import Orientation
from skda.io._profiles import Profiles, files_in, is_profile
from skda.io._record import Record
from skda.io._table import Settings, read_table
from skda.io._taxonomy import add_taxonomy
from skda.pp import aggregate

Codes = str | float | Iterable[str | float]


def read(
    table: File | Sequence[File],
    metadata: File | Sequence[File] | None = None,
    *,
    taxonomy: File | Sequence[File] | None = None,
    cohort: str = "cohort",
    orientation: Orientation | None = None,
    table_columns: str | Sequence[str] | None = None,
    first_taxon: str | None = None,
    last_taxon: str | None = None,
    rank: str | Sequence[str] | None = None,
    id_column: str | None = None,
    drop_unmatched: bool = False,
    merge_labels: bool = True,
    missing: Codes | Mapping[str, Codes] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    sheet: str | None = None,
    metadata_sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8",
    metadata_encoding: str | None = None,
) -> AnnData:
    """Read a feature table and its sample metadata.

    The format is recognised from the content. IDs stay text, and metadata is matched by ID. The manual's
    page on file formats has the rules and the size limits.

    Parameters
    ----------
    table : path or list of paths
        CSV, TSV, xlsx, h5ad, BIOM, a QIIME 2 ``.qza``, an R file with a phyloseq or SummarizedExperiment
        object, LEfSe's input, or the output of MetaPhlAn, mothur, Bracken, DADA2, Emu, CoverM or HUMAnN.
        It may be compressed, and may have a row for each sample and taxon. Files of one sample each, such
        as Kraken's reports, or their folder, are one table. Several tables are the cohorts of one study.
    metadata : path or list of paths, optional
        CSV, TSV, xlsx or a QIIME mapping file, with a row per sample. One for all tables, or one for each.
        With one table, further files, such as one of subjects, join the first by a column that they share.
    taxonomy : path or list of paths, optional
        A QIIME 2 taxonomy artifact, or a table of taxon IDs with lineages, a column per rank or any others.
    cohort : str, default="cohort"
        With several tables, the column that names each sample's table, unless its metadata has that column.
    orientation : {"samples_as_rows", "samples_as_columns"}, optional
        Where the file has its samples. By default the format or the IDs decide.
    table_columns : str or list of str, optional
        The table's column of IDs. For a table with a row for each sample and taxon, three columns: those
        of the samples, the taxa and the abundances. By default their names and contents decide.
    first_taxon, last_taxon : str, optional
        Where the taxa start and end, in a file that also holds sample information.
    rank : str or list of str, optional
        The rank to keep from a table that has rows for several, as MetaPhlAn's does (by default species).
        Any other table is summed to this rank with :func:`skda.pp.aggregate`. A list names the ranks that
        a tester's ``rank`` will sum to: nothing is summed yet, and every read is kept once.
        Any column of the taxa's annotations can be a rank.
    id_column : str, optional
        The metadata column of sample IDs. By default, the one that matches the table.
    drop_unmatched : bool, default=False
        Leave out samples that have no metadata row, instead of refusing them.
    merge_labels : bool, default=True
        Read labels that differ only by case, spaces or a final period as one group, with a warning
        when they are used. Genotypes such as ``AA`` and ``Aa`` always stay apart.
    missing : str, number, list or dict, optional
        Your own codes for a missing value, in all metadata columns or as ``{column: codes}``.
    date_order : {"dmy", "mdy"}, optional
        Whether day or month comes first, where dates such as ``01/02/2024`` leave it open.
    sheet, metadata_sheet : str, optional
        The worksheet of each workbook, or the object of each R workspace. By default, the one that fits.
    decimal : {".", ","}, optional
        The decimal mark, where numbers such as ``1,234`` leave it open.
    encoding : str, default="utf-8"
        The encoding of text files.
    metadata_encoding : str, optional
        The encoding of the metadata, if it differs from ``encoding``.

    Returns
    -------
    AnnData
        Samples × taxa, with metadata in ``obs`` and taxonomy in ``var``. ``uns["skda_read"]`` records the
        format, the orientation, and what was left out and why.

    Raises
    ------
    FileNotFoundError
        If a file does not exist.
    ValueError
        If a file is damaged, ambiguous or too large, or a sample has no metadata.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skda.io import read
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table, metadata = pathlib.Path(folder, "table.csv"), pathlib.Path(folder, "samples.csv")
    ...     _ = table.write_text("taxon,001,002\\nDorea,5,0\\nBlautia,7,9\\n")
    ...     _ = metadata.write_text("sample;bmi\\n002;31,5\\n001;22,0\\n")
    ...     adata = read(table, metadata)
    >>> adata.obs["bmi"].to_dict()
    {'001': 22.0, '002': 31.5}
    >>> adata.uns["skda_read"]["orientation"]
    'samples_as_columns'
    """
    check_choice(option("orientation"), orientation, (None, *get_args(Orientation)))
    check_choice(option("decimal"), decimal, (None, ".", ","))
    check_choice(option("date_order"), date_order, (None, *DATE_ORDERS))
    if rank is not None:
        rank = rank_name(rank) if isinstance(rank, str) else list(map(rank_name, rank))
    conventions = Conventions(missing, merge_labels, decimal, date_order)
    columns = _as_list(table_columns)
    if len(columns) not in (0, 1, 3) or len(set(columns)) < len(columns):
        raise ValueError(
            f"{option('table_columns')} takes the column of IDs, or three different columns: those of the "
            f"samples, the taxa and the abundances. It got {listed(columns)}."
        )
    ends = (first_taxon, last_taxon)
    settings = Settings(conventions, orientation, ends, rank, id_column, drop_unmatched, columns)

    def open_table(path: File, record: Record) -> Input:
        if profiles:
            return Profiles(Path(path), profiles, encoding, decimal, record)
        if (folder := Path(path).expanduser()).is_dir():
            files = files_in(folder, [*_as_list(metadata), *_as_list(taxonomy)])
            return Profiles(folder, files, encoding, decimal, record)
        return Input(path, "table", encoding, sheet, record)

    def read_one(table: File, metadata: list[File], taxonomy: File | None, record: Record) -> AnnData:
        files = [
            Input(file, "metadata", metadata_encoding or encoding, None if k else metadata_sheet, record)
            for k, file in enumerate(metadata)
        ]
        data = read_table(open_table(table, record), files[0] if files else None, settings, record)
        for file in files[1:]:
            with file.blamed():
                add_metadata(data, file, conventions, record)
        if taxonomy is not None:
            with (taxonomy_file := Input(taxonomy, "taxonomy", encoding, None, record)).blamed():
                add_taxonomy(data, taxonomy_file.pages(), record)
        return data

    if not (tables := _as_list(table)):
        raise ValueError("The list of tables is empty.")
    profiles = tables if len(tables) > 1 and is_profile(tables[0], encoding) else []
    if profiles:
        tables = [Path(profiles[0]).expanduser().resolve().parent]
    if len(tables) == 1:
        metadata_files = [_as_list(metadata)]
    else:
        metadata_files = [_as_list(file) for file in for_each_table(metadata, "metadata", len(tables))]
    taxonomies = for_each_table(taxonomy, "taxonomy", len(tables))
    records = {name: Record() for name in cohort_names(tables)}
    studies = {}
    for k, (name, record) in enumerate(records.items()):
        studies[name] = read_one(tables[k], metadata_files[k], taxonomies[k], record)
    is_at_rank = all(record.facts.get("rank") == rank for record in records.values())
    if len(tables) == 1:
        (adata,) = studies.values()
        (record,) = records.values()
    else:
        align_columns(studies, records)
        record = Record.joined(records)
        separate_conflicting_ids(studies, [rank] if isinstance(rank, str) else list(rank or ()), record)
        has_one_metadata_file = len(set(_as_list(metadata))) == 1
        record.facts["cohort"] = cohort
        adata = join(studies, cohort, has_one_metadata_file, merge_labels)
    if isinstance(missing, Mapping):
        for name in missing:
            require_column(name, adata.obs.columns, option("missing"))
    if isinstance(rank, str) and not is_at_rank:
        summed = aggregate(adata, rank)
        record.notes.append(f"Summed {adata.n_vars:,} taxa to {summed.n_vars:,} at {rank} rank.")
        record.facts["rank"] = rank
        adata = summed
    adata.uns["skda_read"] = record.to_uns()
    if text_columns := [name for name in adata.obs if is_string_dtype(adata.obs[name].dtype)]:
        adata.uns["skda_read"]["text_columns"] = text_columns
    for note in record.warnings:
        warnings.warn(note, stacklevel=2)
    return adata


def _as_list(given: Any) -> list[Any]:
    if isinstance(given, list | tuple):
        return list(given)
    return [] if given is None else [given]
